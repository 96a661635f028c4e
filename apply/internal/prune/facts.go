// Package prune decides whether an object that a bundle no longer wants may be deleted.
//
// It is pure. Pruning, rollbacks, removals and the eviction of an object that blocks its
// successor all ask Decide. The caller gathers the facts and carries out the decision.
package prune

import "github.com/tender-edge/tender/apply/internal/plan"

// Answer is the result of a check. The zero value is Unknown, so a check that was
// never made holds the delete.
type Answer int

// The answers.
const (
	Unknown Answer = iota
	No
	Yes
)

// Fact is an Answer that had to be asked for.
type Fact struct {
	Answer Answer
	// Reason tells a person why the answer is Yes, or why it is Unknown.
	Reason string
}

// Facts are all that is known about one stale object.
type Facts struct {
	// Exists says whether the cluster has an object of this name.
	Exists Fact
	// NotOurs is why the live object is not, or no longer, the one on record. It is empty if it is.
	NotOurs string
	// Terminating says that the object is already being deleted, and Finalizers what that waits for.
	Terminating bool
	Finalizers  []string

	// Protection is what the object's kind, labels and annotations ask for, with ProtectionReason.
	Protection       plan.Protection
	ProtectionReason string
	// OptedIn says that the object has tender/prune: enabled.
	OptedIn bool

	// Created says that a release which never became good created the object,
	// and Adopted that such a release found it in the cluster.
	Created, Adopted bool
	// Found says that no good release of this bundle is known to have created the object.
	Found bool
	// DroppedLocally says that a change to a file on the site made the object stale.
	DroppedLocally bool
	// Regenerated is a generated ConfigMap or Secret that the release has under a new hash.
	Regenerated bool
	// Rivalled says that somebody else has applied the object under this bundle's name.
	Rivalled bool

	// ParentGoing says that the object's Namespace or CRD is stale too.
	ParentGoing bool
	// HoldsKept says that an object which stays would be deleted with this one.
	HoldsKept bool
	// StillNeeded is why what runs may need the object for now, although the revision has dropped it.
	StillNeeded string
	// OverLimit says that the sync would delete more objects than maxPrune allows.
	OverLimit bool

	// Wanted says whether another bundle, or this bundle's next revision, wants the object.
	Wanted Fact
	// WantedByFailed says that the only revision that wants the object was rolled back.
	WantedByFailed bool
	// GrantsAccess says whether tender needs the object to go on working in the cluster.
	GrantsAccess Fact
	// OwnsData says whether the garbage collector would delete a claim, a volume,
	// a Namespace or a CRD with the object.
	OwnsData Fact
}

// Consent is what the bundle's settings, or a person, allow.
type Consent struct {
	// Bundle is the bundle's name, for hints.
	Bundle string
	// Prune is the bundle's setting of that name.
	Prune bool
	// Rollback says that the deletes undo a release.
	Rollback bool
	// MakesWay says that the object has a port, or the like, that a wanted object needs.
	MakesWay bool

	// Requested says that a person or a channel has asked for these deletes.
	// The fields below it count only then.
	Requested bool
	// Uninstall says that the whole bundle goes.
	Uninstall bool
	// Unlisted says that the object was not in the list that was agreed to.
	Unlisted bool
	// Data allows deletes that take data with them.
	Data bool
	// OverrideBundles allows deleting what another bundle may want.
	OverrideBundles bool
}
