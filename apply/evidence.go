package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/internal/base/evidence"
)

const (
	// evidenceTimeout is the longest that evidence delays a rollback.
	evidenceTimeout = 10 * time.Second
	// earlyEvidenceTimeout and maxEarlyReads bound the reading of Jobs that have not failed yet.
	earlyEvidenceTimeout = 2 * time.Second
	maxEarlyReads        = 10
)

// Evidence is what the failing containers of a sync have printed, and the warning events about them.
// Unlike everything else in a Result, it may hold the value of a Secret.
type Evidence = evidence.Evidence

// evidenceKeeper decides when a sync gathers evidence, and keeps it.
type evidenceKeeper struct {
	call      *call
	diagnoser *diagnoser
	// found is nil until a wait has failed.
	found *Evidence
	// early has the last crash of each Job that restarts its containers in place.
	early      map[*item]earlyEvidence
	earlyReads int
}

type earlyEvidence struct {
	podUID     string
	restarts   int64
	containers []evidence.Container
}

// onFailure gathers the evidence about the items that have made a wait fail. Only a sync's first failure counts,
// since a later one is that of a SyncFail hook.
func (k *evidenceKeeper) onFailure(ctx context.Context, items []*item) {
	if !k.call.GatherEvidence || k.found != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	g := newGatherer(k.call, k.diagnoser)
	g.addItems(ctx, items)
	g.readTexts(ctx)
	for _, it := range items {
		hasOwn := slices.ContainsFunc(g.found.Containers, func(c evidence.Container) bool {
			return c.Object == it.entry.ID().String() && len(c.Log) > 0
		})
		if !hasOwn {
			g.found.Containers = append(g.found.Containers, k.early[it].containers...)
		}
	}
	k.found = g.result()
}

// addHint points to the evidence from the problem of a crash or a failed Job, whose pod may soon be gone.
func (k *evidenceKeeper) addHint(it *item, p *Problem) {
	cause := it.verdict().Cause
	hasEnded := cause == health.CrashLoop || (cause == health.Terminal && isTask(it) && it.live != nil)
	if k.call.GatherEvidence && k.found == nil && hasEnded {
		hint := "to see the last log lines, find the failed run with `tender history " + k.call.Owner.Bundle + "`"
		p.Hint = strings.TrimSuffix(hint+"; "+p.Hint, "; ")
	}
}

// onCheck reads the log of a Job's pod after each crash. With restartPolicy OnFailure, the Job's controller deletes
// that pod before it marks the Job as failed.
func (k *evidenceKeeper) onCheck(ctx context.Context, items []*item) {
	if !k.call.GatherEvidence || k.found != nil {
		return
	}
	for _, it := range filter(items, isCrashingJob) {
		pod := it.diagnosis.pod
		last := k.early[it]
		if k.earlyReads == maxEarlyReads || (last.podUID == pod.UID && last.restarts == pod.Health.Restarts) {
			continue
		}
		k.earlyReads++
		last.podUID = pod.UID
		last.restarts = pod.Health.Restarts
		if found := k.readEarly(ctx, it); found.HasOutput() {
			last.containers = found.Containers
		}
		k.early[it] = last
	}
}

func (k *evidenceKeeper) readEarly(ctx context.Context, it *item) *Evidence {
	ctx, cancel := context.WithTimeout(ctx, earlyEvidenceTimeout)
	defer cancel()
	g := newGatherer(k.call, k.diagnoser)
	g.addContainers(ctx, it, it.diagnosis.pod)
	g.readTexts(ctx)
	return g.result()
}

func isCrashingJob(it *item) bool {
	if it.live == nil || it.diagnosis == nil || it.diagnosis.pod == nil {
		return false
	}
	isJob := it.entry.Kind == "Job" || it.live.Health.Job != ""
	return isJob && it.diagnosis.pod.Health.Cause == health.CrashLoop
}
