package config

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render/decode"
)

// bundleParser builds a bundle's settings in layers. Each layer wins over those before it:
// the top level, the config's defaults, a channel's entry, and the bundle's own item under bundles.
type bundleParser struct {
	files *fileReader
	// base is the built-in defaults, with what the top level gives to every bundle.
	base     Bundle
	defaults *yaml.Node
	clusters clusterSet
}

// keysWhereDefaultsWin are the keys in which even the config's defaults win over a channel's entry.
var keysWhereDefaultsWin = []string{"window", "cluster", "serviceAccount", "dryRun"}

// parse returns the settings of a bundle, which may be incomplete. item and entry may each be nil.
// The defaults are read again for each bundle, since they may use the bundle's own variables.
func (p bundleParser) parse(item *yaml.Node, entry *channelEntry) (Bundle, error) {
	b := p.base
	if entry != nil && entry.from.hasOwnKeys {
		b.Keys = entry.from.Source.Keys
		b.usesKeyList = false
	}
	if err := p.readVariables(&b, item); err != nil {
		return b, err
	}
	// The entry has not added its variables yet, so a channel has no say in the config's placeholders.
	fields := bundleFields(&b, p.files).Substituting(withSiteName(b.Variables, b.site), "variables")
	if err := decode.Mapping("defaults", p.defaults, fields); err != nil {
		return b, err
	}
	if entry != nil {
		settings := maps.Clone(entry.Settings)
		for _, key := range p.keysSetByDefaults(keysWhereDefaultsWin) {
			delete(settings, key)
		}
		if err := entry.applyTo(&b, settings); err != nil {
			return b, err
		}
	}
	err := decode.Mapping("a bundle", item, fields)
	return b, err
}

// readVariables adds the variables of the defaults and of the bundle's item. They may use the site's variables.
func (p bundleParser) readVariables(b *Bundle, item *yaml.Node) error {
	siteValues := withSiteName(p.base.Variables, p.base.site)
	fields := decode.Fields{"variables": decode.Variables(&b.Variables).Substituting(siteValues)}
	if err := decode.Only("defaults", p.defaults, fields); err != nil {
		return err
	}
	return decode.Only("a bundle", item, fields)
}

// keysSetByDefaults returns those of the keys that the defaults set. The defaults must be a valid mapping.
func (p bundleParser) keysSetByDefaults(keys []string) []string {
	var found []string
	_ = decode.Pairs("defaults", p.defaults, func(key, _ *yaml.Node) error {
		if slices.Contains(keys, key.Value) {
			found = append(found, key.Value)
		}
		return nil
	})
	return found
}
