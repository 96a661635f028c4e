package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/source"
)

var (
	// boxOnly are the keys that no channel can set.
	boxOnly = []string{"keys", "minSignatures", "signedAnnotations", "insecureSkipVerify", "semver", "ref", "allowDowngrade"}
	// ofEntry are those that an entry has a field for.
	ofEntry = []string{"name", "url", "variables"}
	// boxFirst are those in which even the box's defaults win over a channel.
	boxFirst = []string{"window", "cluster", "serviceAccount", "dryRun"}
)

// remoteFields are those of a bundle that a channel's settings may have.
func (d *decoder) remoteFields(b *Bundle) fields {
	known := d.bundleFields(b)
	for _, key := range slices.Concat(boxOnly, ofEntry) {
		known[key] = func(key string, value *yaml.Node) error {
			return d.fail(value, "a channel cannot set "+key, "it pins a revision; whom a site trusts is for its own config to say")
		}
	}
	return known
}

// channelEntry is an entry of a channel, with what it needs to become a bundle.
type channelEntry struct {
	channel.Entry
	from *Channel
	// values are the channel's values for this site.
	values variables.Set
}

// ParseEntry returns the settings of a channel's entry at this site, or why the entry cannot be used.
// values are the channel's values for this site.
func (c *Config) ParseEntry(from *Channel, entry channel.Entry, values variables.Set) (Bundle, *problem.Problem) {
	return c.shapes.parseEntry(&channelEntry{entry, from, values})
}

// OwnValues returns the values that the box's own files set for the whole site, with its name.
func (c *Config) OwnValues() variables.Set {
	return c.values.With(variables.Set{variables.SiteName: c.Site})
}

func (e *channelEntry) apply(local *decoder, c *draft, b *Bundle) (err error) {
	entry := e.Entry
	d := &decoder{file: "the channel's entry", remote: true}
	b.Name = entry.Name
	b.Semver = ""
	b.isFromChannel = true
	b.where = d.file
	if b.Ref, err = source.ParseRef(entry.URL); !entry.Remove && (err != nil || b.Ref.Digest == "") {
		return &Error{Where: d.file, Message: "its url is not pinned to a digest"}
	} else if !labelPattern.MatchString(b.Name) {
		return &Error{Where: d.file, Message: "its name is not " + labelRule}
	}
	b.Variables = e.values.With(entry.Variables, b.Variables)
	settings, taken := maps.Clone(entry.Settings), fields{}
	for _, key := range boxFirst {
		taken[key] = func(key string, _ *yaml.Node) error {
			delete(settings, key)
			return nil
		}
	}
	_ = local.only("defaults", c.defaults, taken) // they have just been read
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		value, bad := text.JSONStream(settings[key])()
		if bad != nil {
			return d.wrap(bad)
		}
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, unplaced(value))
	}
	err = d.mapping("it", mapping, d.filling(d.remoteFields(b), b.named()))
	if d.unknown != "" {
		return channel.Upgrade(fmt.Sprintf("its entry has the field %.60q", d.unknown))
	}
	return err
}

// unplaced drops the lines of parsed JSON, which are not those of any file, and spells null out.
func unplaced(node *yaml.Node) *yaml.Node {
	node.Line = 0
	if isNull(node) {
		node.Value = "null"
	}
	for _, inner := range node.Content {
		unplaced(inner)
	}
	return node
}

// parseEntry makes a bundle of an entry.
func (s *shapes) parseEntry(e *channelEntry) (Bundle, *problem.Problem) {
	if e.Entry.Flaw != nil {
		return Bundle{}, e.Entry.Flaw
	} else if channel.CheckSelector(e.Entry.Selector) != nil {
		return Bundle{}, channel.Upgrade("the selector of its entry has a form")
	}
	decoder := *s.decoder // a copy, since entries are parsed by several goroutines
	b, err := decoder.bundle(s.draft, s.overlays[e.Entry.Name], e)
	own, _ := decoder.bundle(s.draft, s.overlays[e.Entry.Name], nil) // it may need the channel's values to be whole
	b.Local = own.local()
	// The channel's namespace must not make another account of the box's.
	if own.ServiceAccount != "" && !strings.Contains(own.ServiceAccount, "/") {
		b.ServiceAccount = own.Namespace + "/" + own.ServiceAccount
	}
	if err == nil && !e.Entry.Remove {
		err = cmp.Or(s.draft.place(&b), b.finish())
	}
	return b, RefusalOf(err)
}

// RefusalOf returns why a channel or one of its entries is refused. It returns nil for nil.
func RefusalOf(err error) *problem.Problem {
	if bad, ok := errors.AsType[*Error](err); ok {
		return problem.New(problem.InvalidChannel, bad.Where+": "+bad.Message).WithHint(bad.Hint)
	} else if err != nil {
		return problem.From(err, problem.InvalidChannel)
	}
	return nil
}
