package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/store"
)

var runKinds = map[apply.Mode]string{apply.Install: "install", apply.Update: "update", apply.Repair: "repair"}

var writes = []apply.Action{apply.Created, apply.Updated, apply.Adopted, apply.Repaired, apply.Deleted, apply.Released}

const maxSkipped = 100

// remember adds the pass to the history, unless it would tell nothing new.
func (p *pass) remember(outcome string, result apply.Result, err error) {
	run := store.Run{
		Kind: runKinds[p.mode], Digest: p.release.Digest, Version: p.revision.Version, Outcome: outcome,
		StartedAt: p.started.UTC().Truncate(time.Second), FinishedAt: now(), Counts: map[string]int{},
		Skipped: p.skipped[:min(len(p.skipped), maxSkipped)],
	}
	if !errors.Is(err, context.Canceled) {
		run.Problems = renew(nil, slices.Concat(problemsOf(err), result.Warnings))
	}
	results := make([]store.Result, len(result.Objects))
	wrote := false
	for i, o := range result.Objects {
		results[i] = store.Result{Object: o.Object.String(), Action: string(o.Action), Message: o.Message, Warnings: o.Warnings}
		run.Counts[string(o.Action)]++
		wrote = wrote || slices.Contains(writes, o.Action)
	}
	quiet := outcome == interrupted || (outcome == succeeded && p.mode == apply.Repair)
	if quiet && !wrote {
		return
	}
	stored := p.store.Update(p.settings.Name, func(tx *store.Tx) error {
		past, err := tx.Runs()
		if err != nil || (!wrote && repeats(run, past)) {
			return err
		}
		_, err = tx.AddRun(run, results)
		return err
	})
	if stored != nil {
		p.log.Error("cannot record the run", "error", stored)
	}
	if outcome == succeeded {
		p.logSuccess(run)
	}
}

// repeats reports whether a failure is the last run of its kind over again.
func repeats(run store.Run, past []store.Run) bool {
	i := slices.IndexFunc(past, func(r store.Run) bool { return r.Kind == run.Kind })
	return i >= 0 && run.Outcome != succeeded && past[i].Digest == run.Digest && past[i].Outcome == run.Outcome &&
		slices.Equal(identities(past[i].Problems), identities(run.Problems))
}

func (p *pass) logSuccess(run store.Run) {
	log := p.log.With("digest", run.Digest, "version", run.Version, "took", time.Since(p.started).Round(time.Millisecond).String())
	for _, action := range slices.Sorted(maps.Keys(run.Counts)) {
		log = log.With(action, run.Counts[action])
	}
	if p.mode == apply.Repair {
		log.Info("repaired")
		return
	}
	if len(run.Skipped) > 0 {
		log = log.With("skippedFiles", run.Skipped)
	}
	log.Info("applied")
}
