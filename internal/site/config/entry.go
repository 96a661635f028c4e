package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/source"
)

// ParseEntry returns the settings of a channel's entry at this site, or why the entry cannot be used.
// values are the channel's values for this site.
func (c *Config) ParseEntry(from *Channel, entry channel.Entry, values variables.Set) (Bundle, *problem.Problem) {
	return c.entries.parse(&channelEntry{entry, from, values})
}

// entryParser turns the entries of channels into bundles, under the site's own config.
type entryParser struct {
	bundles bundleParser
	// patches has, by name, the config's items under bundles that have no url. A patch wins over the entry.
	patches map[string]*yaml.Node
}

func (p *entryParser) parse(entry *channelEntry) (Bundle, *problem.Problem) {
	if entry.Flaw != nil {
		return Bundle{}, entry.Flaw
	}
	if channel.CheckSelector(entry.Selector) != nil {
		return Bundle{}, channel.Upgrade("the bundle's entry in the channel has a selector with new syntax")
	}
	b, err := p.parseLayers(entry)
	return b, RefusalOf(inFile(err, p.bundles.files.configFile, configFormat))
}

func (p *entryParser) parseLayers(entry *channelEntry) (Bundle, error) {
	patch := p.patches[entry.Name]
	b, err := p.bundles.parse(patch, entry)
	if err != nil {
		return b, err
	}
	withoutChannel, err := p.bundles.parse(patch, nil)
	if err != nil {
		return b, err
	}
	b.Local = withoutChannel.local()
	// If the config names a service account, the channel must not choose another by changing the namespace.
	if account := withoutChannel.ServiceAccount; account != "" && !strings.Contains(account, "/") {
		b.ServiceAccount = withoutChannel.Namespace + "/" + account
	}
	if entry.Remove {
		return b, nil
	}
	if err := p.bundles.clusters.assign(&b); err != nil {
		return b, err
	}
	err = b.complete()
	return b, err
}

// entryPosition stands in errors where a file's name would.
const entryPosition = "the channel's entry"

// channelEntry is an entry of a channel, with what it needs to become a bundle.
type channelEntry struct {
	channel.Entry
	from *Channel
	// values are the channel's values for this site.
	values variables.Set
}

// applyTo sets a bundle's name, address and variables from the entry, and its other keys from settings.
func (e *channelEntry) applyTo(b *Bundle, settings map[string]json.RawMessage) error {
	ref, err := source.ParseRef(e.URL)
	if !e.Remove && (err != nil || ref.Digest == "") {
		return &Error{Where: entryPosition, Message: "the bundle's url is not pinned to a digest"}
	}
	if !dnsLabelPattern.MatchString(e.Name) {
		return &Error{Where: entryPosition, Message: "the bundle's name is not valid: it must be " + dnsLabelRule}
	}
	b.Name = e.Name
	b.Ref = ref
	b.Semver = ""
	b.Variables = e.values.With(e.Variables, b.Variables)
	b.isFromChannel = true
	b.where = entryPosition

	err = applySettings(b, settings)
	// A publisher's tender refuses unknown keys, so this key is one of a later release.
	if bad, ok := errors.AsType[*decode.Error](err); ok && bad.IsUnknownKey() && bad.Node.Value != "" {
		return channel.Upgrade(fmt.Sprintf("the bundle's entry in the channel has the field %.60q", bad.Node.Value))
	}
	return inFile(err, entryPosition, channelFormat)
}

func applySettings(b *Bundle, settings map[string]json.RawMessage) error {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		value, err := decode.JSON(settings[key])
		if err != nil {
			return err
		}
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	}
	fields := entrySettingFields(b).Substituting(withSiteName(b.Variables, b.site))
	return decode.Mapping("a bundle", mapping, fields)
}
