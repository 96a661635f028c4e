package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/window"
)

const windowHint = `write it as "Mon-Fri 02:00-04:00 Europe/Oslo", or as "0 2 * * 1-5 2h Europe/Oslo"`

func (d *decoder) window(place *window.Window) setter {
	return func(key string, value *yaml.Node) error {
		*place = nil
		if isNull(value) {
			return d.fail(value, key+" has no value", windowHint)
		}
		for _, item := range items(value) {
			spec, err := d.span(key, resolve(item))
			if err != nil {
				return err
			}
			if spec == "always" && value.Kind == yaml.ScalarNode {
				return nil
			}
			span, err := window.Parse(spec)
			if err != nil {
				// The parser's error quotes a part of the value.
				if variables.IsFilled(resolve(item)) {
					return d.fail(item, key+" cannot be "+quoteValue(resolve(item)), windowHint)
				}
				return d.fail(item, fmt.Sprintf("%s cannot be %.80q: %v", key, spec, err), windowHint)
			}
			*place = append(*place, span)
		}
		return nil
	}
}

// span returns one item of a window as text.
func (d *decoder) span(key string, node *yaml.Node) (spec string, err error) {
	if node.Kind != yaml.MappingNode {
		err = d.text(&spec)(key, node)
		return spec, err
	}
	var cron, duration, zone string
	err = d.mapping(key, node, fields{"cron": d.text(&cron), "duration": d.text(&duration), "timeZone": d.text(&zone)})
	return cron + " " + duration + " " + zone, err
}

func (d *decoder) texts(place *[]string) setter {
	return func(key string, value *yaml.Node) error {
		*place = make([]string, len(items(value)))
		for i, item := range items(value) {
			if err := d.text(&(*place)[i])(key, resolve(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

var (
	kindPattern    = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	groupPattern   = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)
	fieldPattern   = regexp.MustCompile(`^\.?[\w-]+(\.[\w-]+)*$`)
	accountPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9-]*/)?[a-z0-9][a-z0-9.-]*$`)
)

func (d *decoder) checkFields(c *apply.HealthCheck) fields {
	return fields{
		"kind":            d.matching(&c.Kind, kindPattern, "a kind such as Certificate"),
		"group":           d.matching(&c.Group, groupPattern, "an API group such as cert-manager.io, with no version"),
		"condition":       d.text(&c.Condition),
		"failedCondition": d.text(&c.FailedCondition),
		"field":           d.matching(&c.Field, fieldPattern, "a dotted path such as status.phase"),
		"healthy":         d.texts(&c.Healthy),
		"failed":          d.texts(&c.Failed),
	}
}

func (d *decoder) healthChecks(place *[]apply.HealthCheck) setter {
	return func(_ string, value *yaml.Node) error {
		*place = nil
		for _, item := range items(value) {
			var c apply.HealthCheck
			if err := d.mapping("a health check", item, d.checkFields(&c)); err != nil {
				return err
			}
			switch c.Field = strings.TrimPrefix(c.Field, "."); {
			case c.Kind == "" || c.Condition+c.Field == "":
				return d.fail(item, "a health check needs a kind, and a condition or a field", "write it as {kind: Certificate, condition: Ready}")
			case (c.Field == "") != (len(c.Healthy) == 0), c.Field == "" && len(c.Failed) > 0:
				return d.fail(item, "field and healthy go together", "write it as {kind: Database, field: status.phase, healthy: [Running], failed: [Error]}")
			case c.Kind == "Secret":
				return d.fail(item, "a Secret has no health, and its values must not reach a status", "remove the check")
			}
			*place = append(*place, c)
		}
		return nil
	}
}

// User returns the user that the bundle is applied as, or "" for the daemon's own.
func (b *Bundle) User() string {
	if b.ServiceAccount == "" {
		return ""
	}
	namespace, name, qualified := strings.Cut(b.ServiceAccount, "/")
	if !qualified {
		namespace, name = b.Namespace, b.ServiceAccount
	}
	return "system:serviceaccount:" + namespace + ":" + name
}

// Bundle returns the bundle of that name, or nil.
func (c *Config) Bundle(name string) *Bundle {
	if i := slices.IndexFunc(c.Bundles, func(b Bundle) bool { return b.Name == name }); i >= 0 {
		return &c.Bundles[i]
	}
	return nil
}

// Names returns those of the bundles, in order.
func (c *Config) Names() []string {
	var names []string
	for _, b := range c.Bundles {
		names = append(names, b.Name)
	}
	return names
}
