package watchcache

import (
	"maps"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Event is a change to an object, or a gap. With none of its flags set, only the object's health has changed.
// A change of status that leaves the health as it was gives no Event.
type Event struct {
	kube.Change
	// Drift says that the object was created or deleted, or that a field which tender may own has changed.
	Drift bool
	// Unmanaged says that the health is the same, and that only fields of other managers have changed.
	Unmanaged bool
	// Gap says that anything may have changed, because a stream has broken or is in sync again. Live is nil then.
	// Changes to foreign objects are reported as gaps too.
	Gap bool
}

// eventFor classifies a change. old is the object's previous state, or nil if the object is new.
func eventFor(old *kube.Live, change kube.Change) (event Event, matters bool) {
	switch {
	case old == nil || change.Deleted || hasDrifted(old, change.Live):
		return Event{Change: change, Drift: true}, true
	case old.Health != change.Live.Health:
		return Event{Change: change}, true
	case old.Stamp != change.Live.Stamp:
		return Event{Change: change, Unmanaged: true}, true
	default:
		return Event{}, false
	}
}

// hasDrifted reports whether two states of an object differ in more than their status and other managers' fields.
func hasDrifted(before, after *kube.Live) bool {
	return before.UID != after.UID ||
		before.Fields != after.Fields ||
		before.Generation != after.Generation ||
		before.Terminating != after.Terminating ||
		(after.HidesChanges() && before.ResourceVersion != after.ResourceVersion) ||
		!slices.EqualFunc(before.ManualFields, after.ManualFields, slices.Equal) ||
		!maps.Equal(before.Labels, after.Labels) ||
		!maps.Equal(before.Annotations, after.Annotations)
}
