package config

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/fieldpath"
	"github.com/tender-edge/tender/internal/render/decode"
)

func fieldRuleFields(r *apply.FieldRule) decode.Fields {
	return decode.Fields{
		"paths":     setFieldPaths(&r.Paths),
		"kind":      decode.Matching(&r.Kind, kindPattern, "a kind such as Deployment"),
		"group":     decode.Matching(&r.Group, groupPattern, "an API group such as apps, with no version"),
		"namespace": setDNSLabel(&r.Namespace),
		"name":      decode.String(&r.Name),
	}
}

func setFieldRules(target *[]apply.FieldRule) decode.Setter {
	return func(key string, value *yaml.Node) error {
		*target = nil
		for _, item := range decode.Items(value) {
			rule, err := parseFieldRule(key, decode.Resolve(item))
			if err != nil {
				return err
			}
			*target = append(*target, rule)
		}
		return nil
	}
}

// parseFieldRule reads a mapping, or a bare path, which is a rule about every object.
func parseFieldRule(key string, item *yaml.Node) (rule apply.FieldRule, err error) {
	if item.Kind == yaml.MappingNode {
		err = decode.Mapping("a rule of "+key, item, fieldRuleFields(&rule))
	} else {
		err = setFieldPaths(&rule.Paths)(key, item)
	}
	if err == nil && len(rule.Paths) == 0 {
		const hint = "write the rule like {kind: Deployment, paths: [spec.replicas]}"
		return rule, decode.Refuse(item, "a rule of "+key+" has no paths", hint)
	}
	return rule, err
}

const fieldPathHint = "use a path such as spec.replicas, spec.template.spec.containers[name=app].image " +
	"or /metadata/annotations/example.com~1key"

func setFieldPaths(target *[]string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if err := decode.Strings(target)(key, value); err != nil {
			return err
		}
		for i, item := range decode.Items(value) {
			if _, err := fieldpath.Parse((*target)[i]); err != nil {
				message := fmt.Sprintf("%s cannot be %s: %v", key, decode.QuoteValue(item), err)
				return decode.Refuse(item, message, fieldPathHint)
			}
		}
		return nil
	}
}
