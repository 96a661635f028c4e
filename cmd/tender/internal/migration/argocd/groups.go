package argocd

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tender-edge/tender/internal/render/variables"
)

// group is the sites that get one bundle.
type group struct {
	place place
	// fixed has the variables that these sites agree on. The value is nil if they all lack it.
	fixed map[*variable]*string
	// suffix tells the bundle's name from those of the other groups.
	suffix string
	// excluded is as in application.
	excluded map[string][]string
}

// split divides a group by the value of a variable. It returns nil if the values are not known.
func (f *fleet) split(g group, needs *needsValue) []group {
	v := f.tree.sites.variables.of(needs.token)
	if v == nil {
		return nil
	}
	if g.place.members == nil {
		return f.splitByChoices(g, v, needs)
	}
	if v.name == variables.SiteName || strings.HasSuffix(v.token, addressMark) {
		v = f.siteName()
	}
	if _, isFixed := g.fixed[v]; isFixed || (v.values == nil && v != f.siteName()) {
		return nil
	}
	var groups []group
	if v == f.siteName() {
		for _, site := range g.place.members {
			groups = append(groups, g.with(v, &site, site).only([]string{site}))
		}
		return groups
	}
	for _, members := range v.groupsOf(g.place.members) {
		value, found := v.values[members[0]]
		name := f.tree.sites.variables.nameOf
		switch {
		case !v.isLabel && found:
			groups = append(groups, g.with(v, &value, members[0]).only(members))
		case !v.isLabel:
			groups = append(groups, g.with(v, nil, members[0]).only(members))
		case found:
			groups = append(groups, g.with(v, &value, value).where(v, name(v)+"="+value, members))
		default:
			groups = append(groups, g.with(v, nil, "").where(v, "!"+name(v), members))
		}
	}
	return groups
}

// splitByChoices is for sites that are not known. The repository's files tell which values there can be.
func (f *fleet) splitByChoices(g group, v *variable, needs *needsValue) []group {
	if v.name == variables.SiteName {
		v = f.siteName()
	}
	if _, isFixed := g.fixed[v]; isFixed {
		return nil
	}
	var groups []group
	var choices []string
	name := f.tree.sites.variables.nameOf(v)
	for _, choice := range needs.choices {
		if validation.IsValidLabelValue(choice) == nil {
			choices = append(choices, choice)
			groups = append(groups, g.with(v, &choice, choice).where(v, name+"="+choice, nil))
		}
	}
	if needs.isOptional {
		rest := g
		if choices != nil {
			rest = g.where(v, name+" notin ("+strings.Join(choices, ", ")+")", nil)
		}
		rest.excluded = map[string][]string{}
		maps.Copy(rest.excluded, g.excluded)
		rest.excluded[needs.token] = slices.Concat(g.excluded[needs.token], needs.choices)
		groups = append(groups, rest)
	}
	return groups
}

// with returns the group with one more fixed variable.
func (g group) with(v *variable, value *string, suffix string) group {
	fixed := map[*variable]*string{v: value}
	maps.Copy(fixed, g.fixed)
	g.fixed = fixed
	g.suffix += " " + suffix
	return g
}

// only returns the group with no other sites than these, now and later.
func (g group) only(members []string) group {
	g.place = place{isFleet: true, selector: selectorOfSites(members), members: members}
	return g
}

// where returns the group with one more requirement in its selector.
func (g group) where(v *variable, requirement string, members []string) group {
	g.place.selector = strings.TrimPrefix(g.place.selector+","+requirement, ",")
	g.place.members = members
	g.place.uses = append(slices.Clip(g.place.uses), v)
	return g
}
