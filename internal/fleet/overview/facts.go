package overview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
)

// Fact is one of the facts by which sites can be filtered and grouped. Either text or number is set.
type Fact struct {
	Name   string
	unit   unit
	text   func(*Site) string
	number func(*Site) *int64
}

// unit says how a fact is compared and shown. The page's script knows these values.
type unit string

const (
	inWords    unit = "text"
	inVersions unit = "version"
	inItems    unit = "count"
	inBytes    unit = "bytes"
	inSeconds  unit = "seconds"
)

// unknownFact stands for a fact that a site has not reported.
const unknownFact = "unknown"

// Facts lists the facts in the order of their CSV columns, so a new one goes at the end.
var Facts = []Fact{
	{Name: "tender", unit: inVersions, text: func(s *Site) string { return s.Tender }},
	{Name: "kubernetes", unit: inVersions, text: func(s *Site) string { return s.Facts.Kubernetes }},
	{Name: "runtime", unit: inVersions, text: func(s *Site) string { return s.Facts.Runtime }},
	{Name: "os", unit: inWords, text: func(s *Site) string { return s.Facts.OS }},
	{Name: "architecture", unit: inWords, text: func(s *Site) string { return s.Facts.Architecture }},
	{Name: "nodes", unit: inItems, number: func(s *Site) *int64 { return widen(s.Facts.Nodes) }},
	{Name: "nodesReady", unit: inItems, number: func(s *Site) *int64 { return widen(s.Facts.NodesReady) }},
	{Name: "diskFree", unit: inBytes, number: func(s *Site) *int64 { return s.Facts.DiskFree }},
	{Name: "memoryFree", unit: inBytes, number: func(s *Site) *int64 { return s.Facts.MemoryFree }},
	{Name: "clockOffset", unit: inSeconds, number: func(s *Site) *int64 { return s.Facts.ClockOffset }},
}

func widen(n *int) *int64 {
	if n == nil {
		return nil
	}
	return new(int64(*n))
}

// FactNames returns the name of each fact.
func FactNames(facts []Fact) (names []string) {
	for _, fact := range facts {
		names = append(names, fact.Name)
	}
	return names
}

// FindFact returns the fact with a name, or a usage error about the flag.
func FindFact(flag, name string) (Fact, error) {
	i := slices.IndexFunc(Facts, func(f Fact) bool { return strings.EqualFold(f.Name, name) })
	if i < 0 {
		return Fact{}, problem.Usage(fmt.Sprintf("%s: unknown fact %q", flag, name), useOneOf(FactNames(Facts)))
	}
	return Facts[i], nil
}

// Show returns a site's fact for people.
func (f Fact) Show(s *Site) string {
	if f.number == nil {
		return cmp.Or(clip(f.text(s)), unknownFact)
	}
	switch n := f.number(s); {
	case n == nil:
		return unknownFact
	case f.unit == inBytes && *n >= 1<<30:
		return fmt.Sprintf("%.1fGi", float64(*n)/(1<<30))
	case f.unit == inBytes:
		return fmt.Sprintf("%dMi", *n>>20)
	case f.unit == inSeconds:
		const longest = int64(math.MaxInt64 / time.Second)
		return (time.Duration(min(max(*n, -longest), longest)) * time.Second).String()
	default:
		return strconv.FormatInt(*n, 10)
	}
}

// size returns the number that filters and groups use. A clock that is behind is as wrong as one that is ahead.
func (f Fact) size(s *Site) (_ float64, isKnown bool) {
	n := f.number(s)
	switch {
	case n == nil:
		return 0, false
	case f.unit == inSeconds:
		return math.Abs(float64(*n)), true
	default:
		return float64(*n), true
	}
}

// limit is the end of a range of values.
type limit struct {
	below float64
	name  string
}

// ranges are for the facts of which no two sites have the same value.
var ranges = map[unit][]limit{
	inBytes: {
		{256 << 20, "256Mi"}, {1 << 30, "1Gi"}, {2 << 30, "2Gi"}, {5 << 30, "5Gi"}, {10 << 30, "10Gi"},
		{50 << 30, "50Gi"},
	},
	inSeconds: {{10, "10s"}, {60, "1m"}, {300, "5m"}, {3600, "1h"}},
}

// Group returns the name of a site's group for this fact: the value, or the range that has the value.
func (f Fact) Group(s *Site) string {
	limits := ranges[f.unit]
	if limits == nil {
		return f.Show(s)
	}
	size, isKnown := f.size(s)
	switch i := slices.IndexFunc(limits, func(l limit) bool { return size < l.below }); {
	case !isKnown:
		return unknownFact
	case i < 0:
		return limits[len(limits)-1].name + " or more"
	case i == 0:
		return "under " + limits[0].name
	default:
		return limits[i-1].name + " to " + limits[i].name
	}
}

// FactGroup counts the sites that have the same facts.
type FactGroup struct {
	Facts      map[string]string `json:"facts"`
	Sites      int               `json:"sites"`
	Conditions map[Condition]int `json:"conditions"`
}

// GroupBy sets Groups, the largest first. Without facts it does nothing.
func (v *View) GroupBy(facts []Fact) {
	if len(facts) == 0 {
		return
	}
	v.groupedBy = facts
	v.Groups = []FactGroup{}
	index := map[string]int{}
	for _, s := range v.Sites {
		values := map[string]string{}
		var key string
		for _, fact := range facts {
			values[fact.Name] = fact.Group(s)
			key += strconv.Quote(values[fact.Name])
		}
		i, isKnown := index[key]
		if !isKnown {
			i = len(v.Groups)
			index[key] = i
			v.Groups = append(v.Groups, FactGroup{Facts: values, Conditions: map[Condition]int{}})
		}
		v.Groups[i].Sites++
		v.Groups[i].Conditions[s.Condition]++
	}
	sort.SliceStable(v.Groups, func(i, j int) bool { return v.Groups[i].Sites > v.Groups[j].Sites })
}
