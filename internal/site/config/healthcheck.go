package config

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render/decode"
)

var (
	kindPattern       = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	groupPattern      = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)
	dottedPathPattern = regexp.MustCompile(`^\.?[\w-]+(\.[\w-]+)*$`)
)

func healthCheckFields(c *apply.HealthCheck) decode.Fields {
	const groupRule = "an API group such as cert-manager.io, with no version"
	return decode.Fields{
		"kind":            decode.Matching(&c.Kind, kindPattern, "a kind such as Certificate"),
		"group":           decode.Matching(&c.Group, groupPattern, groupRule),
		"condition":       decode.String(&c.Condition),
		"failedCondition": decode.String(&c.FailedCondition),
		"field":           decode.Matching(&c.Field, dottedPathPattern, "a dotted path such as status.phase"),
		"healthy":         decode.Strings(&c.Healthy),
		"failed":          decode.Strings(&c.Failed),
	}
}

func setHealthChecks(target *[]apply.HealthCheck) decode.Setter {
	return func(_ string, value *yaml.Node) error {
		*target = nil
		for _, item := range decode.Items(value) {
			check, err := parseHealthCheck(item)
			if err != nil {
				return err
			}
			*target = append(*target, check)
		}
		return nil
	}
}

func parseHealthCheck(item *yaml.Node) (apply.HealthCheck, error) {
	var c apply.HealthCheck
	if err := decode.Mapping("a health check", item, healthCheckFields(&c)); err != nil {
		return c, err
	}
	c.Field = strings.TrimPrefix(c.Field, ".")
	hasField := c.Field != ""
	switch {
	case c.Kind == "" || (c.Condition == "" && !hasField):
		const hint = "write the check like {kind: Certificate, condition: Ready}"
		return c, decode.Refuse(item, "a health check needs a kind, and a condition or a field", hint)
	case hasField != (len(c.Healthy) > 0), !hasField && len(c.Failed) > 0:
		const hint = "write the check like {kind: Database, field: status.phase, healthy: [Running], failed: [Error]}"
		return c, decode.Refuse(item, "a health check that tests a field must set both field and healthy", hint)
	case c.Kind == "Secret":
		const message = "a health check cannot be for the kind Secret, because the status could show secret values"
		return c, decode.Refuse(item, message, "remove this health check")
	default:
		return c, nil
	}
}
