package output

import (
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render/variables"
)

type siteConfig struct {
	Site           string              `yaml:"site"`
	Keys           []string            `yaml:"keys,flow"`
	DecryptionKeys []string            `yaml:"decryptionKeys,omitempty,flow"`
	VariableFiles  []string            `yaml:"variableFiles"`
	Channels       []map[string]string `yaml:"channels"`
}

// adoptAll is in the config and not in the channel, so that each site can drop it as soon as that site has moved.
const adoptAll = `
# This lets tender take objects from Flux, Argo CD and Helm. Delete it when every bundle is Synced.
defaults:
  inventoryPolicy: adopt_all
`

func (d *draft) configFile() []byte {
	c := siteConfig{
		Site:          d.siteNames()[0],
		Keys:          []string{"cosign.pub"},
		VariableFiles: []string{"sites/${{ site.name }}.yaml"},
		Channels:      []map[string]string{{"url": d.options.urlOf(ChannelName)}},
	}
	if slices.ContainsFunc(d.Bundles, func(b migration.Bundle) bool { return b.NeedsDecryptionKey }) {
		c.DecryptionKeys = []string{"site.agekey"}
	}
	const header = "# The site's config. Stop Flux or Argo CD before tender runs with it. README.md has the steps.\n"
	return slices.Concat([]byte(header), toYAML(c), []byte(adoptAll))
}

// siteFile has none of the converted values. A site's own values override those of a bundle's entry,
// and in Flux it is the other way round.
func siteFile(name string) []byte {
	const header = "# The values that this site keeps on its own machine. They override the values in channel.yaml.\n" +
		"# Add a secret value only to the site's copy of this file, or encrypt the file with SOPS.\n"
	return append([]byte(header), toYAML(map[string]string{variables.SiteName: name})...)
}
