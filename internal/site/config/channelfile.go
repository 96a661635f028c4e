package config

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config/internal/decode"
)

// ParseChannel reads a publisher's file, whose addresses have yet to be pinned. Its error is an *Error.
func ParseChannel(file string, raw []byte) (*channel.Document, error) {
	p := channelFileParser{file: file, document: &channel.Document{}}
	if err := p.parse(raw); err != nil {
		return nil, inFile(err, file, channelManual)
	}
	return p.document, nil
}

// channelFileParser builds a channel's document from a publisher's file.
type channelFileParser struct {
	file     string
	document *channel.Document
}

func (p channelFileParser) parse(raw []byte) error {
	root, err := decode.Document(raw)
	if err != nil {
		return err
	}
	err = decode.Mapping("the channel", root, decode.Fields{
		"reports":   setRepositoryURL(&p.document.Publisher.Reports),
		"variables": setChannelVariables(&p.document.Variables),
		"groups":    p.setGroups,
		"sites":     p.setSites,
		"bundles":   p.setBundles,
	})
	if err != nil {
		return err
	}
	if p.document.Bundles == nil {
		return &Error{p.file, "the channel lists no bundles", "if that is meant, write bundles: []"}
	}
	return p.checkReferences()
}

func (p channelFileParser) setGroups(_ string, value *yaml.Node) error {
	for _, item := range decode.Items(value) {
		var group channel.Group
		err := decode.Mapping("a group", item, decode.Fields{
			"selector":  setSelector(&group.Selector),
			"variables": setChannelVariables(&group.Variables),
		})
		if err != nil {
			return err
		}
		if group.Selector == "" {
			return decode.Refuse(item, "the group has no selector", "add one, as in selector: region=north")
		}
		p.document.Groups = append(p.document.Groups, group)
	}
	return nil
}

func (p channelFileParser) setSites(what string, node *yaml.Node) error {
	p.document.Sites = map[string]variables.Set{}
	return decode.Pairs(what, node, func(key, value *yaml.Node) error {
		var name string
		if err := setSiteName(&name)("a site's name", key); err != nil {
			return err
		}
		var values variables.Set
		err := setChannelVariables(&values)(what, value)
		p.document.Sites[name] = values
		return err
	})
}

func (p channelFileParser) setBundles(_ string, value *yaml.Node) error {
	if value.Kind != yaml.SequenceNode {
		const hint = `start each bundle with a dash, as in "- name: pos"; write [] for none`
		return decode.Refuse(value, "bundles must be a list", hint)
	}
	p.document.Bundles = []channel.Entry{}
	for _, item := range value.Content {
		entry, err := parseFileEntry(item)
		if err != nil {
			return err
		}
		if p.document.Entry(entry.Name) != nil {
			const hint = "keep one; a rollout, or another channel, gives some sites another revision"
			return decode.Refuse(item, "two bundles are named "+entry.Name, hint)
		}
		p.document.Bundles = append(p.document.Bundles, entry)
	}
	return nil
}

// checkReferences refuses a replacedBy that names no bundle of the channel, and a cycle of dependencies.
func (p channelFileParser) checkReferences() error {
	var bundles []Bundle
	for _, entry := range p.document.Bundles {
		bundles = append(bundles, Bundle{Name: entry.Name, DependsOn: entry.DependsOn(), where: p.file})
		for _, name := range entry.ReplacedBy {
			if successor := p.document.Entry(name); successor == nil || successor.Remove {
				const hint = "put one of the two back; to remove it with no successor, write replacedBy: []"
				message := fmt.Sprintf("%s is replaced by %.80q, which the channel gives to no site", entry.Name, name)
				return &Error{p.file, message, hint}
			}
		}
	}
	return CheckCycles(bundles)
}

func setSelector(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		if channel.CheckSelector(value) != nil {
			return `a label selector, such as "region=north" or "region in (north, west), !pilot"`
		}
		*target = value
		return ""
	})
}

// setChannelVariables refuses a variable called "name", which would hide the built-in site.name.
func setChannelVariables(target *variables.Set) decode.Setter {
	return func(key string, value *yaml.Node) error {
		err := decode.Variables(target)(key, value)
		if _, isSet := (*target)[variables.SiteName]; isSet {
			return decode.Refuse(value, "the variable name is each site's own", "call it something else")
		}
		return err
	}
}
