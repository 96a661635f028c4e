package store

import "time"

// State is the main record of a bundle: what should run, what runs, and what went wrong.
// The zero value is a bundle that the site has never seen.
//
// A new revision first becomes Wanted. Just before its first write to the cluster it becomes the Attempt.
// It ends as either Good or Rejected.
type State struct {
	// Wanted is the newest verified revision that the source has offered.
	Wanted Wanted `json:"wanted,omitzero"`
	// Imported is the digest of Wanted if that revision came from an imported file.
	// It is cleared once the source has caught up with the file.
	Imported string `json:"imported,omitempty"`
	// Accepted lists the revisions that have been Wanted, latest first.
	// An offer is compared with them to detect a downgrade.
	Accepted []AcceptedRevision `json:"taken,omitempty"`
	// Good is the last release that was applied completely and passed its health checks.
	Good Running `json:"good,omitzero"`
	// Past lists the releases that were Good before, latest first. The first is the target of a manual rollback.
	Past []Running `json:"past,omitempty"`
	// Attempt is the rollout or rollback in progress. It may have changed the cluster already.
	Attempt Attempt `json:"attempt,omitzero"`
	// Rejected is the last release that was refused, rolled back or removed.
	Rejected Rejection `json:"rejected,omitzero"`
	// FinalRejection preserves a rejection whose Reason is final, when a later release that never wrote to the
	// cluster takes its place in Rejected. Without it, the site could try the failed release again.
	FinalRejection Rejection `json:"barred,omitzero"`
	// DryRunPassed is the last release that passed a dry run, for a bundle with the setting dryRun.
	DryRunPassed Release `json:"rehearsed,omitzero"`
	// Updates counts the releases that have begun to write to the cluster. Rollbacks do not count.
	Updates uint64 `json:"updates,omitempty"`
	// ChartRevision is the last value of Helm's .Release.Revision. As in Helm, a rollback also raises it.
	ChartRevision int `json:"chartRevision,omitempty"`
	// User is the Kubernetes user that the last sync impersonated. It is empty for tender's own account.
	User string `json:"user,omitempty"`
	// Hold is set while a person has paused new revisions.
	Hold Hold `json:"hold,omitzero"`
	// AppHold is set once the app has delayed a new release or a removal.
	AppHold AppHold `json:"appHold,omitzero"`
	// AppHoldWarnings say why the last check of the app's Leases could not protect the app.
	AppHoldWarnings []Problem `json:"appHoldWarnings,omitempty"`

	// ClusterName is the config's name for the cluster that the bundle was last applied to.
	// It is empty for the site's own cluster.
	ClusterName string `json:"clusterName,omitempty"`
	// Cluster is the UID of the cluster that the inventory describes, if it is known.
	Cluster string `json:"cluster,omitempty"`
	// IsReinstalling is set when the cluster turns out to have been rebuilt, until a release runs in it again.
	IsReinstalling bool `json:"refilling,omitempty"`
	// InventoryLost says that the inventory may lack entries, as it does after a rebuild of the store.
	// It is cleared once the inventory has been completed from the live objects.
	InventoryLost bool `json:"inventoryLost,omitempty"`

	// IsCopy is set when the state folder turns out to be copied or restored, and so may be older than the cluster.
	// It is cleared once a sync has compared the two.
	IsCopy bool `json:"isCopy,omitempty"`
	// IsFirstInstall says that the bundle was added to a site that ran nothing, and has not begun a release yet.
	// Such a bundle does not wait for its update window.
	IsFirstInstall bool `json:"isFirstInstall,omitempty"`
	// ClusterEvent is the warning about the last time that the cluster was replaced, or restored from a snapshot.
	ClusterEvent Problem `json:"clusterEvent,omitzero"`
	// Pruned is the object that was deleted last. If the same object comes back, the cluster has been restored.
	Pruned Entry `json:"pruned,omitzero"`

	// Confirmed is a fingerprint of the site's local settings, for which a person has agreed to the deletes that
	// they cause. It is cleared when the release with those settings becomes Good.
	Confirmed string `json:"confirmed,omitempty"`
	// PruneGuards records what may have held back deletes in the last sync.
	PruneGuards PruneGuards `json:"pruneGuards,omitzero"`
	// RemovesData says that the removal in progress was asked to delete data too, such as volume claims.
	RemovesData bool `json:"removesData,omitempty"`

	// Provenance points to the bundle's newest attestation.
	Provenance Head `json:"provenance,omitzero"`
	// Images is the progress of prefetching the bundle's container images.
	Images Images `json:"images,omitzero"`

	// Poll is the result of the last poll of the source.
	Poll Poll `json:"poll,omitzero"`
	// Check is the result of the last check of the cluster.
	Check Check `json:"check,omitzero"`
}

const stateKey = "state"

// State returns the bundle's state, or the zero value.
func (tx *Tx) State() (State, error) {
	return loadOrZero[State](tx.table(stateTable), []byte(stateKey))
}

// SetState replaces the bundle's state.
func (tx *Tx) SetState(state State) error { return save(tx.table(stateTable), []byte(stateKey), state) }

// RejectionOf returns the record of a release's rejection, or the zero value.
func (s State) RejectionOf(release Release) Rejection {
	for _, rejection := range []Rejection{s.FinalRejection, s.Rejected} {
		if rejection.Release == release {
			return rejection
		}
	}
	return Rejection{}
}

// Hold keeps new revisions from starting. The zero value is no hold.
type Hold struct {
	// Since and Until are the hold's start and end by the wall clock.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Reason is the text that the person gave.
	Reason string `json:"reason,omitempty"`
	// IsRemote says that an action from headquarters has set the hold. Local is then the shorter hold
	// that somebody had set at the site, or nil.
	IsRemote bool  `json:"remote,omitempty"`
	Local    *Hold `json:"local,omitempty"`
	// Boot and Uptime are the machine's boot ID and uptime at the start of the hold.
	// They measure the hold even if the wall clock is changed.
	Boot   string        `json:"boot,omitempty"`
	Uptime time.Duration `json:"uptime,omitempty"`
}

// PruneGuards records the parts of the site's own config that may have held back deletes in the last sync.
// Changes to the config are not signed, so tender must notice when one of them lifts a guard.
type PruneGuards struct {
	// Limits is a fingerprint of the settings prune and maxPrune.
	Limits string `json:"limits,omitempty"`
	// Bundles names the other bundles for whose sake a delete was held back.
	Bundles []string `json:"bundles,omitempty"`
}

// Images is the progress of prefetching a bundle's container images to the nodes.
type Images struct {
	// DaemonSets identifies the DaemonSets that tender has created to pull the images and keep them on the nodes.
	// Only these are ever deleted.
	DaemonSets []string `json:"keepers,omitempty"`
	// For is the coming release whose images were checked. The fields below are about that check.
	For Release `json:"for,omitzero"`
	// Missing lists the images that at least one node does not have.
	Missing []string `json:"lacking,omitempty"`
	// Deferred says that a missing image waits for the download window.
	Deferred bool `json:"deferred,omitempty"`
	// Blocked says that a missing image cannot be pulled until a person acts.
	Blocked bool `json:"blocked,omitempty"`
	// Problems are the warnings about prefetching.
	Problems []Problem `json:"problems,omitempty"`
}

// IsZero reports whether nothing is recorded.
func (i Images) IsZero() bool {
	return i.For == Release{} && len(i.DaemonSets) == 0 && len(i.Problems) == 0
}

// Poll is the result of the last poll of a bundle's source, or of a Feed.
type Poll struct {
	// LastContact is when the source last answered.
	LastContact time.Time `json:"lastContact,omitzero"`
	// Refused is the digest that the source offers, if the site must not accept it.
	Refused string `json:"refused,omitempty"`
	// Deferred is the digest that the source offers, if the site cannot accept it yet. A bundle waits for the
	// download window. A channel waits for the disk, or for an upgrade of tender.
	Deferred string `json:"deferred,omitempty"`
	// Fetching lists the blobs of a revision whose download is not complete. Sweep keeps them.
	Fetching []string `json:"fetching,omitempty"`
	// Problems says why the poll failed, or why the offer was refused.
	Problems []Problem `json:"problems,omitempty"`
	// Distrusted has a problem for each stored revision that the currently trusted keys have not signed.
	Distrusted []Problem `json:"distrusted,omitempty"`
}

// Check is the result of the last check of a bundle's objects in the cluster.
type Check struct {
	// At is the time of the check.
	At time.Time `json:"at,omitzero"`
	// Objects is the number of the bundle's objects.
	Objects int `json:"objects,omitempty"`
	// Health is the bundle's overall health, as an apply.Health.
	Health string `json:"health,omitempty"`
	// Unhealthy has a problem for each object that keeps the bundle from being healthy, also one that is only
	// Progressing. The code gives the cause, and not the health: NodeUnavailable can go with Progressing or Degraded.
	Unhealthy []Problem `json:"unhealthy,omitempty"`
	// Warnings are problems that do not fail a sync, such as deletes that were held back or have not finished.
	Warnings []Problem `json:"warnings,omitempty"`
	// Drift lists the drift that remains, because it is only reported or because it keeps coming back.
	Drift []Problem `json:"drift,omitempty"`
	// Unrepaired says why the Good release could not be applied again.
	Unrepaired []Problem `json:"unrepaired,omitempty"`
	// Outage says why tender could not work at all, such as an unreachable cluster.
	Outage []Problem `json:"outage,omitempty"`
}
