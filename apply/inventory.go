package apply

import (
	"cmp"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// ID is an object's identity. It has no version, since the API server can serve one object in several versions.
type ID struct {
	Group, Kind, Namespace, Name string
}

// String returns Kind/namespace/name, or Kind/name with no namespace.
func (id ID) String() string { return kube.ID(id).String() }

func compareIDs(a, b ID) int {
	return cmp.Or(
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Group, b.Group),
	)
}

// Entry records an object that the owner may have put in the cluster. Callers
// store entries whole and hand them back; they need not read them.
type Entry struct {
	Group, Kind, Namespace, Name string
	// Version and Resource complete the object's address.
	Version, Resource string

	// UID is empty until the object has been seen.
	UID string
	// Owner is the SITE/BUNDLE that the object was last applied with.
	Owner string
	// Content, Fields and Generation describe the last apply: a hash of what was sent,
	// a hash of tender's entry in managedFields, and the generation that the apply gave.
	// Content is empty while a write may be under way.
	Content    string
	Fields     string
	Generation int64
	// AppliedAt is the time of that apply, in Unix seconds by the server's clock, and ResourceVersion its result.
	AppliedAt       int64
	ResourceVersion string
	// ManualFields has a hash of each field that a person has added, and that may stay.
	ManualFields string
	// Contested is an object that somebody else has applied with the same marks. If
	// that happens again, a repair refuses the object. Clear this to take the object back.
	Contested bool

	// Wave and Level are the object's position in the order of applying. Deletes go in the reverse order.
	Wave, Level int
	// HasStatus says that a controller should report a status on the object.
	HasStatus bool
	// Ignored is an object whose drift is not repaired, because of its annotations.
	Ignored bool
	// Autoscaled is a workload whose replicas are left to an autoscaler.
	Autoscaled bool
	// Blanks has a hash of each blank in the lists of a custom resource, as it was last applied.
	Blanks string
	// Recreated is an object that was deleted and created again for its last change.
	Recreated bool
	// GrownTo is the size of a claim or a volume that has grown beyond its manifest.
	GrownTo string
	// Pinned is an object that a rollback left as it was, and that repairs leave alone too.
	Pinned bool

	// These fields last until the sync that set them, or a later one, has succeeded.
	//
	// New is an object that the sync added, and Adopted one that existed before.
	New, Adopted bool
	// Unproven is an object that the sync wrote.
	Unproven bool
	// WasUnhealthy is an object that was unhealthy before the sync began, and that the sync did not write.
	WasUnhealthy bool
	// Replicas is a workload's count before the sync began to set one.
	Replicas int64

	// Stale is an object that is no longer wanted, and not known to be gone.
	Stale bool
	// RunningCount is how many objects were running when the sync that dropped this object succeeded.
	// It is zero again once a sync that wants the object has succeeded.
	RunningCount int
	// Found is an object with tender's marks that was in no successful sync of this owner: it is
	// from another bundle, or from a lost inventory. It is deleted only if a person asks.
	Found bool
	// TakenOver is an object that existed before a sync of this owner adopted it. A rollback does not delete it.
	TakenOver bool
	// DroppedLocally is an object that only an unsigned change has made stale. It is deleted only if
	// a person asks. The caller sets this, and a sync that wants the object clears it.
	DroppedLocally bool

	// RunOnce is a Job that deletes itself, and is not created again after that.
	RunOnce bool
	// Done and Failed are how such a Job, or a hook, was seen to end.
	Done, Failed bool
	// Hook objects are never pruned. Run and Phase say when the hook was last created, and
	// Passed is the set of phases of that run in which it succeeded. For an ordinary
	// object, the three are about the hook of its name.
	Hook          bool
	Run           string
	Phase, Passed int
}

// ID returns the entry's identity.
func (e Entry) ID() ID { return ID{e.Group, e.Kind, e.Namespace, e.Name} }

// Running reports whether the entry is for a hook that was created and has not been seen to end.
func (e Entry) Running() bool { return e.isHookPending() && !e.Failed }

// isHookPending reports whether a hook was created and has not succeeded.
func (e Entry) isHookPending() bool { return e.Run != "" && e.Passed&plan.Phase(e.Phase).Bit() == 0 }

func (e *Entry) clearHookRun() {
	e.Run = ""
	e.Phase = 0
	e.Passed = 0
}

// wasReapplied reports whether live was applied under tender's field manager after the apply that the entry records.
func (e Entry) wasReapplied(live *kube.Live) bool {
	return e.Content != "" && e.AppliedAt != 0 && live.AppliedAt > e.AppliedAt
}

// entryFor returns an entry that has only an object's address.
func entryFor(ref kube.Ref) Entry {
	return Entry{
		Group:     ref.Group,
		Kind:      ref.Kind,
		Namespace: ref.Namespace,
		Name:      ref.Name,
		Version:   ref.Version,
		Resource:  ref.Resource,
	}
}

func (e Entry) ref() kube.Ref {
	return kube.Ref{ID: kube.ID(e.ID()), Version: e.Version, Resource: e.Resource}
}

// Checkpoint is the inventory at a point that must survive a crash.
type Checkpoint struct {
	Step      Step
	Inventory []Entry
	// Receipt stands for this sync. From Succeeded on, it is for the next request's Previous.
	Receipt string
	// Incomplete is for the next request's Incomplete: lost entries may still be missing.
	Incomplete bool
	// WasOvertaken says that the cluster had a later release of the owner than the request's inventory.
	WasOvertaken bool
	// Pruned is an object that this sync has deleted, or nil. See Engine.HasReturned.
	Pruned *Entry
}

// Step names a checkpoint. A later release may add steps.
type Step int

// The steps, in order.
const (
	// Begun comes before the first write. The inventory holds old and new objects.
	Begun Step = iota
	// Written comes before each hook, between waves and after each wave, also when the work failed or was cancelled.
	Written
	// Succeeded comes when all is applied and healthy, before the first delete.
	Succeeded
	// Finished comes after pruning.
	Finished
)
