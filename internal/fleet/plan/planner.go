package plan

import (
	"context"
	"crypto"
	"slices"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render"
)

// Planner makes plans for one fleet.
type Planner struct {
	Fleet Fleet
	Fetch FetchFunc
	// Keys are those that the sites are taken to trust. One of them must have signed each revision.
	Keys []crypto.PublicKey
	// Job has the decryption keys, if any, and the versions that charts are rendered for. Its files are not used.
	Job render.Job

	// Progress, if not nil, is told how many pairs of a site and a bundle are done. Calls may overlap.
	Progress func(done, total int)
}

// Plan returns what a change would do. Each address in the change must be pinned.
// What a site would refuse is in the plan's failures, and is not an error.
func (p Planner) Plan(ctx context.Context, change channel.Change) (Plan, error) {
	from := newBaselines(change, p.Fleet)
	last := from.last
	found := newFindings()
	sites := newSiteStates(p.Fleet, from, found)
	replacesHalted := from.checkHalts(sites, found)
	checkSelectors(change.Next, sites, found)
	checkSiteNames(change.Next, p.Fleet, found)

	s := &survey{
		revisions: newRevisions(p.Fetch, p.Keys), job: p.Job, bundles: bundleNames(from.all(), change.Next),
		findings: found, progress: p.Progress,
	}
	s.job.LacksSiteValues = p.Fleet.LacksValues
	results, err := s.run(ctx, sites)
	if err != nil {
		return Plan{}, err
	}
	if err := verifyAll(ctx, change.Next, s.revisions, found); err != nil {
		return Plan{}, err
	}
	classes := classify(sites, results)
	groups, err := explainAll(ctx, *s, classes)
	if err != nil {
		return Plan{}, err
	}

	plan := Plan{Sequence: last.Sequence, Sites: len(p.Fleet.Sites), Unchanged: len(sites), Groups: []Group{}}
	for i, group := range groups {
		if len(group.Bundles) > 0 {
			group.Rings = countRings(change.Next.Rings, classes[i].sites)
			plan.Groups = append(plan.Groups, group)
			plan.Unchanged -= len(group.Sites)
		}
	}
	if change.Last != nil {
		plan.ValueChanges = change.ValueChanges()
	}
	plan.Rings = countRings(change.Next.Rings, sites)
	plan.RingMoves = ringMoves(last.Rings, change.Next.Rings, sites)
	if !p.Fleet.LacksValues {
		checkEmptyRings(specsOf(change.Next), plan.Rings, found)
	}
	plan.RingsChanged = !slices.EqualFunc(specsOf(last), specsOf(change.Next), channel.RingSpec.Equal)
	plan.SettingChanges = change.SettingChanges()
	plan.Changed = len(plan.Groups)+len(plan.ValueChanges)+len(plan.SettingChanges) > 0 ||
		plan.RingsChanged || replacesHalted
	plan.Failures, plan.Warnings, plan.UnknownValues = found.sorted()
	return plan, nil
}

// bundleNames returns each name once, in the order of the new file.
func bundleNames(published []*channel.Document, next *channel.Document) (names []string) {
	for _, document := range slices.Concat([]*channel.Document{next}, published) {
		for _, entry := range document.Bundles {
			if !slices.Contains(names, entry.Name) {
				names = append(names, entry.Name)
			}
		}
	}
	return names
}
