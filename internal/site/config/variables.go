package config

import (
	"fmt"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/variables"
)

// fill has a setter fill in the placeholders of its value first.
func (d *decoder) fill(set setter, values variables.Set) setter {
	return func(key string, value *yaml.Node) error {
		value, bad := variables.Fill(value, values.Lookup)
		if bad != nil {
			bad.Message = key + ": " + bad.Message
			return d.wrap(bad)
		}
		return set(key, value)
	}
}

// filling is fill for all the keys of a mapping, but for those that are read apart.
func (d *decoder) filling(known fields, values variables.Set, except ...string) fields {
	for key, set := range known {
		if !slices.Contains(except, key) {
			known[key] = d.fill(set, values)
		}
	}
	return known
}

// only reads some keys of a mapping ahead of the others.
func (d *decoder) only(what string, node *yaml.Node, some fields) error {
	return d.pairs(what, node, 0, func(key, value *yaml.Node) error {
		if set, ok := some[key.Value]; ok {
			return set(key.Value, value)
		}
		return nil
	})
}

// readAhead is the setter of a key that only has read.
func readAhead(string, *yaml.Node) error { return nil }

func (d *decoder) variables(place *variables.Set) setter {
	return func(_ string, value *yaml.Node) error {
		set, bad := variables.FromNode(value)
		*place = place.With(set)
		return d.wrap(bad)
	}
}

// identify reads the site's name and its values. Either may come from the other: the name may
// choose the variable files, or stand in one.
func (d *decoder) identify(root *yaml.Node, c *draft) error {
	var site, listed *yaml.Node
	err := d.only("the config", root, fields{"variables": d.variables(&c.values), "site": later(&site), "variableFiles": later(&listed)})
	if err != nil {
		return err
	}
	c.isNamed = site != nil || d.standIn != nil
	late := site != nil && variables.In(site.Value)
	if !late {
		err = d.name(site, c)
	}
	if err == nil && (d.standIn == nil || d.standIn.KeepsFiles) {
		err = d.variableFiles(listed, c)
	}
	if d.standIn != nil {
		c.values = c.values.With(d.standIn.Values)
	}
	if err == nil && late {
		err = d.fill(d.siteName(c), c.values)("site", site)
	}
	if err == nil {
		err = checkName(d.file, c.values, c.Site)
	}
	delete(c.values, variables.SiteName)
	return err
}

func (d *decoder) name(site *yaml.Node, c *draft) (err error) {
	switch {
	case d.standIn != nil && d.standIn.Name != "":
		c.Site = d.standIn.Name
	case site != nil:
		return d.siteName(c)("site", site)
	default:
		if c.Site, err = os.Hostname(); err != nil || c.Site == "" {
			return &Error{d.file, "this machine has no host name", "set site"}
		}
	}
	return nil
}

func (d *decoder) siteName(c *draft) setter {
	return d.matching(&c.Site, sitePattern, siteRule)
}

// checkName refuses a variable that would pass for the built-in one.
func checkName(where string, values variables.Set, site string) error {
	if name, isSet := values[variables.SiteName]; isSet && name != site {
		return &Error{where, fmt.Sprintf("the variable name is not %q, which is this site's name and what site.name gives", site),
			"call it something else, or let it name the site with site: ${{ site.name }}"}
	}
	return nil
}

// named returns the site's values with the built-in one, once that is known.
func (c *draft) named() variables.Set {
	if c.Site == "" {
		return c.values
	}
	return c.values.With(variables.Set{variables.SiteName: c.Site})
}

func (d *decoder) variableFiles(listed *yaml.Node, c *draft) error {
	if listed == nil {
		return nil
	}
	var files []File
	if err := d.fill(d.files(&files), c.named())("variableFiles", listed); err != nil {
		return err
	}
	for _, file := range files {
		raw, err := d.read(file.Path)
		if err != nil {
			return &Error{file.Where, "cannot read the variable file " + file.Path + ": " + cause(err), missingHint}
		}
		set, err := ParseVariables(file.Path, raw)
		c.values, c.inputs = c.values.With(set), append(c.inputs, file.Path)
		if err != nil {
			return err
		}
	}
	return nil
}

// ParseVariables reads the content of a variable file. Its error is an *Error.
func ParseVariables(file string, raw []byte) (variables.Set, error) {
	set, bad := variables.Parse(file, raw)
	return set, (&decoder{file: file}).wrap(bad)
}

// wrap returns nil for nil.
func (d *decoder) wrap(bad *text.Error) error {
	if bad == nil {
		return nil
	}
	return &Error{d.where(bad.Line), bad.Message, bad.Hint}
}
