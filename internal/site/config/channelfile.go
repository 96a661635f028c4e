package config

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
)

// ParseChannel reads a publisher's file, whose addresses have yet to be pinned. Its error is an *Error.
func ParseChannel(file string, raw []byte) (*channel.Document, error) {
	p := channelFileParser{file: file, document: &channel.Document{}}
	if err := p.parse(raw); err != nil {
		return nil, inFile(err, file, channelFormat)
	}
	return p.document, nil
}

// channelFileParser builds a channel's document from a publisher's file.
type channelFileParser struct {
	file     string
	document *channel.Document
}

func (p channelFileParser) fields() decode.Fields {
	return decode.Fields{
		"reports":   setRepositoryURL(&p.document.Publisher.Reports),
		"variables": setChannelVariables(&p.document.Variables),
		"report":    setChannelReport(&p.document.Operations.Report),
		"download":  decode.Nested(channelDownloadFields(&p.document.Operations.Download)),
		"maxAge":    setMaxAge(&p.document.Operations.MaxAge),
		"groups":    p.setGroups,
		"sites":     p.setSites,
		"rings":     p.setRings,
		"bundles":   p.setBundles,

		"recipients": setRecipients(&p.document.Operations.Recipients),
	}
}

func (p channelFileParser) parse(raw []byte) error {
	root, err := decode.Document(raw)
	if err != nil {
		return err
	}
	if err := decode.Mapping("the channel file", root, p.fields()); err != nil {
		return err
	}
	if p.document.Bundles == nil {
		const hint = "add a list under bundles; to publish an empty channel, write bundles: []"
		return &Error{p.file, "the channel lists no bundles", hint}
	}
	if p.document.Rings != nil && len(p.document.Batches()) > 0 {
		message := "the channel has rings, and the bundle " + p.document.Batches()[0][0].Name + " has a rollout"
		return &Error{p.file, message, "delete the rollout, and put its revision in url; the rings stage every change"}
	}
	if err := p.checkEncryptedValues(root); err != nil {
		return err
	}
	return p.checkReferences()
}

func groupFields(group *channel.Group) decode.Fields {
	return decode.Fields{
		"selector":  setSelector(&group.Selector),
		"variables": setChannelVariables(&group.Variables),
	}
}

func (p channelFileParser) setGroups(_ string, value *yaml.Node) error {
	for _, item := range decode.Items(value) {
		var group channel.Group
		if err := decode.Mapping("a group", item, groupFields(&group)); err != nil {
			return err
		}
		if group.Selector == "" {
			return decode.Refuse(item, "the group has no selector", "add a line such as selector: region=north")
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
		earlier := p.document.Entry(entry.Name)
		if earlier == nil {
			p.document.Bundles = append(p.document.Bundles, entry)
			continue
		}
		if err := checkFurtherEntry(item, earlier, entry); err != nil {
			return err
		}
		earlier.Merge(entry)
	}
	return nil
}

// checkFurtherEntry refuses an entry that could be for the same site as an earlier entry of its bundle.
func checkFurtherEntry(item *yaml.Node, earlier *channel.Entry, entry channel.Entry) error {
	if earlier.Rollout != nil && entry.Rollout != nil {
		return decode.Refuse(item, "two entries of the bundle "+entry.Name+" have a rollout",
			"keep the rollout in one of them")
	}
	for _, other := range earlier.All() {
		if channel.Overlap(other.Selector, entry.Selector) {
			const hint = "remove or rename one of the two; or give them selectors that exclude each other, " +
				"such as name=shop-7 and name!=shop-7"
			return decode.Refuse(item, "two bundles are named "+entry.Name+", and a site could match both", hint)
		}
	}
	return nil
}

// checkReferences refuses a replacedBy that names no bundle of the channel, and a cycle of dependencies.
func (p channelFileParser) checkReferences() error {
	var bundles []Bundle
	for _, entry := range p.document.Bundles {
		bundles = append(bundles, Bundle{Name: entry.Name, DependsOn: entry.DependsOn(), where: p.file})
	}
	for _, entry := range p.document.Entries() {
		for _, name := range entry.ReplacedBy {
			if successor := p.document.Entry(name); successor == nil || successor.Remove || name == entry.Name {
				const format = "replacedBy of the bundle %s names %.80q, " +
					"which is not in the channel or has remove: true"
				message := fmt.Sprintf(format, entry.Name, name)
				hint := "add the replacement to the channel, or correct its name; " +
					"to remove " + entry.Name + " without a replacement, write replacedBy: []"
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
			const message = `a channel cannot set a variable called "name", because site.name is each site's own name`
			return decode.Refuse(value, message, "rename the variable")
		}
		return err
	}
}
