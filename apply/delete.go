package apply

import (
	"context"
)

// DeleteOptions is a person's consent to deletes that a sync would hold back.
type DeleteOptions struct {
	// All deletes the whole inventory, hooks too. Otherwise only the stale objects are deleted.
	All bool
	// Data includes Namespaces, CRDs, volumes and claims.
	Data bool
	// OverrideBundles includes the objects for which Peers answers MaybeNeeded or NeededByFailed.
	OverrideBundles bool
	// Only, unless nil, limits the deletes to these objects, such as those that a dry run has shown.
	Only []ID
}

// Delete deletes objects of req.Inventory, whatever Prune and MaxPrune say. The other guards still hold. It needs no
// manifests. Until a sync has succeeded, the stale objects are the ones that run, so only All makes sense then.
func (e *Engine) Delete(ctx context.Context, req Request, options DeleteOptions) (Result, error) {
	c, err := newCall(e.conn, req)
	if err != nil {
		return Result{}, err
	}
	p := newPhases(c, worksetOf(c))
	p.pruner.requested = &options
	if options.All && req.Incomplete {
		if err := inSequence(ctx, p.reader.discover, p.recovery.findLeftovers); err != nil {
			return Result{}, err
		}
	}
	if options.All {
		p.set.markAllStale()
	}
	err = inSequence(ctx, p.pruner.prune)
	err = p.recorder.checkpointAfter(Finished, err)
	return p.recorder.result(), err
}
