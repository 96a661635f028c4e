package config

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
)

// StandIn is a site that a config is read for, in place of the box.
type StandIn struct {
	// Name, unless empty, takes the place of a site that is not made of variables.
	Name string
	// Values take the place of variableFiles or, with KeepsFiles, go over them.
	Values     variables.Set
	KeepsFiles bool
}

// Overrides are keys of a bundle that flags give. Each that is set wins over the config's.
type Overrides struct {
	Path, Namespace, Substitute, ReleaseName string
	ValuesFiles, Keys, DecryptionKeys        []string
}

// Preview returns the settings of one bundle of a config file, for a site that is not this box.
// With no file they are the defaults, and the bundle takes unsigned content unless it is given keys.
func Preview(file, name string, standIn *StandIn, o Overrides) (c *Config, b *Bundle, err error) {
	flags, err := newDecoder("the flags")
	if err != nil {
		return nil, nil, err
	}
	flags.standIn = standIn
	if file == "" {
		c, err = flags.config([]byte("{}"))
	} else {
		c, err = load(file, standIn)
	}
	if err != nil {
		return nil, nil, err
	}
	switch {
	case file == "":
		b = Unconfigured(name)
		b.site = c.Site
		b.Variables = c.values
		b.InsecureSkipVerify = true
		b.Helm.ReleaseName = ReleaseName(name)
		b.where = flags.file
		if !labelPattern.MatchString(name) {
			return nil, nil, &Error{flags.file, fmt.Sprintf("--name cannot be %.80q", name), "use " + labelRule}
		}
	case name == "" && len(c.Bundles) == 1:
		b = &c.Bundles[0]
	case c.Bundle(name) != nil:
		b = c.Bundle(name)
	default:
		return nil, nil, &Error{file, "it is not clear which of its bundles is meant", "pass --name with one of: " + cmp.Or(strings.Join(c.Names(), ", "), "none")}
	}
	b.InsecureSkipVerify = b.InsecureSkipVerify && o.Keys == nil
	return c, b, flags.override(b, o)
}

// PreviewEntry returns the settings of a channel's bundle at a site with no config but its name and its local values.
func PreviewEntry(site string, entry channel.Entry, values, local variables.Set) (*Bundle, error) {
	d, err := newDecoder("the flags")
	if err != nil {
		return nil, err
	}
	s := &shapes{decoder: d, draft: &draft{Config: Config{Site: site, values: local}, keys: []File{{}}, anyCluster: true}}
	b, refusal := s.parseEntry(&channelEntry{entry, &Channel{}, values})
	if refusal != nil {
		return nil, refusal
	}
	return &b, nil
}

func (d *decoder) override(b *Bundle, o Overrides) error {
	known, ofHelm := d.bundleFields(b), d.helmFields(&b.Helm)
	for _, flag := range []struct {
		name   string
		set    setter
		values []string
	}{
		{"--path", known["path"], one(o.Path)}, {"--namespace", known["namespace"], one(o.Namespace)}, {"--substitute", known["substitute"], one(o.Substitute)},
		{"--release-name", ofHelm["releaseName"], one(o.ReleaseName)}, {"--values", ofHelm["valuesFiles"], o.ValuesFiles},
		{"--key", known["keys"], o.Keys}, {"--decryption-key", d.files(&b.DecryptionKeys), o.DecryptionKeys},
	} {
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, value := range flag.values {
			list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value})
		}
		switch len(list.Content) {
		case 0:
			continue
		case 1:
			list = list.Content[0]
		}
		if err := d.fill(flag.set, b.named())(flag.name, list); err != nil {
			return err
		}
	}
	return nil
}

func one(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}
