package config

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	kyaml "sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
)

const channelSchemaFile = "packaging/channel.schema.json"

// schemaOf makes the schema of a mapping, without the keys that are there only to be refused.
// special has the schemas that scalarSchema cannot make.
func schemaOf(fields decode.Fields, special map[string]schema, refused ...string) schema {
	s := schema{Type: []string{"object", "null"}, Properties: map[string]schema{}, Additional: noOtherKeys}
	for key, set := range fields {
		if property, isSpecial := special[key]; isSpecial {
			s.Properties[key] = property
		} else if !slices.Contains(refused, key) {
			s.Properties[key] = scalarSchema(set)
		}
	}
	return s
}

func (r reference) channelFile() schema {
	settings := r.bundle().Properties
	for _, key := range configOnlyKeys {
		delete(settings, key)
	}
	settings["url"] = stringMatching("^oci://")
	settings["replacedBy"] = scalars
	sites := map[string]schema{"sites": scalars}
	settings["rollout"] = schemaOf(rolloutFields(&channel.Rollout{}), sites)
	window := map[string]schema{"window": windowSchema}
	s := schemaOf(channelFileParser{document: &channel.Document{}}.fields(), map[string]schema{
		"variables":  anyMapping,
		"sites":      mapOf(anyMapping),
		"recipients": scalars,
		"groups":     listOf(schemaOf(groupFields(&channel.Group{}), map[string]schema{"variables": anyMapping})),
		"rings":      listOf(schemaOf(ringFields(&channel.RingSpec{}), sites)),
		"report":     schemaOf(channelReportFields(&channel.ReportSettings{}), nil, "url", "tokenFile"),
		"download":   schemaOf(channelDownloadFields(&channel.DownloadSettings{}), window, "postQuantum"),
		"bundles":    listOf(schemaOf(fileEntryFields(&channel.Entry{}), settings, configOnlyKeys...)),
	})
	s.Schema = "http://json-schema.org/draft-07/schema#"
	s.Title = "A channel file of tender"
	s.Definitions = map[string]schema{"variable": r.config().Definitions["variable"]}
	return s
}

// `make docs` runs the tests whose names start with TestSchemaIsCurrent, with -update.
func TestSchemaIsCurrentForChannels(t *testing.T) {
	generated := reference(readProjectFile(t, "docs/reference/config.md")).channelFile()
	indented, err := json.MarshalIndent(generated, "", "  ")
	require.NoError(t, err)
	want := joinStringLists(string(indented)) + "\n"
	if *update {
		require.NoError(t, os.WriteFile(projectRoot+channelSchemaFile, []byte(want), 0o644))
	}
	require.Equal(t, want, readProjectFile(t, channelSchemaFile), "run `make docs`")
}

func TestChannelSchemaAgreesWithTheParser(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(projectRoot + channelSchemaFile)
	require.NoError(t, err)
	for text, isValid := range map[string]bool{
		yamlBlocks(t, "docs/reference/fleet.md")[0]:            true,
		yamlBlocks(t, "docs/reference/channel-settings.md")[0]: true,
		readProjectFile(t, "examples/fleet/channel.yaml"):      true,

		"{bundles: [], maxage: 1h}":                           false,
		"{bundles: [], download: {postQuantum: false}}":       false,
		"{bundles: [{name: pos, remove: true, keys: a.pub}]}": false,
	} {
		asJSON, err := kyaml.YAMLToJSON([]byte(text))
		require.NoError(t, err)
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(asJSON)))
		require.NoError(t, err)
		require.Equal(t, isValid, compiled.Validate(value) == nil, text)
		_, err = ParseChannel("c.yaml", []byte(text))
		require.Equal(t, isValid, err == nil, text)
	}
}
