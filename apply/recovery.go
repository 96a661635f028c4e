package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/installhook"
	"github.com/tender-edge/tender/internal/base/problem"
)

// InventoryCheck says what a Sync does about an inventory that may be older than the cluster.
// A repair by an outdated inventory would undo a later release.
type InventoryCheck struct {
	// IsCopy says that the inventory is known to come from a copy, such as a backup. A later release may then be
	// the reason why an object is missing or has changed.
	IsCopy bool
	// StopOnProof has a Sync write nothing if the cluster shows a later release of the owner.
	StopOnProof bool
	// StopOnSign has a Sync write nothing if IsCopy is set, and an object differs in a way that no other field
	// manager accounts for.
	StopOnSign bool
}

// ErrPresent is the error of a Sync with OnlyIfAbsent that has found an object.
var ErrPresent = errors.New("some of the bundle's objects are already in the cluster")

// errAlreadyInstalled has an Install start again as an Update.
var errAlreadyInstalled = errors.New("the owner has installed objects before")

// lostRunID is the Run of a hook's entry when the entry that named the real run was lost.
const lostRunID = "lost"

// recovery handles an inventory that does not match the cluster, because one of the two was lost or restored.
type recovery struct {
	call     *call
	set      *workset
	recorder *recorder
	reader   *reader
	drift    *driftChecker
}

// detectRestore finds out whether the cluster was restored from a backup, which may have brought back pruned objects.
func (r *recovery) detectRestore() {
	isOlderThanEntry := func(it *item) bool {
		if it.live == nil || it.live.UID != it.entry.UID {
			return false
		}
		// An object that shows no drift may come from the watch cache, which can lag.
		return kube.IsLater(it.entry.ResourceVersion, it.live.ResourceVersion) && !r.call.matchesEntry(it, it.live)
	}
	if slices.ContainsFunc(r.set.wanted, isOlderThanEntry) {
		r.set.isRestored = true
		r.set.isIncomplete = true
	}
}

// releaseClue is what an object shows of a release that is later than the inventory.
type releaseClue int

const (
	noClue releaseClue = iota
	// signOfLaterRelease is a difference that a later release may have caused.
	signOfLaterRelease
	// proofOfLaterRelease is an apply of other content under tender's field manager.
	proofOfLaterRelease
)

// checkInventoryAge looks for clues of a later release, and for the objects that only such a release had.
func (r *recovery) checkInventoryAge(ctx context.Context) error {
	check := r.call.InventoryCheck
	proof, sign, err := r.findClues(ctx)
	if err != nil {
		return err
	}

	wasComplete := !r.set.isIncomplete
	recorded := slices.Clone(r.set.stale)
	if check.IsCopy || r.call.OnlyIfAbsent || (proof != nil && r.call.Mode.isNewRevision()) {
		r.set.isIncomplete = true
	}
	if err := r.findLeftovers(ctx); err != nil {
		return err
	}
	// An object with no entry proves a later release only if the inventory has lost no entries.
	if proof == nil && check.IsCopy && wasComplete && len(r.set.stale) > len(recorded) {
		isLeftover := func(it *item) bool { return !slices.Contains(recorded, it) }
		proof = r.set.stale[slices.IndexFunc(r.set.stale, isLeftover)]
	}

	r.set.isOvertaken = proof != nil
	switch {
	case proof != nil && check.StopOnProof:
		return outdatedStateError(proof, "a newer revision has applied this object")
	case sign != nil && check.StopOnSign:
		return outdatedStateError(sign, "a newer revision may have changed or deleted this object")
	default:
		return nil
	}
}

// findClues returns an item that proves a later release, and an item that is a sign of one. Either may be nil.
func (r *recovery) findClues(ctx context.Context) (proof, sign *item, _ error) {
	for _, it := range r.set.wanted {
		found, err := r.clueOn(ctx, it)
		switch {
		case err != nil:
			return nil, nil, err
		case found == proofOfLaterRelease:
			return it, sign, nil
		case found == signOfLaterRelease:
			sign = it
		}
	}
	return nil, sign, nil
}

func (r *recovery) clueOn(ctx context.Context, it *item) (releaseClue, error) {
	check := r.call.InventoryCheck
	if it.entry.Content == "" || it.skipReason != "" {
		return noClue, nil
	}
	if hasError(it) || it.live == nil || !r.call.owns(it) {
		if check.IsCopy && (hasError(it) || needsWrite(it)) {
			return signOfLaterRelease, nil
		}
		return noClue, nil
	}
	wasReapplied := it.entry.wasReapplied(it.live)
	if it.entry.Content != it.object.Content {
		if wasReapplied {
			return proofOfLaterRelease, nil
		}
		return noClue, nil
	}
	isWorthDryRun := check.IsCopy || (wasReapplied && (check.StopOnProof || r.call.Mode.isNewRevision()))
	if !isWorthDryRun || !needsWrite(it) {
		return noClue, nil
	}
	return r.clueFromDryRun(ctx, it)
}

// clueFromDryRun tells a later release from a repair whose checkpoint never reached the disk. Both are applies
// that the inventory does not record, but the repair sent the same content.
func (r *recovery) clueFromDryRun(ctx context.Context, it *item) (releaseClue, error) {
	isNoOp, err := r.drift.isRepairNoOp(ctx, it)
	switch {
	case isNoOp || err != nil:
		return noClue, err
	case it.entry.wasReapplied(it.live):
		return proofOfLaterRelease, nil
	case it.driftManager == "":
		return signOfLaterRelease, nil
	default:
		return noClue, nil
	}
}

func outdatedStateError(it *item, reason string) error {
	p := problem.New(problem.StateOutdated, "the state folder may be older than the cluster: "+reason)
	return newError(Invalid, p.About(it.entry.ID()))
}

// checkAbsent returns ErrPresent if the request has OnlyIfAbsent, and one of the owner's objects exists.
func (r *recovery) checkAbsent(context.Context) error {
	if !r.call.OnlyIfAbsent {
		return nil
	}
	// A Namespace runs nothing, and may have been created early for prefetching or for a pull secret.
	exists := func(it *item) bool { return it.live != nil && !isNamespace(it) }
	if len(r.set.stale)+len(r.set.oldHooks) > 0 || slices.ContainsFunc(r.set.wantedAndHooks(), exists) {
		return ErrPresent
	}
	return nil
}

// checkFirstInstall keeps install hooks from running again after the inventory was lost: they may generate a new
// password, or empty a database. Hooks and data do not prove an earlier install, since both outlive an uninstall.
// But an install hook that has not succeeded proves that the earlier install never finished.
func (r *recovery) checkFirstInstall(ctx context.Context) error {
	found := filter(slices.Concat(r.set.wanted, r.set.stale), func(it *item) bool {
		return it.entry.Found && !it.entry.New && !plan.IsPrecious(it.ref().ID)
	})
	if r.call.Mode != Install || len(found) == 0 {
		return nil
	}
	if err := r.reader.readLive(ctx, filter(r.set.oldHooks, isTask)); err != nil {
		return err
	}
	tasks := filter(r.set.all(), isTask)
	if err := r.recorder.fail(Transient, filter(tasks, hasRetryableError)); err != nil {
		return err
	}
	unfinished := filter(tasks, func(it *item) bool { return showsUnfinishedInstall(it.live) && r.call.owns(it) })
	if len(unfinished) == 0 {
		return errAlreadyInstalled
	}

	// The hook is about to be replaced, so from here on the inventory must show that no release was in place.
	for _, it := range found {
		it.entry.New = true
	}
	// A hook that is on record as running is waited for, and not killed.
	for _, it := range filter(unfinished, isRunning) {
		if it.entry.Run == "" && !slices.Contains(r.set.wanted, it) {
			it.entry.Hook = true
			it.entry.Run = lostRunID
			it.entry.UID = it.live.UID
			it.entry.Owner = r.call.owner.String()
			it.isForgotten = false
		}
	}
	return nil
}

func hasSucceeded(task *kube.Live) bool {
	return task.Health.Ended && task.Health.State == health.Healthy
}

func showsUnfinishedInstall(live *kube.Live) bool {
	return live != nil && plan.IsTask(live.ID) && !hasSucceeded(live) && installhook.IsEvidence(live.Annotations)
}
