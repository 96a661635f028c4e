package helm

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
)

var lookupCall = lazy.Regexp(`([\s({|=])lookup([\s)}])`)

// WithFailingLookup returns a release whose render fails if it calls lookup. Its output is of no use.
// Many charts have a call in a branch that the values turn off, so a search of their text would not do.
func (r Release) WithFailingLookup() Release { return r.rewrite(lookupCall(), "${1}fail${2}") }

var computedAPI = lazy.Regexp(`[$\w.]*\.APIVersions\.Has(\s+[($.])`)

// WithComputedAPIs returns a release that finds every API whose name the chart computes, which AskedAPIs cannot know.
func (r Release) WithComputedAPIs() Release { return r.rewrite(computedAPI(), "ne ``${1}") }

func (r Release) rewrite(pattern *regexp.Regexp, replacement string) Release {
	change := func(content []byte) []byte { return pattern.ReplaceAll(content, []byte(replacement)) }
	r.Chart = r.Chart.mapFiles(change)
	// A chart may pass a value to tpl.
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
		if IsPackedSubchart(name) {
			inner, _ := Unpack(content)                      // Helm reports a broken archive
			changed[name], _ = inner.mapFiles(change).Pack() // writing to memory does not fail
		} else {
			changed[name] = change(content)
		}
	}
	return changed
}

var quotedAPI = lazy.Regexp("[\"`]((?:[a-z][a-z0-9.-]*/)?v\\d+(?:(?:alpha|beta)\\d+)?(?:/[A-Z]\\w*)?)[\"`]")

// AskedAPIs returns what the chart may look for in .Capabilities.APIVersions:
// each quoted GROUP/VERSION and GROUP/VERSION/KIND in its templates.
func (c Chart) AskedAPIs() []string {
	asks := false
	found := map[string]bool{}
	c.each(func(name string, content []byte) {
		if !strings.Contains("/"+path.Dir(name)+"/", "/templates/") {
			return
		}
		asks = asks || bytes.Contains(content, []byte("APIVersions"))
		for _, match := range quotedAPI().FindAllSubmatch(content, -1) {
			found[string(match[1])] = true
		}
	})
	if !asks {
		return nil
	}
	return slices.Sorted(maps.Keys(found))
}
