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
	// Before and After are JSON, without status and the server's own metadata. One
	// is nil for a create or a delete, and both for what only has an Outcome. A
	// Secret's values are masked, in a way that shows which of them differ.
	Before, After []byte
}

// Diff returns what Sync would change, from a server dry run.
func (e *Engine) Diff(ctx context.Context, req Request) ([]Change, error) {
	req.DryRun = ServerDryRun
	r, err := e.sync(ctx, req)
	if err != nil {
		return nil, err
	}
	items := filter(r.all(), func(it *item) bool { return !slices.Contains([]Action{"", Unchanged, Skipped}, it.outcome.Action) })
	changes := make([]Change, len(items))
	places := map[*item]int{}
	for i, it := range items {
		changes[i].Outcome, places[it] = it.outcome, i
	}
	err = inParallel(ctx, items, func(ctx context.Context, it *item) error { return r.compare(ctx, it, &changes[places[it]]) })
	return changes, err
}

func (r *run) compare(ctx context.Context, it *item, change *Change) (err error) {
	writes := it.object != nil && it.object.Hook == nil
	if !writes && change.Action != Deleted {
		return nil
	}
	if it.live != nil {
		if change.Before, err = r.client.Read(ctx, it.ref()); err != nil {
			return unreachable(ctx, err)
		}
	}
	if writes {
		// Where the server cannot tell yet, the manifest speaks for itself.
		change.After = it.payload().Body
		if addressed(it) {
			payload := r.tailorTo(it, change.Before, false).Payload
			switch preview, err := r.client.Preview(ctx, payload); kube.Classify(err) {
			case kube.None:
				change.After = preview
			case kube.Down:
				return unreachable(ctx, err)
			}
		}
	}
	if writes && it.intent == Adopted && it.mayTakeOver(plan.FormerManagers) {
		change.After = r.withoutFormer(ctx, it, change.After)
	}
	if writes && it.live != nil && it.intent != Adopted && r.Drift == RepairDrift && r.hasAdded(it, it.live) {
		// No dry run shows what goes once it has been taken over.
		change.After = r.hand(it).Strip(change.After, r.client.Describe(it.ref(), change.After))
	}
	change.Before, change.After = plan.ForDiff(it.ref().ID, change.Before, change.After, writes && !it.sendsReplicas(), r.Secrets)
	return nil
}

// withoutFormer takes from a preview the fields that go with their former manager.
// The server then puts back those of them that are only defaults.
func (r *run) withoutFormer(ctx context.Context, it *item, preview []byte) []byte {
	stripped := plan.Without(preview, kube.OwnedOnlyBy(preview, plan.FormerManagers))
	if defaulted, err := r.client.PreviewUpdate(ctx, it.ref(), stripped); err == nil {
		return defaulted
	}
	return stripped
}
