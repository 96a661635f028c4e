package state

import (
	"log/slog"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// logChanges logs each problem once, when it enters the state.
func logChanges(log *slog.Logger, before, after store.State) {
	fault.LogNew(log, "cannot get a new revision", before.Poll.Problems, after.Poll.Problems)
	fault.LogNew(log, "a stored revision is no longer trusted", before.Poll.Distrusted, after.Poll.Distrusted)
	fault.LogNew(log, "problem with prefetching images", before.Images.Problems, after.Images.Problems)
	fault.LogNew(log, "cannot sync or check the bundle", before.Check.Outage, after.Check.Outage)
	fault.LogNew(log, "the sync did not finish", before.Attempt.Problems, after.Attempt.Problems)
	fault.LogNew(log, "cannot repair drift", before.Check.Unrepaired, after.Check.Unrepaired)
	fault.LogNew(log, "the bundle has a warning", before.Check.Warnings, after.Check.Warnings)
	fault.LogNew(log, "found drift", before.Check.Drift, after.Check.Drift)
	fault.LogNew(log, "the bundle has a warning", before.AppHoldWarnings, after.AppHoldWarnings)
	logRejection(log, before, after)
	if hold := after.AppHold; hold.IsHeld() && !before.AppHold.IsHeld() {
		log.Info("waiting for the app", "lease", hold.Lease, "holder", hold.Holder)
	}

	isDegraded := func(s store.State) bool { return s.Check.Health == string(apply.Degraded) }
	if isDegraded(after) && !isDegraded(before) && len(after.Check.Unhealthy) > 0 {
		log.Warn("the bundle is degraded", "error", fault.Text(after.Check.Unhealthy[0]))
	}
}

func logRejection(log *slog.Logger, before, after store.State) {
	rejected := after.Rejected
	wasAttempt := policy.HasAttempt(before) && before.Attempt.Release == rejected.Release
	switch {
	case rejected.Reason == store.ByHand && before.Rejected.Reason != store.ByHand:
		// The person who asked knows.
	case wasAttempt && after.Attempt.Release != rejected.Release:
		fault.LogNew(log, "rolling back", nil, rejected.Problems)
	case before.Rejected.Release == rejected.Release:
		fault.LogNew(log, "the revision was not applied", before.Rejected.Problems, rejected.Problems)
	default:
		fault.LogNew(log, "the revision was not applied", nil, rejected.Problems)
	}
}
