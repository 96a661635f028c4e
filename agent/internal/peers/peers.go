package peers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tender-edge/tender/agent/internal/ownership"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// Options say what kind of sync is asking.
type Options struct {
	// Since is the time after which the other sources must have been polled.
	Since time.Time
	// Digest is the revision that drops the objects.
	Digest string
	// IsConfirmed says that a person has agreed to the deletes that would wait for an answer.
	IsConfirmed bool
	// IsPreview is a sync that only shows what would happen. It polls nothing,
	// and shows a delete that would wait for an answer as a delete.
	IsPreview bool
	// ByHand is a rollback, prune or removal that a person asks for. Its own channel may have moved on since.
	ByHand bool
	// NoWindow is `sync --now`.
	NoWindow bool
	// GoesForward is set for a release that is new to the cluster.
	GoesForward bool
	// HasBegun, if set, tells whether that release has written.
	HasBegun func() bool
	// MindsOwnNext spares the objects that the bundle's own next revision wants.
	MindsOwnNext bool
}

// Peers is one sync's apply.Peers. It reads nothing until it is asked, and most syncs never ask.
type Peers struct {
	tracker *Tracker
	bundle  *view.Bundle
	cluster string

	mu      sync.Mutex
	options Options
	index   *index
	// isUpdated has the bundles whose records were brought up to date for this sync. isAllUpdated says that all were.
	isUpdated    map[string]bool
	isAllUpdated bool
	// hasPolled is set once the other sources have been asked.
	hasPolled bool
	// unknown is why any object may be wanted, beyond what the index knows. unknownOf is the bundle at fault, if any.
	unknown, unknownOf string
	// heldFor has the bundles for which a delete was held.
	heldFor map[string]bool
	// isHeldOnUnknown says that a delete was held for lack of an answer.
	isHeldOnUnknown bool
	// predecessors are the other bundles that have given up an object.
	predecessors []string
}

// For returns the Peers of one sync of a bundle.
func (t *Tracker) For(b *view.Bundle, options Options) *Peers {
	return &Peers{
		tracker: t, bundle: b, cluster: t.site.Current().ClusterOf(b.Name), options: options,
		isUpdated: map[string]bool{}, heldFor: map[string]bool{},
	}
}

// BeginPruning forgets what was read before the wait for health.
func (p *Peers) BeginPruning() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.isUpdated)
	p.isAllUpdated = false
	p.options.MindsOwnNext = true
}

// HeldFor returns the bundles for which this sync has held a delete.
func (p *Peers) HeldFor() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.heldFor))
}

// IsHeldOnUnknown reports whether this sync has held a delete because it could not tell what another bundle wants.
func (p *Peers) IsHeldOnUnknown() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isHeldOnUnknown
}

func (p *Peers) site() *view.Site { return p.tracker.site.Current() }

func (p *Peers) owners() *index {
	if p.index == nil {
		p.index = p.tracker.indexOf(p.cluster)
	}
	return p.index
}

// Poll implements apply.Peers.
func (p *Peers) Poll(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unknown = ""
	p.unknownOf = ""
	if !p.options.IsPreview {
		p.pollSources(ctx)
	}
	p.hasPolled = true
	p.isAllUpdated = false
	p.updateAll(ctx)

	site := p.site()
	for _, refusal := range site.Desired.Refusals {
		if refusal.Name != p.bundle.Name {
			p.unknown = cmp.Or(p.unknown, "this site has refused the channel's entry for "+refusal.Name)
		}
	}
	for i := range site.Desired.Staged {
		staged := &site.Desired.Staged[i]
		if staged.Name != p.bundle.Name && site.IsSameCluster(p.cluster, staged.Cluster.Name) {
			p.updateStaged(ctx, site, staged)
		}
	}
}

func (p *Peers) pollSources(ctx context.Context) {
	b := p.bundle
	origin := ownership.Origin{
		Channel:    b.Settings().Delivery.Channel,
		IsImported: p.options.Digest != "" && p.options.Digest == b.State().Imported,
	}
	skipChannel := origin.Channel
	if p.options.ByHand {
		skipChannel = ""
	}
	sources := p.tracker.poller.askSources(ctx, b.Name, p.cluster, skipChannel, p.options.Since)
	silent, isSilent := ownership.FirstSilent(origin, sources)
	b.Waits.ForSource(silent.Name)
	switch {
	case isSilent && silent.IsChannel:
		p.unknown = "the channel " + silent.Name + " cannot be checked for updates"
	case isSilent:
		p.unknown = "the source of " + silent.Name + " cannot be checked for updates"
		p.unknownOf = silent.Name
	}
}

func (p *Peers) updateStaged(ctx context.Context, site *view.Site, staged *desired.Bundle) {
	isRead, err := p.owners().updateStaged(ctx, staged, func() (*state.Bundle, error) {
		ctx, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		return p.tracker.stager.Preview(ctx, site, staged, p.options.NoWindow)
	})
	p.noteFailure(err)
	if !isRead {
		// The channel's next answer shows that there is a link, and brings the next try.
		p.bundle.Waits.ForSourceUnlessWaiting(staged.Delivery.Channel)
	}
}

func (p *Peers) noteFailure(err error) {
	if err != nil {
		p.unknown = cmp.Or(p.unknown, "cannot read which objects this site's bundles use: "+err.Error())
	}
}

// updateAll brings the records of all the cluster's bundles up to date, once.
func (p *Peers) updateAll(ctx context.Context) {
	if p.isAllUpdated {
		return
	}
	p.isAllUpdated = true
	site := p.site()
	orphans, err := site.ListOrphans()
	p.noteFailure(err)
	isInUse := map[string]bool{}
	for _, name := range site.InCluster(p.cluster, slices.Concat(site.Desired.BundleNames(), orphans)) {
		isInUse[name] = true
		p.noteFailure(p.owners().updateBundle(ctx, site, name))
	}
	for i := range site.Desired.Staged {
		isInUse[stagedKey(site.Desired.Staged[i].Name)] = true
	}
	if err == nil {
		// Under a site that has been replaced meanwhile, this could drop records that another sync relies on.
		p.owners().retain(func(key string) bool { return isInUse[key] || site != p.site() })
	}
}

// Needs implements apply.Peers.
func (p *Peers) Needs(ctx context.Context, id apply.ID) apply.Need {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.updateAll(ctx)
	need, bundle := p.owners().Need(ownership.Deleter{Bundle: p.bundle.Name, MindsOwnNext: p.options.MindsOwnNext}, id)
	if need.Kind == apply.NotNeeded && (p.unknown != "" || !p.hasPolled) {
		need = apply.Need{Kind: apply.MaybeNeeded, Reason: p.unknown}
		bundle = p.unknownOf
	}
	isUnknown := need.Kind == apply.MaybeNeeded
	switch {
	case need.Kind == apply.NotNeeded, isUnknown && !p.hasPolled:
		return need
	case isUnknown && (p.options.IsPreview || p.options.IsConfirmed):
		return apply.Need{Kind: apply.NotNeeded}
	}
	p.isHeldOnUnknown = p.isHeldOnUnknown || isUnknown
	p.bundle.Waits.ForPeers()
	if bundle != "" {
		p.heldFor[bundle] = true
	}
	return need
}

// Claim implements apply.Peers.
func (p *Peers) Claim(ctx context.Context, bundle string, id apply.ID) apply.Claim {
	if !p.site().IsInCluster(p.cluster, bundle) {
		return apply.UnknownPeer
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.bundle.Name
	if !p.isUpdated[bundle] {
		// An object that moves is often published in both bundles at about the same time.
		if p.options.GoesForward && !p.options.IsPreview && bundle != own {
			p.tracker.PollBundles(ctx, p.options.Since, []string{bundle})
		}
		if p.owners().updateBundle(ctx, p.site(), bundle) != nil {
			return apply.Claimed
		}
		p.isUpdated[bundle] = true
	}
	site := p.site()
	taker := ownership.Taker{Bundle: own, IsRemoved: site.Desired.Removal(own) != nil}
	taker.GoesForward = p.options.GoesForward
	if site.Desired.Removal(bundle) != nil {
		// A release that has begun to take over is not stopped halfway by a hold or the end of a window.
		hasBegun := p.options.HasBegun != nil && p.options.HasBegun()
		taker.MayHandOver = hasBegun || policy.MayHandOver(site.Snapshot(p.options.NoWindow), bundle)
	}
	claim := p.owners().Claim(bundle, id, taker)
	if bundle != own && claim == apply.Unclaimed && !slices.Contains(p.predecessors, bundle) {
		p.predecessors = append(p.predecessors, bundle)
	}
	return claim
}

// Predecessors returns the other bundles whose objects the run has been allowed to take.
func (p *Peers) Predecessors() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.predecessors)
}

// CheckClaims refuses new objects that another bundle has on record and keeps.
// Two first installs side by side would both find the name free in the cluster.
func (p *Peers) CheckClaims(ctx context.Context, inventory []apply.Entry) error {
	site := p.site()
	var claimed []store.Entry
	for _, entry := range inventory {
		if entry.New && !entry.Stale && entry.UID == "" && len(site.Bundles) > 1 {
			claimed = append(claimed, store.Entry(entry))
		}
	}
	if len(claimed) == 0 {
		return nil
	}
	holders, err := p.tracker.env.Store.Holders(claimed)
	if err != nil {
		return err
	}
	var problems []*problem.Problem
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		if name == p.bundle.Name || site.Bundle(name) == nil {
			continue
		}
		for _, held := range holders[name] {
			if entry := apply.Entry(held); !entry.Stale && p.Claim(ctx, name, entry.ID()) == apply.Claimed {
				problems = append(problems, conflict(site, name, entry.ID()))
			}
		}
	}
	if len(problems) > 0 {
		return &apply.Error{Class: apply.Invalid, Problems: problems}
	}
	return nil
}

func conflict(site *view.Site, owner string, id apply.ID) *problem.Problem {
	message := "the object belongs to the tender bundle " + site.Desired.Name() + "/" + owner
	p := problem.New(problem.OwnershipConflict, message)
	p.Owner = owner
	return p.About(id).WithHint("remove the object from one of the two bundles; the other bundle then manages it")
}
