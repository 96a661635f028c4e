// Package plan works out what a push to a channel would do at each site, with no cluster and no private key.
// docs/reference/plan.md describes it for users.
//
// A plan has three steps, so that it never holds the manifests of many sites:
//
//  1. survey.go renders each bundle for each site, and keeps only hashes of the objects and of the change;
//  2. group.go puts the sites with the same hashes into one group;
//  3. explain.go renders again for one site of each group, and describes the objects.
package plan

import (
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/compare"
)

// Plan is what a push would do. It has no value of a variable, except inside a diff.
type Plan struct {
	URL string `json:"url"`
	// Sequence is that of the published channel, or 0 before the first push.
	Sequence uint64 `json:"sequence"`
	// Changed says that a site gets another revision or setting, or that the channel's values, rings,
	// settings or recipients change.
	Changed bool `json:"changed"`
	Sites   int  `json:"sites"`
	// Unchanged is the number of sites that are in no group.
	Unchanged int     `json:"unchanged"`
	Groups    []Group `json:"groups"`
	// Rings counts all sites of the plan by their rings after the push.
	Rings        []RingCount `json:"rings,omitempty"`
	RingsChanged bool        `json:"ringsChanged,omitempty"`
	RingMoves    []RingMove  `json:"ringMoves,omitempty"`
	// Failures are what a site would refuse.
	Failures []Finding `json:"failures"`
	Warnings []Finding `json:"warnings"`
	// UnknownValues are the variables that only the sites may have. It is empty if the sites' values are known.
	UnknownValues []string              `json:"unknownValues,omitempty"`
	ValueChanges  []channel.ValueChange `json:"valueChanges,omitempty"`
	// SettingChanges are those of the channel's settings and recipients, which go to all sites at once.
	SettingChanges []channel.SettingChange `json:"settingChanges,omitempty"`
	// Notes are what `channel push` would say.
	Notes []string `json:"notes,omitempty"`
}

// Group is the sites that have the same outcome, except for their own values.
type Group struct {
	Sites []string `json:"sites"`
	// Example is the site whose objects and diffs are shown.
	Example string      `json:"example"`
	Rings   []RingCount `json:"rings,omitempty"`
	// Download is the bytes of the revisions that each site downloads. It does not include container images.
	Download int64    `json:"download"`
	Bundles  []Bundle `json:"bundles"`
}

// RingCount is how many of a group's sites are in a ring.
type RingCount struct {
	Name  string `json:"name"`
	Sites int    `json:"sites"`
}

// RingMove is the sites that a push takes from one ring to another.
type RingMove struct {
	From  string   `json:"from"`
	To    string   `json:"to"`
	Sites []string `json:"sites"`
}

// Action is what becomes of a bundle at a site.
type Action string

// The actions.
const (
	Installed Action = "installed"
	Updated   Action = "updated"
	Removed   Action = "removed"
	// Orphaned is a bundle that the channel no longer gives to the site. Its objects stay.
	Orphaned Action = "orphaned"
	// Kept is a bundle that the channel removes at other sites. It keeps running, and gets no updates.
	Kept Action = "kept"
)

// Bundle is the change of one bundle.
type Bundle struct {
	Name    string    `json:"name"`
	Action  Action    `json:"action"`
	From    *Revision `json:"from,omitempty"`
	To      *Revision `json:"to,omitempty"`
	Message string    `json:"message,omitempty"`
	// Incomplete says that the objects are not known. A failure or a warning says why.
	Incomplete bool `json:"incomplete,omitempty"`
	// Values are the changed variables that the bundle uses, and Settings the changed keys of its entry.
	Values   []string         `json:"values,omitempty"`
	Settings []string         `json:"settings,omitempty"`
	Objects  []compare.Change `json:"objects"`
}

// Revision names a revision of a bundle.
type Revision struct {
	Digest  string `json:"digest"`
	Version string `json:"version,omitempty"`
}

// Finding is one failure or warning, with every site that it affects.
type Finding struct {
	// Code is the code of the problem that a site would report, or one of the codes below.
	Code    string   `json:"code"`
	Bundle  string   `json:"bundle,omitempty"`
	Object  string   `json:"object,omitempty"`
	Message string   `json:"message"`
	Hint    string   `json:"hint,omitempty"`
	Sites   []string `json:"sites,omitempty"`
}

// The codes of the warnings that only a plan gives.
const (
	// NoSiteMatches is a selector, an exclusion, a ring or a site's name in the channel file that fits no site.
	NoSiteMatches = "NoSiteMatches"
	// NotCompared is a bundle whose objects the plan could not find out.
	NotCompared = "NotCompared"
	// SitesMissing says that the plan does not cover some or all of the fleet's sites.
	SitesMissing = "SitesMissing"
)
