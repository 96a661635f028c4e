package agent

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/store"
)

// peerPollTime bounds how long a delete waits to hear from the other bundles' sources.
const peerPollTime = 20 * time.Second

// peers tells the engine what the site's other bundles want. It reads each of
// them once, and only when asked: most syncs never ask.
type peers struct {
	agent *agent
	self  string
	// since, if set, has a bundle polled that was not polled since then. An
	// object that moves is often published in both bundles at about one time.
	since time.Time

	mu    sync.Mutex
	views map[string]*peerView
}

// peerView is what one bundle has and wants.
type peerView struct {
	configured bool
	inventory  []apply.Entry
	// wants is its newest release. An object that names no namespace is there
	// both with and without the default one, since its scope is not known.
	wants map[apply.ID]bool
	// homes has the Namespaces of those, and the API groups after a dot.
	homes map[string]bool
}

func (a *agent) peersOf(w *worker, poll bool) *peers {
	p := &peers{agent: a, self: w.settings.Name, views: map[string]*peerView{}}
	if b := a.bundle(p.self); b != nil && poll {
		p.since = b.fetcher.lastAsked()
	}
	return p
}

// Stance implements apply.Peers.
func (p *peers) Stance(ctx context.Context, bundle string, id apply.ID) apply.Stance {
	switch view := p.read(ctx, bundle)[0]; {
	case !view.configured && len(view.inventory) == 0:
		return apply.Stranger
	case view.configured && view.wants[id]:
		return apply.Keeps
	default:
		return apply.Yields
	}
}

// Needs implements apply.Peers.
func (p *peers) Needs(ctx context.Context, id apply.ID) string {
	others := slices.DeleteFunc(slices.Concat(p.agent.Config.Names(), p.agent.orphans()), func(name string) bool { return name == p.self })
	for i, view := range p.read(ctx, others...) {
		if (view.configured && view.wants[id]) || view.livesIn(id) {
			return others[i]
		}
	}
	return ""
}

func (v *peerView) livesIn(id apply.ID) bool {
	switch id.Kind {
	case "Namespace":
		return v.homes[id.Name] || slices.ContainsFunc(v.inventory, func(e apply.Entry) bool { return e.Namespace == id.Name && !e.Hook })
	case "CustomResourceDefinition":
		_, group, _ := strings.Cut(id.Name, ".")
		return v.homes["."+group] || slices.ContainsFunc(v.inventory, func(e apply.Entry) bool { return e.Resource+"."+e.Group == id.Name })
	default:
		return false
	}
}

func (p *peers) read(ctx context.Context, names ...string) []*peerView {
	p.mu.Lock()
	defer p.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, peerPollTime)
	defer cancel()
	var polls sync.WaitGroup
	for _, name := range names {
		if b := p.agent.bundle(name); b != nil && name != p.self && p.views[name] == nil && !p.since.IsZero() {
			polls.Go(func() { b.fetcher.poll(ctx, p.since) })
		}
	}
	polls.Wait()
	views := make([]*peerView, len(names))
	for i, name := range names {
		if p.views[name] == nil {
			p.views[name] = p.agent.viewOf(name)
		}
		views[i] = p.views[name]
	}
	return views
}

func (a *agent) inventoryOf(name string) (inventory []apply.Entry) {
	err := a.Store.View(name, func(tx *store.Tx) (err error) {
		inventory, err = readInventory(tx)
		return err
	})
	if err != nil {
		a.log.Error("cannot read the inventory", "bundle", name, "error", err)
	}
	return inventory
}

func (a *agent) viewOf(name string) *peerView {
	b := a.bundle(name)
	v := &peerView{configured: b != nil, inventory: a.inventoryOf(name), wants: map[apply.ID]bool{}, homes: map[string]bool{}}
	if b == nil {
		return v
	}
	coming, ok := b.coming()
	for _, id := range coming {
		v.wants[id], v.homes[id.Namespace], v.homes["."+id.Group] = true, true, true
		id.Namespace = ""
		v.wants[id] = true
	}
	for _, entry := range v.inventory {
		if !entry.Stale && (!ok || entry.Hook) {
			v.wants[entry.ID()] = true
		}
	}
	return v
}

// coming returns the objects of a release that is on its way in, if there is one that can be read.
func (b *bundle) coming() ([]apply.ID, bool) {
	state := b.current()
	wanted := status.WantedRelease(b.settings, state)
	settled := wanted == state.Good.Release && state.Attempt.Release == none
	removed := wanted == state.Rejected.Release && state.Rejected.Reason == store.Removed
	if wanted == none || settled || removed || b.settings.DryRun != apply.NoDryRun {
		return nil, false
	}
	revision, err := b.revision(wanted.Digest)
	if err != nil {
		return nil, false
	}
	c, err := b.render(revision, wanted, false)
	if err != nil {
		return nil, false
	}
	ids, err := apply.IDs(c.Manifests, wanted.Namespace)
	return ids, err == nil
}

// checkClaims refuses new objects that another bundle has on record and keeps.
// Two first installs side by side would both find the name free in the cluster.
func (p *peers) checkClaims(ctx context.Context, inventory []apply.Entry) error {
	claimed := map[apply.ID]bool{}
	for _, entry := range inventory {
		claimed[entry.ID()] = entry.New && !entry.Stale && entry.UID == ""
	}
	var problems []*apply.Problem
	for _, name := range slices.DeleteFunc(p.agent.Config.Names(), func(name string) bool { return name == p.self }) {
		for _, entry := range p.agent.inventoryOf(name) {
			if claimed[entry.ID()] && !entry.Stale && p.Stance(ctx, name, entry.ID()) == apply.Keeps {
				problems = append(problems, problem.New(problem.OwnershipConflict, "it belongs to the tender bundle "+p.agent.Config.Site+"/"+name).
					About(entry.ID()).WithHint("leave it out of one of the two; it then moves in place"))
			}
		}
	}
	if len(problems) > 0 {
		return &apply.Error{Class: apply.Invalid, Problems: problems}
	}
	return nil
}

// orphans returns the bundles that are in the store and not in the config.
func (a *agent) orphans() []string {
	names, err := a.Store.Bundles()
	if err != nil {
		a.log.Error("cannot list the stored bundles", "error", err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return a.bundle(name) != nil })
}

// relieveOrphans strikes from their records what a bundle has taken over, and
// drops an orphan that is left with nothing.
func (a *agent) relieveOrphans(taken []apply.Entry) {
	for _, name := range a.orphans() {
		uids := map[string]bool{}
		for _, entry := range taken {
			uids[entry.UID] = entry.UID != ""
		}
		err := a.Store.Update(name, func(tx *store.Tx) error {
			before, err := readInventory(tx)
			left := slices.DeleteFunc(slices.Clone(before), func(e apply.Entry) bool { return uids[e.UID] })
			if err != nil || len(left) == len(before) {
				return err
			}
			return saveOrphan(tx, left)
		})
		if err != nil {
			a.log.Error("cannot update an orphan", "bundle", name, "error", err)
		}
	}
}

func saveOrphan(tx *store.Tx, inventory []apply.Entry) error {
	if len(inventory) == 0 {
		return tx.Forget()
	}
	state, err := tx.State()
	if err != nil {
		return err
	}
	if state.Check.Objects, _, err = writeInventory(tx, inventory); err != nil {
		return err
	}
	return tx.SetState(state)
}
