package config

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/render/variables"
)

const ringsExample = "write the rings like [{name: lab, sites: [lab-1]}, {name: canary, percent: 5}, {name: rest}]"

func ringFields(ring *channel.RingSpec) decode.Fields {
	return decode.Fields{
		"name":     setDNSLabel(&ring.Name),
		"sites":    setSiteNames(&ring.Sites),
		"selector": setSelector(&ring.Selector),
		"soak":     decode.DurationAtLeast(&ring.Soak, 0),
		"percent": func(key string, value *yaml.Node) error {
			ring.Percent = new(float64)
			return setPercent(ring.Percent)(key, value)
		},
		"apart": decode.Scalar(func(value string) string {
			if variables.CheckName(value, 0) != nil || value == variables.SiteName {
				return `the name of a variable that redundant sites share, such as "store"`
			}
			ring.Apart = value
			return ""
		}),
	}
}

func (p channelFileParser) setRings(_ string, value *yaml.Node) error {
	if value.Kind != yaml.SequenceNode || len(value.Content) < 2 || len(value.Content) > channel.MaxRings {
		message := fmt.Sprintf("rings must be a list of 2 to %d rings", channel.MaxRings)
		return decode.Refuse(value, message, ringsExample)
	}
	rings := &channel.Rings{}
	for i, item := range value.Content {
		var ring channel.RingSpec
		if err := decode.Mapping("a ring", item, ringFields(&ring)); err != nil {
			return err
		}
		if message, hint := checkRing(ring, rings.List, i == len(value.Content)-1); message != "" {
			return decode.Refuse(item, message, hint)
		}
		rings.List = append(rings.List, channel.Ring{RingSpec: ring})
	}
	p.document.Rings = rings
	return nil
}

// checkRing returns what is wrong with a ring that follows the earlier ones, or "".
func checkRing(ring channel.RingSpec, earlier []channel.Ring, isLast bool) (message, hint string) {
	switch {
	case ring.Name == "":
		return "the ring has no name", ringsExample
	case slices.ContainsFunc(earlier, func(other channel.Ring) bool { return other.Name == ring.Name }):
		return "two rings are named " + ring.Name, "rename one of the two"
	case isLast && ring.HasCriteria():
		return "the last ring takes every other site, so " + ring.Name + " cannot have sites, percent or selector",
			"add a last ring, such as {name: rest}"
	case !isLast && !ring.HasCriteria():
		return "the ring " + ring.Name + " does not say which sites it has", "add sites, percent or selector"
	}
	for _, other := range earlier {
		isCovered := ring.Percent != nil && other.Percent != nil && *other.Percent >= *ring.Percent &&
			(other.Selector == "" || other.Selector == ring.Selector)
		if isCovered && len(ring.Sites) == 0 {
			return fmt.Sprintf("the ring %s has no sites, because the ring %s already takes the first %g%%",
				ring.Name, other.Name, *other.Percent), "raise its percent; a ring's percent includes the earlier rings"
		}
		isInBoth := func(site string) bool { return slices.Contains(other.Sites, site) }
		if i := slices.IndexFunc(ring.Sites, isInBoth); i >= 0 {
			return fmt.Sprintf("the site %s is in the rings %s and %s", ring.Sites[i], other.Name, ring.Name),
				"list each site in one ring"
		}
	}
	return "", ""
}
