package config

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/render/decode"
)

var update = flag.Bool("update", false, "write the schema")

const schemaFile = "packaging/config.schema.json"

type schema struct {
	Schema      string            `json:"$schema,omitempty"`
	Title       string            `json:"title,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	Minimum     int               `json:"minimum,omitempty"`
	AllOf       []schema          `json:"allOf,omitempty"`
	AnyOf       []schema          `json:"anyOf,omitempty"`
	Ref         string            `json:"$ref,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Additional  json.RawMessage   `json:"additionalProperties,omitempty"`
	Definitions map[string]schema `json:"definitions,omitempty"`
}

func typed(types ...string) schema { return schema{Type: types} }

// scalar is a value that is read as typed, whatever type YAML gives it.
var scalar = typed("string", "number", "boolean")

// noOtherKeys is the additionalProperties of a mapping with fixed keys.
var noOtherKeys = json.RawMessage("false")

func ref(name string) schema { return schema{Ref: "#/definitions/" + name} }

func stringMatching(pattern string) schema { return schema{Type: []string{"string"}, Pattern: pattern} }

func listOf(item schema) schema { return schema{Type: []string{"array", "null"}, Items: &item} }

func oneOrMany(item schema) schema {
	either := item
	either.Type = append([]string{"array", "null"}, item.Type...)
	either.Items = &item
	return either
}

func mapOf(value schema) schema {
	s := typed("object", "null")
	s.Additional, _ = json.Marshal(value)
	return s
}

// hintOf returns the hint with which a setter refuses a value that is of no special form, or "".
func hintOf(set decode.Setter) string {
	if bad, ok := errors.AsType[*decode.Error](set("key", &yaml.Node{Kind: yaml.ScalarNode, Value: "?"})); ok {
		return bad.Hint
	}
	return ""
}

// scalarSchema recognizes a key's setter by its hint, so that the schema follows the parser.
func scalarSchema(set decode.Setter) schema {
	const durationPattern = `^(0|([0-9.]+(ms|s|m|h))+)$`
	hint := hintOf(set)
	if choices, isChoice := strings.CutPrefix(hint, hintOf(decode.OneOf(new(int), nil))); isChoice {
		return schema{Enum: strings.Split(choices, ", ")}
	}
	switch hint {
	case hintOf(decode.Bool(new(bool))):
		return schema{Type: []string{"boolean", "string"}, Pattern: "^(true|false|yes|no|on|off)$"}
	case hintOf(decode.PositiveInt(new(int))):
		return schema{Type: []string{"integer"}, Minimum: 1}
	case hintOf(decode.Duration(new(time.Duration))):
		return stringMatching(durationPattern)
	case hintOf(decode.DurationAtLeast(new(time.Duration), 0)):
		return schema{Type: []string{"string", "integer"}, Pattern: durationPattern}
	case hintOf(setDNSLabel(new(string))):
		return schema{Type: scalar.Type, Pattern: dnsLabelPattern.String()}
	default:
		return scalar
	}
}

// orVariable lets a placeholder stand for a value of any form.
func orVariable(s schema) schema {
	if s.Enum == nil && s.Pattern == "" && s.Minimum == 0 {
		return s
	}
	return schema{AnyOf: []schema{s, ref("variable")}}
}

// reference is the text of docs/reference/config.md.
type reference string

var markdownLink = regexp.MustCompile(`\[(.*?)\]\(.*?\)`)

// mapping makes the schema of the mapping that the reference describes under a heading.
// special has the schemas that scalarSchema cannot make.
func (r reference) mapping(heading string, special map[string]schema) schema {
	_, section, _ := strings.Cut(string(r), "# "+heading+"\n")
	s := schema{Type: []string{"object", "null"}, Properties: map[string]schema{}, Additional: noOtherKeys}
	for key, set := range fieldsByHeading()[heading] {
		property, isSpecial := special[key]
		if !isSpecial {
			property = orVariable(scalarSchema(set))
		}
		row := regexp.MustCompile("(?m)^\\| `" + key + "` \\|(?: ?(.*?) \\|)? (.*) \\|$").FindStringSubmatch(section)
		description := row[2]
		if defaultValue := row[1]; defaultValue != "" {
			description = "Default: " + defaultValue + ". " + description
		}
		property.Description = markdownLink.ReplaceAllString(description, "$1")
		s.Properties[key] = property
	}
	return s
}

var (
	scalars      = oneOrMany(scalar)
	anyMapping   = typed("object", "null")
	windowSchema = oneOrMany(schema{
		Type:       []string{"string", "object"},
		Properties: map[string]schema{"cron": scalar, "duration": scalar, "timeZone": scalar},
		Additional: noOtherKeys,
	})
)

func (r reference) bundle() schema {
	check := r.mapping("Health checks", map[string]schema{"healthy": scalars, "failed": scalars})
	check.Type = []string{"object"}
	rule := r.mapping("Ignored fields", map[string]schema{"paths": scalars})
	rule.Type = []string{"string", "object"}
	helm := r.mapping("Charts", map[string]schema{"values": typed("object", "null", "string"), "valuesFiles": scalars})
	return r.mapping("A bundle", map[string]schema{
		"url":               orVariable(stringMatching(`^(oci|git\+(https?|ssh|file))://`)),
		"variables":         anyMapping,
		"helm":              helm,
		"keys":              scalars,
		"dependsOn":         scalars,
		"signedAnnotations": mapOf(scalar),
		"window":            windowSchema,
		"healthChecks":      oneOrMany(check),
		"ignoreFields":      oneOrMany(rule),
		"imagePaths":        oneOrMany(rule),
	})
}

func (r reference) config() schema {
	address := orVariable(stringMatching("^oci://"))
	report := r.mapping("Reports", map[string]schema{"url": scalar})
	report.Type = append(report.Type, "string", "boolean") // for off
	s := r.mapping("Top level", map[string]schema{
		"site":           scalar,
		"variables":      anyMapping,
		"variableFiles":  scalars,
		"decryptionKeys": scalars,
		"keys":           scalars,
		"rootKeys":       scalars,
		"keyList":        address,

		"disabledActions": scalars,
		"report":          report,
		"registries":      mapOf(ref("registry")),
		"download":        r.mapping("Downloads", map[string]schema{"window": windowSchema}),
		"clusters":        mapOf(r.mapping("Clusters", nil)),
		"channels":        listOf(r.mapping("Channels", map[string]schema{"url": address, "keys": scalars})),
		"defaults":        {AllOf: []schema{ref("bundle")}},
		"bundles":         listOf(ref("bundle")),
	})
	s.Schema = "http://json-schema.org/draft-07/schema#"
	s.Title = "The config of tender"
	s.Definitions = map[string]schema{
		"variable": stringMatching(`\$\{\{\s*site\.`),
		"registry": r.mapping("Registries", map[string]schema{"mirrors": scalars}),
		"bundle":   r.bundle(),
	}
	return s
}

// joinStringLists puts each list of strings in indented JSON on one line.
func joinStringLists(indented string) string {
	return regexp.MustCompile(`\[\s+"[^{}\[\]]*\]`).ReplaceAllStringFunc(indented, func(list string) string {
		return strings.NewReplacer("[ ", "[", " ]", "]").Replace(strings.Join(strings.Fields(list), " "))
	})
}

func TestSchemaIsCurrent(t *testing.T) {
	indented, err := json.MarshalIndent(reference(readProjectFile(t, "docs/reference/config.md")).config(), "", "  ")
	require.NoError(t, err)
	want := joinStringLists(string(indented)) + "\n"
	if *update {
		require.NoError(t, os.WriteFile(projectRoot+schemaFile, []byte(want), 0o644))
	}
	require.Equal(t, want, readProjectFile(t, schemaFile), "run `make docs`")
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(projectRoot + schemaFile)
	require.NoError(t, err)
	validate := func(text string) error {
		asJSON, err := kyaml.YAMLToJSON([]byte(text))
		require.NoError(t, err)
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(asJSON)))
		require.NoError(t, err)
		return compiled.Validate(value)
	}
	const unusualValues = minimalConfig + `    healthyFor: 0
    maxPrune: 7
    dependsOn: []
    keep: ${{ site.n }}
site: 421
listen: off`
	for _, text := range append(publishedConfigs(t), unusualValues) {
		require.NoError(t, validate(text), text)
	}
	for _, line := range []string{
		"    intervall: 1m", "    interval: 5", "    prune: maybe", "    keep: 0", "    inventoryPolicy: all",
		"    namespace: Shop", "    window: [{cronn: x}]", "    healthChecks: [{knid: A}]",
		"logLevel: loud", "defaults: {wat: true}", "registries: {r.example: {password: x}}",
	} {
		require.Error(t, validate(minimalConfig+line), line)
		_, err := Load(writeConfig(t, minimalConfig+line))
		require.Error(t, err, line)
	}
}
