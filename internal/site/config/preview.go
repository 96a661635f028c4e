package config

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
)

// flagsPosition stands in errors where a file's name would. It has no folder, so paths start at the working directory.
const flagsPosition = "the flags"

// StandIn is the site that a preview reads a config for, in place of this machine.
type StandIn struct {
	// Name, unless empty, replaces the config's site. It does not replace a site that uses variables.
	Name string
	// Values replace the variable files. With KeepsFiles the files are read too, and Values win.
	Values     variables.Set
	KeepsFiles bool
	// EncryptedFiles are the files that the encrypted ones among Values have come from.
	EncryptedFiles []render.VariableFile
}

// Overrides are keys of a bundle that flags give. Each that is set wins over the config.
type Overrides struct {
	Path, Namespace, Substitute, ReleaseName string
	ValuesFiles, Keys, DecryptionKeys        []string
}

// Preview returns the settings of one bundle of a config file, for a site that is not this machine.
// With no file they are the defaults, and the bundle accepts unsigned content unless it is given keys.
func Preview(file, name string, standIn *StandIn, o Overrides) (c *Config, b *Bundle, err error) {
	flagFiles, err := newFileReader(flagsPosition)
	if err != nil {
		return nil, nil, err
	}
	if file == "" {
		c, b, err = previewDefaults(name, standIn, flagFiles)
	} else {
		c, b, err = previewFile(file, name, standIn)
	}
	if err != nil {
		return nil, nil, err
	}
	if o.Keys != nil {
		b.InsecureSkipVerify = false
	}
	return c, b, inFile(o.applyTo(b, flagFiles), flagsPosition, configFormat)
}

func previewDefaults(name string, site *StandIn, files *fileReader) (*Config, *Bundle, error) {
	c, err := parseConfig([]byte("{}"), files, site)
	if err != nil {
		return nil, nil, err
	}
	if !dnsLabelPattern.MatchString(name) {
		return nil, nil, &Error{flagsPosition, fmt.Sprintf("--name cannot be %.80q", name), "use " + dnsLabelRule}
	}
	b := Unconfigured(name)
	b.site = c.Site
	b.Variables = c.values
	b.EncryptedFiles = c.EncryptedFiles
	b.InsecureSkipVerify = true
	b.Helm.DefaultName = ReleaseName(name)
	b.where = flagsPosition
	return c, b, nil
}

func previewFile(file, name string, site *StandIn) (*Config, *Bundle, error) {
	c, err := load(file, site)
	if err != nil {
		return nil, nil, err
	}
	if name == "" && len(c.Bundles) == 1 {
		return c, &c.Bundles[0], nil
	}
	if b := c.Bundle(name); b != nil {
		return c, b, nil
	}
	return nil, nil, noBundleChosen(c, file, name)
}

// noBundleChosen returns the error for a name, which may be empty, that selects none of the config's own bundles.
func noBundleChosen(c *Config, file, name string) error {
	const useFlags = "leave out --config, and give the bundle's settings with flags such as --path and --var-file"
	const channelsUnread = ", and this command does not read the config's channels"
	chooseName := "pass --name with one of: " + strings.Join(c.Names(), ", ")
	switch {
	case len(c.Bundles) == 0 && len(c.Channels) > 0:
		return &Error{file, "the config lists no bundles of its own" + channelsUnread, useFlags}
	case len(c.Bundles) == 0:
		return &Error{file, "the config lists no bundles", useFlags}
	case name == "":
		return &Error{file, "the config lists several bundles, and --name is not set", chooseName}
	case len(c.Channels) > 0:
		message := fmt.Sprintf("the config has no bundle named %.80q", name) + channelsUnread
		return &Error{file, message, chooseName + "; for a channel's bundle, " + useFlags}
	default:
		return &Error{file, fmt.Sprintf("the config has no bundle named %.80q", name), chooseName}
	}
}

// PreviewEntry returns the settings of a channel's bundle at a site of which only the name and local values are known.
func PreviewEntry(site string, entry channel.Entry, values, local variables.Set) (*Bundle, error) {
	files, err := newFileReader(flagsPosition)
	if err != nil {
		return nil, err
	}
	base := defaultBundle()
	base.site = site
	base.Variables = local
	base.Keys = []File{{}} // a bundle with no keys would be refused
	parser := entryParser{bundles: bundleParser{files: files, base: base, clusters: clusterSet{acceptsAny: true}}}
	b, refusal := parser.parse(&channelEntry{entry, &Channel{}, values})
	if refusal != nil {
		return nil, refusal
	}
	return &b, nil
}

// applyTo reads each flag with the setter of its config key, so that both follow the same rules.
func (o Overrides) applyTo(b *Bundle, files *fileReader) error {
	fields := bundleFields(b, files)
	flags := []struct {
		name  string
		set   decode.Setter
		value *yaml.Node
	}{
		{"--path", fields["path"], stringFlag(o.Path)},
		{"--namespace", fields["namespace"], stringFlag(o.Namespace)},
		{"--substitute", fields["substitute"], stringFlag(o.Substitute)},
		{"--release-name", setReleaseName(&b.Helm.ReleaseName), stringFlag(o.ReleaseName)},
		{"--values", setValuesFiles(&b.Helm.ValuesFiles, files), listFlag(o.ValuesFiles)},
		{"--key", fields["keys"], listFlag(o.Keys)},
		{"--decryption-key", files.list(&b.DecryptionKeys), listFlag(o.DecryptionKeys)},
	}
	for _, flag := range flags {
		if flag.value == nil {
			continue
		}
		if err := flag.set.Substituting(withSiteName(b.Variables, b.site))(flag.name, flag.value); err != nil {
			return err
		}
	}
	return nil
}

// stringFlag returns a flag's value as a node, or nil if the flag is not set.
func stringFlag(value string) *yaml.Node {
	if value == "" {
		return nil
	}
	return listFlag([]string{value})
}

// listFlag returns the values of a repeated flag as a node, or nil if the flag is not set.
// One value is not put in a list, since it may be a variable that itself holds a list.
func listFlag(values []string) *yaml.Node {
	var items []*yaml.Node
	for _, value := range values {
		items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value})
	}
	switch len(items) {
	case 0:
		return nil
	case 1:
		return items[0]
	default:
		return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
	}
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// BundleName turns the last element of a path into a DNS label, for a bundle that no config names.
func BundleName(from string) string {
	name := notInLabel.ReplaceAllString(strings.ToLower(path.Base(from)), "-")
	name = strings.Trim(fmt.Sprintf("%.63s", name), "-")
	return cmp.Or(name, "bundle")
}
