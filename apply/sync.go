package apply

import (
	"context"
	"errors"
)

// Sync makes the cluster hold req.Manifests. The Result tells what happened, also when there is an error.
// The error is an *Error, the context's error, or the error of req.Save.
//
// Cancelling ctx stops a sync at any point, and the same request, with the saved inventory, resumes it.
func (e *Engine) Sync(ctx context.Context, req Request) (Result, error) {
	p, err := runSync(ctx, e.conn, req)
	if p == nil {
		return Result{}, err
	}
	result := p.recorder.result()
	result.Evidence = p.evidence.found
	return result, err
}

// runSync returns nil phases only for a request that is not valid.
func runSync(ctx context.Context, conn *connection, req Request) (*phases, error) {
	c, err := newCall(conn, req)
	if err != nil {
		return nil, err
	}
	p := newPhases(c, &workset{isIncomplete: c.Incomplete})
	err = p.sync(ctx)
	if errors.Is(err, errAlreadyInstalled) {
		req.Mode = Update
		return runSync(ctx, conn, req)
	}
	return p, err
}

// phases connects the parts of a call that writes. Only the Engine's methods use it: no part points back at it.
type phases struct {
	call      *call
	set       *workset
	recorder  *recorder
	reader    *reader
	loader    *loader
	drift     *driftChecker
	planner   *planner
	recovery  *recovery
	pruner    *pruner
	preflight *preflight
	applier   *applier
	hooks     *hookRunner
	monitor   *monitor
	evidence  *evidenceKeeper
	rollout   *rollout
}

// newPhases builds each part from those before it, so this is also the order of their dependencies.
func newPhases(c *call, set *workset) *phases {
	recorder := &recorder{call: c, set: set}
	reader := &reader{call: c}
	diagnoser := &diagnoser{call: c}
	drift := &driftChecker{call: c}
	loader := &loader{call: c, set: set, reader: reader}
	planner := &planner{call: c, set: set, recorder: recorder, reader: reader, drift: drift}
	recovery := &recovery{call: c, set: set, recorder: recorder, reader: reader, drift: drift}
	pruner := &pruner{call: c, set: set, recorder: recorder, reader: reader}
	evictor := &evictor{call: c, set: set, recorder: recorder, pruner: pruner}
	remedies := &remedyFinder{call: c, reader: reader, evictor: evictor}
	preflight := &preflight{call: c, set: set, recorder: recorder, remedies: remedies}
	applier := &applier{call: c, set: set, recorder: recorder, evictor: evictor, remedies: remedies}
	hooks := &hookRunner{call: c, set: set, recorder: recorder, reader: reader, diagnoser: diagnoser}
	monitor := newMonitor(c, reader)
	keeper := &evidenceKeeper{call: c, diagnoser: diagnoser, early: map[*item]earlyEvidence{}}
	waiter := &waiter{call: c, set: set, recorder: recorder, diagnoser: diagnoser, monitor: monitor, evidence: keeper}
	rollout := &rollout{
		call: c, set: set, recorder: recorder, diagnoser: diagnoser, loader: loader,
		planner: planner, evictor: evictor, applier: applier, hooks: hooks, waiter: waiter,
	}
	return &phases{
		call: c, set: set, recorder: recorder, reader: reader, loader: loader, drift: drift, planner: planner,
		recovery: recovery, pruner: pruner, preflight: preflight, applier: applier, hooks: hooks, monitor: monitor,
		evidence: keeper, rollout: rollout,
	}
}

// sync runs the phases. Their order keeps a failure from becoming a loss: the first three write nothing, and pruning
// comes only after everything is applied and healthy.
func (p *phases) sync(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer p.monitor.close()
	defer cancel()
	return inSequence(ctx, p.loader.load, p.computeActions, p.preflight.run, p.rollout.run, p.finish)
}

// computeActions finds what each object needs, and refuses what must not be written.
func (p *phases) computeActions(ctx context.Context) error {
	err := inSequence(ctx,
		p.watchJobs,
		p.planner.planWanted,
		p.hooks.checkNames,
		p.confirmDrift,
		p.recovery.checkInventoryAge,
		p.recovery.checkAbsent,
		p.recovery.checkFirstInstall,
		p.recovery.findMovedHooks,
		p.planner.planTwins,
		p.pruner.checkLocalDrops,
		p.planner.checkNamespaces,
	)
	if err != nil || !p.call.Mode.isNewRevision() {
		return err
	}
	return p.recorder.fail(Invalid, p.set.wantedAndHooks())
}

// watchJobs starts before the first read, because a Job may end and delete itself before a wait would watch it.
func (p *phases) watchJobs(ctx context.Context) error {
	if !p.set.mayWait(p.call) {
		return nil
	}
	isJob := func(it *item) bool { return it.entry.Kind == "Job" }
	return p.monitor.watch(ctx, filter(p.set.wantedAndHooks(), isJob))
}

// confirmDrift corrects the planned actions where a difference from the inventory may not be drift.
func (p *phases) confirmDrift(ctx context.Context) error {
	if err := p.planner.findAutoscalers(ctx); err != nil {
		return err
	}
	p.recovery.detectRestore()
	return p.drift.confirm(ctx, p.set.wanted)
}

// finish records that the sync has succeeded, and only then prunes.
func (p *phases) finish(ctx context.Context) error {
	p.set.markSucceeded(p.call)
	if err := p.recorder.checkpoint(Succeeded); err != nil {
		return err
	}
	err := p.cleanUp(ctx)
	return p.recorder.checkpointAfter(Finished, err)
}

func (p *phases) cleanUp(ctx context.Context) error {
	if err := p.pruner.prune(ctx); err != nil {
		return err
	}
	for _, it := range p.set.stale {
		it.entry.New = false
	}
	if err := p.hooks.forgetDeleted(ctx); err != nil {
		return err
	}
	return p.recovery.updateMarks(ctx)
}
