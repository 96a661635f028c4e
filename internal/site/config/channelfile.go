package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/source"
)

// ParseChannel reads a publisher's file, whose addresses have yet to be pinned. Its error is an *Error.
func ParseChannel(file string, raw []byte) (*channel.Document, error) {
	d := &decoder{file: file, remote: true}
	doc := &channel.Document{}
	var root *yaml.Node
	data, bad := text.Decode(raw)
	if bad == nil {
		root, bad = text.Document(data)
		markBareTags(root, data)
	}
	if bad != nil {
		return nil, d.wrap(bad)
	}
	if err := d.mapping("the channel", root, d.documentFields(doc)); err != nil {
		return nil, err
	}
	if doc.Bundles == nil {
		return nil, &Error{file, "the channel lists no bundles", "if that is meant, write bundles: []"}
	}
	return doc, checkEntries(file, doc)
}

func (d *decoder) documentFields(doc *channel.Document) fields {
	return fields{
		"reports":   d.addressText(&doc.Publisher.Reports, func(ref source.Ref) bool { return ref.Tag+ref.Digest == "" }, "a repository, with no tag"),
		"variables": d.sharedVariables(&doc.Variables),
		"groups": func(_ string, value *yaml.Node) error {
			for _, node := range items(value) {
				var g channel.Group
				if err := d.mapping("a group", node, fields{"selector": d.selector(&g.Selector), "variables": d.sharedVariables(&g.Variables)}); err != nil {
					return err
				} else if g.Selector == "" {
					return d.fail(node, "the group has no selector", "add one, as in selector: region=north")
				}
				doc.Groups = append(doc.Groups, g)
			}
			return nil
		},
		"sites": func(what string, value *yaml.Node) error {
			doc.Sites = map[string]variables.Set{}
			return d.pairs(what, value, 0, func(key, value *yaml.Node) error {
				var name string
				var set variables.Set
				err := cmp.Or(d.matching(&name, sitePattern, siteRule)("a site's name", key), d.sharedVariables(&set)(what, value))
				doc.Sites[name] = set
				return err
			})
		},
		"bundles": func(_ string, value *yaml.Node) error {
			if value.Kind != yaml.SequenceNode {
				return d.fail(value, "bundles must be a list", `start each bundle with a dash, as in "- name: pos"; write [] for none`)
			}
			doc.Bundles = []channel.Entry{}
			for _, node := range value.Content {
				e, err := d.entry(node)
				if err != nil {
					return err
				} else if doc.Entry(e.Name) != nil {
					return d.fail(node, "two bundles are named "+e.Name, "keep one; a rollout, or another channel, gives some sites another revision")
				}
				doc.Bundles = append(doc.Bundles, e)
			}
			return nil
		},
	}
}

func (d *decoder) entry(node *yaml.Node) (e channel.Entry, _ error) {
	known := d.remoteFields(new(defaultBundle()))
	for key, check := range known {
		if !slices.Contains(boxOnly, key) {
			known[key] = d.setting(&e, check)
		}
	}
	maps.Copy(known, fields{
		"name": d.matching(&e.Name, labelPattern, labelRule), "url": d.revision(&e.URL), "variables": d.sharedVariables(&e.Variables),
		"selector": d.selector(&e.Selector), "remove": d.boolean(&e.Remove), "urgent": d.boolean(&e.Urgent), "rollout": d.rollout(&e),
		"replacedBy": func(key string, value *yaml.Node) error {
			if isNull(value) {
				return d.fail(value, key+" has no value", "name a bundle, or write [] for none")
			}
			return d.texts(&e.ReplacedBy)(key, value)
		},
	})
	switch err := d.mapping("a bundle", node, known); {
	case err != nil:
		return e, err
	case e.Name == "":
		return e, d.fail(node, "the bundle has no name", "add one, as in name: pos")
	case e.Remove && (e.URL != "" || e.Rollout != nil):
		return e, d.fail(node, "the bundle "+e.Name+" is both removed and given a revision", "keep one of the two")
	case !e.Remove && e.ReplacedBy != nil:
		return e, d.fail(node, "the bundle "+e.Name+" has replacedBy, and is not removed", "add remove: true, or drop that key")
	case !e.Remove && e.URL == "" && e.Rollout == nil:
		return e, d.fail(node, "the bundle "+e.Name+" has no url", "add one, as in url: oci://registry.example.com/apps/pos:1.7.2")
	default:
		return e, nil
	}
}

// setting keeps a value for the sites. One with a variable in it, only they can check.
func (d *decoder) setting(e *channel.Entry, check setter) setter {
	return func(key string, value *yaml.Node) error {
		value, bad := variables.Fill(value, nil)
		if bad != nil {
			return d.wrap(bad)
		}
		if key == "helm" {
			d.typeAsHelm(value)
		}
		typed, bad := variables.AsJSON(value)
		if bad != nil {
			return d.wrap(bad)
		}
		if isNull(value) {
			return d.fail(value, key+" has no value", "give it one, or remove the line")
		}
		if err := d.checkPlaceholders(value); err != nil {
			return err
		}
		d.faulty = nil
		if err := check(key, value); err != nil && (d.faulty == nil || !variables.In(d.faulty.Value)) {
			return err
		}
		if e.Settings == nil {
			e.Settings = map[string]json.RawMessage{}
		}
		e.Settings[key] = json.RawMessage(typed)
		return nil
	}
}

// typeAsHelm has a chart's values mean what they do in a config, where False is no text.
func (d *decoder) typeAsHelm(helm *yaml.Node) {
	_ = d.only("helm", helm, fields{"values": func(key string, value *yaml.Node) error { // the check tells
		var typed []byte
		if d.helmValues(&typed)(key, value) == nil && typed != nil {
			if node, bad := text.JSONStream(typed)(); bad == nil {
				*value = *unplaced(node)
			}
		}
		return nil
	}})
}

func (d *decoder) checkPlaceholders(node *yaml.Node) error {
	if bad := variables.CheckSyntax(node.Value); bad != nil {
		return d.fail(node, bad.Message, bad.Hint)
	}
	for _, inner := range node.Content {
		if err := d.checkPlaceholders(inner); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) rollout(e *channel.Entry) setter {
	return func(key string, value *yaml.Node) error {
		r := &channel.Rollout{}
		err := d.mapping(key, value, fields{
			"url": d.revision(&r.URL), "urgent": d.boolean(&r.Urgent), "sites": d.texts(&r.Sites),
			"percent": d.scalar(func(value string) (expected string) {
				r.Percent, expected = ParsePercent(value)
				return expected
			}),
		})
		e.Rollout = r
		if err == nil && r.URL == "" {
			return d.fail(value, "the rollout has no url", "write it as {url: \"oci://registry.example.com/apps/pos:1.8.0\", percent: 10}")
		}
		if i := slices.IndexFunc(r.Sites, func(name string) bool { return !sitePattern.MatchString(name) }); i >= 0 && err == nil {
			return d.fail(value, fmt.Sprintf("%.80q is not a site's name", r.Sites[i]), "use a list of names of "+siteRule)
		}
		return err
	}
}

// ParsePercent returns what was expected if value is not a rollout's percent.
func ParsePercent(value string) (percent float64, expected string) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value, "%")), 64)
	if err != nil || !(percent >= 0 && percent <= 100) || math.Abs(percent*100-math.Round(percent*100)) > 1e-6 {
		return 0, "a number from 0 to 100, with two decimals at most"
	}
	return math.Abs(percent), ""
}

func (d *decoder) revision(place *string) setter {
	return d.addressText(place, func(ref source.Ref) bool { return ref.Tag+ref.Digest != "" }, "an address with :TAG or @DIGEST")
}

func (d *decoder) addressText(place *string, fits func(source.Ref) bool, expected string) setter {
	return func(key string, value *yaml.Node) error {
		var ref source.Ref
		if variables.In(value.Value) {
			return d.fail(value, key+" cannot hold a variable, since it is pinned for every site at once", "let a variable choose the path within the bundle")
		} else if err := d.ref(&ref, source.ParseRef)(key, value); err != nil {
			return err
		}
		*place = ref.String()
		if !fits(ref) {
			return d.fail(value, fmt.Sprintf("%s cannot be %q", key, *place), "use "+expected)
		}
		return nil
	}
}

func (d *decoder) selector(place *string) setter {
	return d.scalar(func(value string) string {
		*place = value
		if channel.CheckSelector(value) != nil {
			return `a label selector, such as "region=north" or "region in (north, west), !pilot"`
		}
		return ""
	})
}

func (d *decoder) sharedVariables(place *variables.Set) setter {
	return func(key string, value *yaml.Node) error {
		err := d.variables(place)(key, value)
		if _, isSet := (*place)[variables.SiteName]; isSet {
			return d.fail(value, "the variable name is each site's own", "call it something else")
		}
		return err
	}
}

// checkEntries finds a cycle of dependencies.
func checkEntries(file string, doc *channel.Document) error {
	var bundles []Bundle
	for _, e := range doc.Bundles {
		bundles = append(bundles, Bundle{Name: e.Name, DependsOn: e.DependsOn(), where: file})
		for _, name := range e.ReplacedBy {
			if other := doc.Entry(name); other == nil || other.Remove {
				return &Error{file, fmt.Sprintf("%s is replaced by %.80q, which the channel gives to no site", e.Name, name), "put one of the two back; to remove it with no successor, write replacedBy: []"}
			}
		}
	}
	return CheckCycles(bundles)
}
