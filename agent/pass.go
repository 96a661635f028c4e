package agent

import (
	"context"
	"errors"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// pass is one roll or repair of a release.
type pass struct {
	*worker
	release  store.Release
	mode     apply.Mode
	started  time.Time
	revision store.Revision
	skipped  []string
	phase    status.Phase
}

// pass renders and syncs a release, and records how that went. It returns an
// error only for what was not the release's doing.
func (w *worker) pass(ctx context.Context, engine engine, next action) error {
	p := &pass{worker: w, release: next.release, mode: apply.Update, started: time.Now(), phase: status.Applying}
	switch {
	case next.verb == repair:
		p.mode = apply.Repair
	case w.current().Good.Release.Digest == "":
		p.mode = apply.Install
	}
	var result apply.Result
	// A release that panics is backed off by itself, while the good one is still repaired.
	err := contain(w.log, func() error {
		request, err := p.request()
		if err == nil {
			result, err = engine.Sync(ctx, request)
		}
		return err
	})
	outcome := outcomeOf(ctx, err)
	p.remember(outcome, result, err)
	if ctx.Err() != nil || problem.Is(err, problem.ClusterUnreachable) {
		return err
	}
	p.conclude(outcome, result, err)
	return nil
}

func (p *pass) request() (apply.Request, error) {
	artifact, err := p.load()
	if err != nil {
		return apply.Request{}, err
	}
	files, err := artifact.Files()
	if err != nil {
		return apply.Request{}, err
	}
	rendered, err := render.Render(files, p.release.Path)
	if p.skipped = rendered.Skipped; err != nil {
		return apply.Request{}, err
	}
	inventory, err := p.inventory()
	s := p.settings
	limit := s.MaxPrune
	if artifact.Metadata().AllowMassPrune {
		limit = apply.Limit{Max: 100, Percent: true}
	}
	return apply.Request{
		Owner: p.owner, Mode: p.mode, Manifests: rendered.Manifests, Inventory: inventory, Save: p.save, OnEvent: p.onEvent,
		Namespace: p.release.Namespace, CreateNamespace: s.CreateNamespace, Policy: s.InventoryPolicy, Wait: s.Wait, Timeout: s.Timeout,
		Prune: s.Prune, PruneTimeout: s.PruneTimeout, PrunePropagation: s.PrunePropagation, MaxPrune: &limit,
	}, err
}

// load verifies a stored revision under today's keys before it may start. What
// already runs was verified then, and is repaired even if its key is withdrawn.
func (p *pass) load() (artifact *source.Artifact, err error) {
	if p.revision, err = p.worker.revision(p.release.Digest); err != nil {
		return nil, err
	}
	policy := source.Policy{InsecureSkipVerify: true}
	if p.mode != apply.Repair {
		if policy, err = p.settings.Policy(); err != nil {
			return nil, err
		}
	}
	return source.Load(p.store.Blobs(), p.release.Digest, p.revision.Signatures, policy)
}

func (w *worker) inventory() (inventory []apply.Entry, err error) {
	err = w.view(func(tx *store.Tx) error {
		stored, err := tx.Inventory()
		for _, entry := range stored {
			inventory = append(inventory, apply.Entry(entry))
		}
		return err
	})
	return inventory, err
}

// save commits the inventory together with the step of the release that it belongs to.
func (p *pass) save(checkpoint apply.Checkpoint) error {
	entries := make([]store.Entry, len(checkpoint.Inventory))
	objects := 0
	for i, entry := range checkpoint.Inventory {
		if entries[i] = store.Entry(entry); !entry.Stale {
			objects++
		}
	}
	p.enter(checkpoint.Step, objects)
	return p.commit(func(tx *store.Tx, state *store.State) error {
		state.Check.Objects, state.Check.Outage = objects, nil
		if p.mode != apply.Repair {
			p.advance(state, checkpoint.Step)
		}
		return tx.SetInventory(entries)
	})
}

func (p *pass) advance(state *store.State, step apply.Step) {
	switch {
	case step == apply.Begun && state.Attempt.Release != p.release:
		state.Attempt, state.Rejected = store.Verdict{Release: p.release}, store.Verdict{}
		state.Check = store.Check{At: now(), Objects: state.Check.Objects, Health: string(apply.Progressing)}
	case step == apply.Succeeded:
		state.Good, state.Attempt = store.Running{Release: p.release, AppliedAt: now()}, store.Verdict{}
	}
}

func (p *pass) enter(step apply.Step, objects int) {
	switch step {
	case apply.Written:
		p.phase = status.Checking
	case apply.Succeeded:
		p.phase = status.Pruning
	default:
		return
	}
	p.progress.Store(&status.Progress{Phase: p.phase, Done: int64(objects), Total: int64(objects)})
}

func (p *pass) onEvent(event apply.Event) {
	p.progress.Store(&status.Progress{Phase: p.phase, Done: int64(event.Done), Total: int64(event.Total)})
	if event.Action != apply.Unchanged {
		p.log.Debug(string(event.Action), "object", event.Object.String())
	}
}

// Outcomes of a run, as history shows them.
const (
	succeeded   = "Succeeded"
	refused     = "Refused"
	failed      = "Failed"
	interrupted = "Interrupted"
)

func outcomeOf(ctx context.Context, err error) string {
	if err == nil {
		return succeeded
	}
	if e, ok := errors.AsType[*apply.Error](err); ok {
		return map[apply.Class]string{apply.Transient: interrupted, apply.Invalid: refused, apply.Failed: failed}[e.Class]
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok && ctx.Err() == nil && p.Code != problem.InternalError {
		return refused // by verifying, unpacking or rendering
	}
	return interrupted
}

// conclude puts a pass's outcome in the state, and sets the timers.
func (p *pass) conclude(outcome string, result apply.Result, err error) {
	p.schedule(result, err)
	p.note(func(state *store.State) {
		if result.Health != "" {
			p.setHealth(&state.Check, result.Health, result.Unhealthy)
		}
		switch {
		case err == nil:
			state.Check.Unrepaired = nil
			update(p.log, &state.Check.Warnings, "not pruned", result.Warnings)
		case p.release == state.Good.Release && state.Attempt.Release.Digest == "":
			update(p.log, &state.Check.Unrepaired, "cannot repair", problemsOf(err))
		case p.release == state.Attempt.Release:
			state.Attempt.Failed = outcome != interrupted
			update(p.log, &state.Attempt.Problems, "the revision is not in place", problemsOf(err))
		default:
			if state.Rejected.Release != p.release {
				state.Rejected = store.Verdict{Release: p.release}
			}
			state.Rejected.Failed = outcome != interrupted
			update(p.log, &state.Rejected.Problems, "the revision was not started", problemsOf(err))
		}
	})
}

func (p *pass) schedule(result apply.Result, err error) {
	unpruned := false
	for _, warning := range result.Warnings {
		unpruned = unpruned || warning.Code == problem.PruneFailed
	}
	switch {
	case err != nil && p.mode != apply.Repair:
		retry := p.retries[p.release]
		retry.backOff(firstRetry, longestRetry)
		p.retries[p.release] = retry
	case err != nil || unpruned:
		p.repair.backOff(firstRetry, min(p.settings.ResyncInterval, longestRetry))
	default:
		p.repair.after(p.settings.ResyncInterval)
		// A pass that began before `tender sync` may have missed what prompted it.
		p.repair.set = p.started
	}
}
