package helm

import (
	"maps"
	"path"
	"regexp"
	"slices"
)

var (
	action     = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	lookupCall = regexp.MustCompile(`([\s({|-])lookup(\s)`)
	apiTest    = regexp.MustCompile(`[$\w.]*\.APIVersions\.Has\b`)
)

// WithFailingLookup returns a release whose render fails if it calls lookup. Many charts
// mention lookup in a branch that the values turn off, so a search of their text would not do.
func (r Release) WithFailingLookup() Release { return r.rewrite(lookupCall, "${1}fail${2}") }

// WithEveryAPI returns a release in which .Capabilities.APIVersions.Has is always true.
func (r Release) WithEveryAPI() Release { return r.rewrite(apiTest, "ne ``") }

// rewrite changes the template actions in the chart and in the values, which a chart may pass to tpl.
func (r Release) rewrite(pattern *regexp.Regexp, replacement string) Release {
	change := func(content []byte) []byte {
		return action.ReplaceAllFunc(content, func(found []byte) []byte {
			return pattern.ReplaceAll(found, []byte(replacement))
		})
	}
	r.Chart = r.Chart.mapFiles(change)
	r.Values = slices.Clone(r.Values)
	for i, values := range r.Values {
		r.Values[i] = change(values)
	}
	return r
}

// mapFiles returns a copy with each file changed, also inside packed subcharts.
func (c Chart) mapFiles(change func([]byte) []byte) Chart {
	changed := maps.Clone(c)
	for name, content := range c {
		switch {
		case isPackedSubchart(name):
			inner, _ := Unpack(content)                      // Helm reports a broken archive
			changed[name], _ = inner.mapFiles(change).Pack() // writing to memory does not fail
		case path.Base(path.Dir(name)) != "crds":
			changed[name] = change(content)
		}
	}
	return changed
}
