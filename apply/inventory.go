package apply

import (
	"cmp"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// ID is an object's identity. It has no version, since one object has many.
type ID struct {
	Group, Kind, Namespace, Name string
}

// String returns Kind/namespace/name, or Kind/name with no namespace.
func (id ID) String() string { return kube.ID(id).String() }

func compareIDs(a, b ID) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
}

// Entry records an object that the owner may have put in the cluster. Callers
// store entries whole and hand them back; they need not read them.
type Entry struct {
	Group, Kind, Namespace, Name string
	// Version and Resource complete its address.
	Version, Resource string

	// UID is empty until the object has been seen.
	UID string
	// Owner is the mark that it was last applied with.
	Owner string
	// Content, Fields and Generation describe the last apply: hashes of what was
	// sent and of the fields that came to be ours, and the generation it gave.
	// Content is empty while a write may be under way.
	Content    string
	Fields     string
	Generation int64

	// RunOnce is a Job that deletes itself, and is not made again when it has.
	RunOnce bool
	// New is an object that a sync added which has not yet finished.
	New bool
	// Stale is an object that is no longer wanted, and not known to be gone.
	Stale bool
	// HeldAmong is the size of the inventory when MaxPrune first held it back.
	HeldAmong int
}

// ID returns the entry's identity.
func (e Entry) ID() ID { return ID{e.Group, e.Kind, e.Namespace, e.Name} }

func (e Entry) ref() kube.Ref {
	return kube.Ref{ID: kube.ID(e.ID()), Version: e.Version, Resource: e.Resource}
}

// Checkpoint is the inventory at a point that must survive a crash.
type Checkpoint struct {
	Step      Step
	Inventory []Entry
}

// Step names a checkpoint. A later release may add steps.
type Step int

// The steps, in order.
const (
	// Begun comes before the first write. The inventory holds old and new objects.
	Begun Step = iota
	// Written comes after the applies, also when they failed or were cancelled.
	Written
	// Succeeded comes when all is applied and healthy, before the first delete.
	Succeeded
	// Finished comes after pruning.
	Finished
)
