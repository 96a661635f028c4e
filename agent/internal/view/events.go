package view

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/internal/site/policy"
)

// Recheck only has a reconciler decide again, since a gate may have opened.
const Recheck sched.Event = 0

// The events that a bundle's reconciler takes.
const (
	// InputsChanged resets all backoffs: the errors behind them may no longer apply.
	InputsChanged sched.Event = 1 << iota
	// HealthChanged schedules a health check.
	HealthChanged
	// ObjectChanged schedules a drift check.
	ObjectChanged
	// OwnershipChanged schedules a full repair, since another bundle may have given up or taken an object.
	OwnershipChanged
	// DiskFull drops the revisions that the bundle neither uses nor would roll back to.
	DiskFull
	// StateAccepted says that a person has asked to apply by the stored state, whatever the cluster has.
	StateAccepted
	// Imported says that a file has confirmed the wanted revision.
	Imported
	// ImagesLoaded says that an import has put images on the node.
	ImagesLoaded

	// AllEvents has all of them.
	AllEvents = ^sched.Event(0)
)

// Waits is what a bundle's held deletes wait for. Each wait ends with one OwnershipChanged.
type Waits struct {
	mu         sync.Mutex
	isForPeers bool
	source     string
}

// ForPeers begins a wait for a change in what any bundle wants.
func (w *Waits) ForPeers() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isForPeers = true
}

// ForSource begins a wait for an answer of a bundle's source or of a channel, or with "" ends that wait.
func (w *Waits) ForSource(source string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.source = source
}

// ForSourceUnlessWaiting is ForSource, but keeps an earlier wait.
func (w *Waits) ForSourceUnlessWaiting(source string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.source = cmp.Or(w.source, source)
}

func (w *Waits) endForPeers() (wasWaiting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wasWaiting = w.isForPeers
	w.isForPeers = false
	return wasWaiting
}

func (w *Waits) endForSource(source string) (wasWaiting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wasWaiting = w.source == source
	if wasWaiting {
		w.source = ""
	}
	return wasWaiting
}

// NotifyAll sends events to every bundle's reconciler.
func (s *Site) NotifyAll(events sched.Event) {
	for _, b := range s.Bundles {
		b.Notify(events)
	}
}

// NotifyDependents has the bundles that depend on a bundle decide again.
func (s *Site) NotifyDependents(name string) {
	for _, b := range s.Bundles {
		if slices.Contains(b.Settings().DependsOn, name) {
			b.Notify(Recheck)
		}
	}
}

// NotifyNewRelease tells a bundle and its peers that it wants another release.
func (s *Site) NotifyNewRelease(name string) {
	if b := s.Bundle(name); b != nil {
		b.CancelAction()
	}
	s.NotifyPeers(name)
}

// NotifyPeers tells that a bundle may have given up an object. Another bundle may have been refused
// for that object, may have lost it, or may have held its delete.
func (s *Site) NotifyPeers(changed string) {
	for _, b := range s.Bundles {
		state := b.State()
		isOther := b.Name != changed
		if isOther && policy.HasConflict(state.Rejected.Problems) {
			b.Notify(InputsChanged)
		}
		mayGetObjects := policy.HasConflict(state.Check.Warnings) || s.Desired.Removal(b.Name) != nil
		if b.Waits.endForPeers() || (isOther && mayGetObjects) {
			b.Notify(OwnershipChanged)
		}
	}
}

// NotifySourceAnswered wakes the bundles whose deletes wait for a source: a bundle's name, or a channel's URL.
func (s *Site) NotifySourceAnswered(source string) {
	for _, b := range s.Bundles {
		if b.Waits.endForSource(source) {
			b.Notify(OwnershipChanged)
		}
	}
}
