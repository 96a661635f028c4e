package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/source"
)

// fieldsByHeading returns the keys of each mapping of the config, by its heading in docs/reference/config.md.
func fieldsByHeading() map[string]decode.Fields {
	files := &fileReader{}
	return map[string]decode.Fields{
		"Top level":      newTopLevelParser(files).fields(),
		"A bundle":       bundleFields(&Bundle{}, files),
		"Downloads":      downloadFields(&Download{}),
		"Registries":     registryFields(&source.Registry{}, new([]File), files),
		"Health checks":  healthCheckFields(&apply.HealthCheck{}),
		"Ignored fields": fieldRuleFields(&apply.FieldRule{}),
		"Charts":         helmFields(&render.Helm{}, decode.Skip),
		"Channels":       followedChannelFields(&Channel{}, files),
		"Reports":        reportFields(&Report{}, files),
		"Clusters":       clusterFields(&kubeconfig.Choice{}, files),
	}
}

func TestReferenceListsExactlyTheKeys(t *testing.T) {
	var known, listed []string
	for _, fields := range fieldsByHeading() {
		known = slices.AppendSeq(known, maps.Keys(fields))
	}
	keyCell := regexp.MustCompile("(?m)^\\| `(\\w+)` \\|")
	for _, row := range keyCell.FindAllStringSubmatch(readProjectFile(t, "docs/reference/config.md"), -1) {
		listed = append(listed, row[1])
	}
	require.ElementsMatch(t, known, listed)
}

func yamlBlocks(t *testing.T, page string) (blocks []string) {
	t.Helper()
	fenced := regexp.MustCompile("(?s)```yaml\n(.*?)```")
	for _, match := range fenced.FindAllStringSubmatch(readProjectFile(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// publishedConfigs returns the packaged config, the same with its commented keys turned on, and the docs' examples.
func publishedConfigs(t *testing.T) []string {
	t.Helper()
	packaged := readProjectFile(t, "packaging/config.yaml")
	commentedKey := regexp.MustCompile(`(?m)# ( *(\w+|registry\.example\.com):)`)
	uncommented := commentedKey.ReplaceAllString(strings.ReplaceAll(packaged, "# default:", "# default"), "$1")
	configs := []string{packaged, uncommented}
	for _, page := range []string{
		"README.md", "docs/reference/config.md", "docs/reference/install.md", "docs/reference/offline.md",
		"docs/reference/git.md",
	} {
		configs = append(configs, yamlBlocks(t, page)...)
	}
	require.Greater(t, len(configs), 3)
	return configs
}

func TestPublishedConfigsLoad(t *testing.T) {
	for _, text := range publishedConfigs(t) {
		_, err := Load(writeConfig(t, text))
		require.NoError(t, err, text)
	}
}

func TestPublishedChannelsParse(t *testing.T) {
	channels := []string{yamlBlocks(t, "docs/reference/fleet.md")[0], readProjectFile(t, "examples/fleet/channel.yaml")}
	for _, text := range channels {
		want, err := ParseChannel("c.yaml", []byte(text))
		require.NoError(t, err)
		savedOnWindows, err := ParseChannel("c.yaml", []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))
		require.NoError(t, err)
		require.Equal(t, want, savedOnWindows)
	}
}
