// Package state keeps each bundle's state in memory and in the store. Only events of package policy change it.
package state

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tender-edge/tender/agent/internal/env"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/render/rendercache"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// FlushInterval bounds how stale the times on the disk get. To write them at each poll would wear the flash out.
const FlushInterval = 24 * time.Hour

// Bundle is one bundle's settings, state and records. It is safe for concurrent use.
type Bundle struct {
	Name    string
	Log     *slog.Logger
	Renders *rendercache.Cache

	env  *env.Env
	site string
	// Other bundles read these often, and must not wait for a write to the disk, during which mu is held.
	settings atomic.Pointer[desired.Bundle]
	version  atomic.Uint64

	mu    sync.Mutex
	state store.State
	// saved is the state in the store, as of savedAt.
	saved   store.State
	savedAt time.Time
	// isClosed is set for a preview, and once another Bundle may have the same records.
	isClosed bool
	// previewed is a revision that a preview has fetched and not stored.
	previewed store.Revision
}

// SiteIdentity returns the age key that decrypts the site's values, or nil.
func (b *Bundle) SiteIdentity() []byte { return b.env.Identity.Private() }

// Open reads a bundle's state from the store.
func Open(env *env.Env, site string, settings *desired.Bundle) (*Bundle, error) {
	name := settings.Name
	state, err := env.Store.State(name)
	if err != nil {
		return nil, err
	}
	b := &Bundle{
		Name: name, Log: env.Log.With("bundle", name), Renders: env.Renders.Cache(name), env: env, site: site,
		state: state, saved: state, savedAt: time.Now(),
	}
	b.SetSettings(settings)
	return b, nil
}

// OpenPreview returns a Bundle that stores nothing. It starts from the state of running, unless that is nil.
func OpenPreview(env *env.Env, site string, settings *desired.Bundle, running *Bundle) (*Bundle, error) {
	b, err := Open(env, site, settings)
	if err != nil {
		return nil, err
	}
	b.isClosed = true
	if running != nil {
		b.state = running.State()
		b.Renders = running.Renders
	}
	return b, nil
}

// Settings returns the bundle's current settings.
func (b *Bundle) Settings() *desired.Bundle { return b.settings.Load() }

// SetSettings takes only settings under which the bundle's work may go on.
func (b *Bundle) SetSettings(settings *desired.Bundle) { b.settings.Store(settings) }

// State returns the bundle's state. Its slices are shared, and must not be edited.
func (b *Bundle) State() store.State {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

// Wanted returns the release that the bundle should run, or policy.NoRelease.
func (b *Bundle) Wanted() store.Release { return policy.WantedRelease(b.Settings(), b.State()) }

// Version rises whenever the state or the inventory may have changed.
func (b *Bundle) Version() uint64 { return b.version.Load() }

// Owner returns the mark that the bundle puts on its objects.
func (b *Bundle) Owner() apply.Owner { return apply.Owner{Site: b.site, Bundle: b.Name} }

// Apply stores a change, in one transaction with the other writes. If it fails, nothing has changed.
func (b *Bundle) Apply(change policy.Change, writes ...func(*store.Tx) error) error {
	defer b.env.StatusChanges.Notify()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isClosed {
		return fault.ErrReplaced
	}
	update := b.env.Store.UpdateBestEffort
	if change.MustBeDurable(b.state) {
		update = b.env.Store.Update
	}
	var next store.State
	var isWritten bool
	err := update(b.Name, func(tx *store.Tx) (err error) {
		for _, write := range writes {
			if err := write(tx); err != nil {
				return err
			}
		}
		next = policy.Transition(b.state, change, clock.Timestamp())
		if next.Provenance, err = b.attest(tx, b.state, next); err != nil {
			return err
		}
		isWritten = b.isWorthWriting(next)
		if !isWritten {
			return nil
		}
		return tx.SetState(next)
	})
	if err != nil {
		return err
	}
	b.set(next)
	b.version.Add(1)
	if isWritten {
		b.markSaved()
	}
	return nil
}

// Observe records something that was seen. That holds in memory even if the store refuses it.
func (b *Bundle) Observe(observation policy.Observation) {
	defer b.env.StatusChanges.Notify()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.set(policy.Transition(b.state, observation, clock.Timestamp()))
	if b.isWorthWriting(b.state) {
		b.version.Add(1)
		b.flush()
	}
}

// Assume is Observe with no write. The observation reaches the disk with the next one that does write.
func (b *Bundle) Assume(observation policy.Observation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.set(policy.Transition(b.state, observation, clock.Timestamp()))
}

// Close writes what only memory has. After that, the Bundle stores nothing.
func (b *Bundle) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush()
	b.isClosed = true
}

func (b *Bundle) set(next store.State) {
	logChanges(b.Log, b.state, next)
	b.state = next
}

func (b *Bundle) flush() {
	if b.isClosed {
		return
	}
	err := b.env.Store.UpdateBestEffort(b.Name, func(tx *store.Tx) error { return tx.SetState(b.state) })
	if err != nil {
		b.Log.Error("cannot write to the state folder", "error", err)
		return
	}
	b.markSaved()
}

func (b *Bundle) markSaved() {
	b.saved = b.state
	b.savedAt = time.Now()
}

func (b *Bundle) isWorthWriting(state store.State) bool {
	return policy.DiffersInSubstance(state, b.saved) || time.Since(b.savedAt) > FlushInterval
}
