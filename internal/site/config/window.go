package config

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/window"
)

const windowHint = `write the window like "Mon-Fri 02:00-04:00 Europe/Oslo", ` +
	`or as a cron schedule and a duration, like "0 2 * * 1-5 2h Europe/Oslo"`

// setWindow sets a list of spans, or nil for always.
func setWindow(target *window.Window) decode.Setter {
	return func(key string, value *yaml.Node) error {
		*target = nil
		if decode.IsNull(value) {
			return decode.Refuse(value, key+" has no value", windowHint)
		}
		for _, item := range decode.Items(value) {
			spec, err := spanText(key, decode.Resolve(item))
			if err != nil {
				return err
			}
			if spec == alwaysOpen && value.Kind == yaml.ScalarNode {
				return nil
			}
			span, err := window.Parse(spec)
			if err != nil {
				return refuseSpan(key, item, spec, err)
			}
			*target = append(*target, span)
		}
		return nil
	}
}

// spanText returns one item of a window in the form that window.Parse reads.
func spanText(key string, item *yaml.Node) (spec string, err error) {
	if item.Kind != yaml.MappingNode {
		err = decode.String(&spec)(key, item)
		return spec, err
	}
	var span cronSpan
	err = decode.Mapping(key, item, span.fields())
	return span.cron + " " + span.duration + " " + span.zone, err
}

// cronSpan is an item of a window that is written as a mapping.
type cronSpan struct{ cron, duration, zone string }

func (s *cronSpan) fields() decode.Fields {
	return decode.Fields{
		"cron":     decode.String(&s.cron),
		"duration": decode.String(&s.duration),
		"timeZone": decode.String(&s.zone),
	}
}

// refuseSpan leaves out the cause for a value that came from a variable, since the cause quotes a part of the value.
func refuseSpan(key string, item *yaml.Node, spec string, cause error) error {
	if value := decode.Resolve(item); variables.IsFilled(value) {
		return decode.Refuse(item, key+" cannot be "+decode.QuoteValue(value), windowHint)
	}
	return decode.Refuse(item, fmt.Sprintf("%s cannot be %.80q: %v", key, spec, cause), windowHint)
}
