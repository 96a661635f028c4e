package apply

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// Change is what a sync would do to one object.
type Change struct {
	Outcome
	// Before and After are JSON, without the status and the server's own metadata. Before is nil for a create, and
	// After for a delete. Both are nil for a change that has only an Outcome, such as a hook. A Secret's values are
	// masked, in a way that shows which of them differ.
	Before, After []byte
}

// Diff returns what Sync would change, from a server dry run.
func (e *Engine) Diff(ctx context.Context, req Request) ([]Change, error) {
	req.DryRun = ServerDryRun
	p, err := runSync(ctx, e.conn, req)
	if err != nil {
		return nil, err
	}
	items := filter(p.set.all(), func(it *item) bool {
		return !slices.Contains([]Action{"", Unchanged, Skipped}, it.outcome.Action)
	})
	changes := make([]Change, len(items))
	changeOf := map[*item]*Change{}
	for i, it := range items {
		changes[i].Outcome = it.outcome
		changeOf[it] = &changes[i]
	}
	err = inParallel(ctx, items, func(ctx context.Context, it *item) error {
		return fillChange(ctx, p.call, it, changeOf[it])
	})
	return changes, err
}

// fillChange sets Before and After. It sets neither after an error, since only the finished pair is masked.
func fillChange(ctx context.Context, c *call, it *item, change *Change) (err error) {
	isWrite := it.object != nil && it.object.Hook == nil
	if !isWrite && change.Action != Deleted {
		return nil
	}
	var before, after []byte
	if it.live != nil {
		before, err = c.client.Read(ctx, it.ref())
		if err != nil {
			return unreachable(ctx, err)
		}
	}
	if isWrite {
		after, err = previewWrite(ctx, c, it, before)
		if err != nil {
			return err
		}
	}
	ignoresReplicas := isWrite && !it.sendsReplicas()
	change.Before, change.After = plan.ForDiff(it.ref().ID, before, after, ignoresReplicas, c.Secrets)
	return nil
}

// previewWrite returns the object as the item's write would leave it.
func previewWrite(ctx context.Context, c *call, it *item, before []byte) ([]byte, error) {
	// Where the server cannot preview the write yet, the manifest is the best answer.
	after := it.payload().Body
	if isResolved(it) {
		preview, err := c.client.Preview(ctx, c.fitPayloadTo(it, before, false).Payload)
		if err := stopIfDown(ctx, err); err != nil {
			return nil, err
		}
		if err == nil {
			after = preview
		}
	}
	// No dry run shows the fields that an apply removes once tender has taken them over.
	switch {
	case it.planned == Adopted && it.mayTakeOverFrom(plan.FormerManagers):
		return withoutFormerManagers(ctx, c, it, after), nil
	case it.planned != Adopted && it.live != nil && c.Drift == RepairDrift && c.hasManualEdits(it, it.live):
		return c.manualEdits(it).Strip(after, c.client.Describe(it.ref(), after)), nil
	default:
		return after, nil
	}
}

// withoutFormerManagers removes from a preview the fields that only a former manager owns.
// The server then puts back those of them that have defaults.
func withoutFormerManagers(ctx context.Context, c *call, it *item, preview []byte) []byte {
	stripped := plan.Without(preview, kube.OwnedOnlyBy(preview, plan.FormerManagers))
	if defaulted, err := c.client.PreviewUpdate(ctx, it.ref(), stripped); err == nil {
		return defaulted
	}
	return stripped
}
