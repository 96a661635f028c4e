package output

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/mask"
)

// Report is what `tender convert --out` prints.
type Report struct {
	Dir string `json:"dir"`
	// Channel is the channel's URL. It is empty if no registry was chosen.
	Channel string          `json:"channel,omitempty"`
	Sites   []string        `json:"sites"`
	Bundles []Written       `json:"bundles"`
	Kinds   []Count         `json:"kinds"`
	Apps    []migration.App `json:"apps"`
	Causes  []Group         `json:"causes"`
}

// Written is one bundle's folder.
type Written struct {
	Name     string `json:"name"`
	IsChart  bool   `json:"chart"`
	IsDryRun bool   `json:"dryRun"`
}

// Count is the number of apps of one kind, such as HelmRelease.
type Count struct {
	Kind      string `json:"kind"`
	Found     int    `json:"found"`
	Converted int    `json:"converted"`
}

// Group is the notes that have one cause.
type Group struct {
	migration.Cause
	Notes []Item `json:"notes"`
}

// Item is a note without its cause.
type Item struct {
	Object string `json:"object"`
	Detail string `json:"detail,omitempty"`
}

func (d *draft) report() Report {
	r := Report{Dir: d.options.Dir, Sites: d.siteNames(), Bundles: []Written{}, Causes: Grouped(d.Notes)}
	if d.options.Registry != NoRegistry {
		r.Channel = d.options.urlOf(ChannelName)
	}
	for _, b := range d.Bundles {
		r.Bundles = append(r.Bundles, Written{b.Name, b.Chart != nil, b.IsDryRun})
	}
	for _, app := range d.Apps {
		app.Bundles = append([]string{}, app.Bundles...)
		isUnusable := func(name string) bool { return d.unlisted[name] || d.makesApps[name] }
		app.IsConverted = app.IsConverted && !slices.ContainsFunc(app.Bundles, isUnusable)
		r.Apps = append(r.Apps, app)
	}
	slices.SortStableFunc(r.Apps, func(a, b migration.App) int { return cmp.Compare(a.Object, b.Object) })
	r.Kinds = countKinds(r.Apps)
	return r
}

// countKinds needs apps that are sorted.
func countKinds(apps []migration.App) []Count {
	counts := []Count{}
	for _, app := range apps {
		kind, _, _ := strings.Cut(app.Object, "/")
		if len(counts) == 0 || counts[len(counts)-1].Kind != kind {
			counts = append(counts, Count{Kind: kind})
		}
		count := &counts[len(counts)-1]
		count.Found++
		if app.IsConverted {
			count.Converted++
		}
	}
	return counts
}

// Grouped returns the notes by cause, each only once and with no login. The largest group is first.
func Grouped(notes []migration.Note) []Group {
	groups := []Group{}
	for _, n := range notes {
		i := slices.IndexFunc(groups, func(g Group) bool { return g.Cause == n.Cause })
		if i < 0 {
			i = len(groups)
			groups = append(groups, Group{Cause: n.Cause})
		}
		groups[i].Notes = append(groups[i].Notes, Item{n.Object, mask.Logins(n.Detail, mask.Hidden)})
	}
	for i, g := range groups {
		slices.SortFunc(g.Notes, func(a, b Item) int {
			return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Detail, b.Detail))
		})
		groups[i].Notes = slices.Compact(g.Notes)
	}
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(len(b.Notes), len(a.Notes)), cmp.Compare(a.Code, b.Code))
	})
	return groups
}

// DryRuns returns the names of the bundles that apply nothing until the user has reviewed them.
func (r Report) DryRuns() []string {
	var names []string
	for _, b := range r.Bundles {
		if b.IsDryRun {
			names = append(names, b.Name)
		}
	}
	return names
}
