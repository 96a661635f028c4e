package config

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
)

// parseFileEntry reads one item of bundles in a publisher's file.
func parseFileEntry(item *yaml.Node) (channel.Entry, error) {
	var e channel.Entry
	if err := decode.Mapping("a bundle", item, fileEntryFields(&e)); err != nil {
		return e, err
	}
	bundle := "the bundle " + e.Name
	hasRevision := e.URL != "" || e.Rollout != nil
	switch {
	case e.Name == "":
		return e, decode.Refuse(item, "the bundle has no name", "add a line such as name: pos")
	case e.Remove && hasRevision:
		const hint = "to remove the bundle, delete url and rollout; to keep the bundle, delete remove: true"
		return e, decode.Refuse(item, bundle+" has remove: true, and also a url or a rollout", hint)
	case !e.Remove && e.ReplacedBy != nil:
		const hint = "add remove: true, or delete replacedBy"
		return e, decode.Refuse(item, bundle+" has replacedBy without remove: true", hint)
	case !e.Remove && !hasRevision:
		const hint = "add a line such as url: oci://registry.example.com/apps/pos:1.7.2"
		return e, decode.Refuse(item, bundle+" has no url", hint)
	default:
		return e, nil
	}
}

func fileEntryFields(e *channel.Entry) decode.Fields {
	// The settings are checked by reading them into a bundle that is then thrown away.
	fields := entrySettingFields(new(defaultBundle()))
	for key, check := range fields {
		if !slices.Contains(configOnlyKeys, key) {
			fields[key] = storeSetting(e, check)
		}
	}
	maps.Copy(fields, decode.Fields{
		"name":       setDNSLabel(&e.Name),
		"url":        setRevisionURL(&e.URL),
		"variables":  setChannelVariables(&e.Variables),
		"selector":   setSelector(&e.Selector),
		"remove":     decode.Bool(&e.Remove),
		"urgent":     decode.Bool(&e.Urgent),
		"rollout":    setRollout(&e.Rollout),
		"replacedBy": setReplacedBy(&e.ReplacedBy),
	})
	return fields
}

// setReplacedBy refuses null, since an empty list and no list have different meanings.
func setReplacedBy(target *[]string) decode.Setter {
	return func(key string, value *yaml.Node) error {
		if decode.IsNull(value) {
			return decode.Refuse(value, key+" has no value", "name the replacement bundle, or write [] for none")
		}
		return decode.Strings(target)(key, value)
	}
}

// storeSetting checks a setting, and stores it in the entry as JSON.
func storeSetting(e *channel.Entry, check decode.Setter) decode.Setter {
	return func(key string, value *yaml.Node) error {
		// With no variables to look up, Fill only copies the value and resolves its aliases.
		value, bad := variables.Fill(value, nil)
		if bad != nil {
			return decode.FromText(bad)
		}
		if key == "helm" {
			normalizeHelmValues(value)
		}
		encoded, bad := variables.AsJSON(value)
		if bad != nil {
			return decode.FromText(bad)
		}
		if err := checkSetting(key, value, check); err != nil {
			return err
		}
		if e.Settings == nil {
			e.Settings = map[string]json.RawMessage{}
		}
		e.Settings[key] = json.RawMessage(encoded)
		return nil
	}
}

func checkSetting(key string, value *yaml.Node, check decode.Setter) error {
	if decode.IsNull(value) {
		return decode.NoValue(key, value)
	}
	if err := checkPlaceholders(value); err != nil {
		return err
	}
	err := check(key, value)
	if bad, ok := errors.AsType[*decode.Error](err); ok && bad.Node != nil && variables.In(bad.Node.Value) {
		return nil // only a site, which knows the variable, can check this value
	}
	return err
}

func checkPlaceholders(node *yaml.Node) error {
	if bad := variables.CheckSyntax(node.Value); bad != nil {
		return decode.Refuse(node, bad.Message, bad.Hint)
	}
	for _, child := range node.Content {
		if err := checkPlaceholders(child); err != nil {
			return err
		}
	}
	return nil
}

// normalizeHelmValues rewrites helm.values with the types that a config would give them: False, say, is a boolean.
// It leaves a bad value as it is, for the check of the setting to refuse.
func normalizeHelmValues(helm *yaml.Node) {
	normalize := func(key string, value *yaml.Node) error {
		var encoded []byte
		if setHelmValues(&encoded)(key, value) != nil || encoded == nil {
			return nil
		}
		if normalized, err := decode.JSON(encoded); err == nil {
			*value = *normalized
		}
		return nil
	}
	_ = decode.Only("helm", helm, decode.Fields{"values": normalize})
}
