package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/problem"
)

// definitionsOf returns the bundle's CRDs for the kinds of some items, by kind.
func (r *run) definitionsOf(items []*item) map[schema.GroupKind]*item {
	found := map[schema.GroupKind]*item{}
	for _, it := range slices.Concat(r.wanted, r.hooks) {
		defines := it.object.Defines
		isUser := func(user *item) bool { return user.ref().GroupKind() == defines.GroupKind }
		if defines != nil && it.live != nil && slices.ContainsFunc(items, isUser) {
			found[defines.GroupKind] = it
		}
	}
	return found
}

func isEstablishing(definition *item) bool {
	return definition.live != nil && definition.live.Health.State == health.Progressing
}

// awaitDefinitions returns the items whose kind is served. The others are in a trouble that may pass:
// a busy API server can take many seconds to establish a CRD, which is no fault of the release.
func (r *run) awaitDefinitions(ctx context.Context, items []*item) ([]*item, error) {
	definitions, budget := r.definitionsOf(items), r.Timeout
	if r.Mode == Repair {
		budget = settleTime
	}
	err := until(ctx, budget, func() (bool, error) {
		var waiting []*item
		for _, definition := range definitions {
			if isEstablishing(definition) && !troubled(definition) {
				waiting = append(waiting, definition)
			}
		}
		err := inParallel(ctx, waiting, func(ctx context.Context, definition *item) error {
			live, err := r.client.Get(ctx, definition.ref(), kube.WithHealth)
			if live != nil {
				definition.see(live)
			}
			return unanswered(ctx, "read "+definition.entry.ID().String(), err)
		})
		return !slices.ContainsFunc(waiting, isEstablishing), err
	})
	return filter(items, func(it *item) bool {
		definition := definitions[it.ref().GroupKind()]
		if definition != nil && isEstablishing(definition) {
			it.waitsForKind()
			return false
		}
		return true
	}), err
}

// excuseUnserved takes a kind that is not found for a delay, unless the server has refused its CRD.
func (r *run) excuseUnserved(items []*item) {
	definitions := r.definitionsOf(items)
	for _, it := range filter(items, troubled) {
		definition := definitions[it.ref().GroupKind()]
		if it.trouble.fault == kube.Absent && definition != nil && definition.live.Health.State != health.Degraded {
			it.waitsForKind()
		}
	}
}

func (it *item) waitsForKind() {
	waiting := problem.New(problem.ApplyFailed, "the API server does not serve its CRD yet").
		WithHint("it is tried again; if that goes on, check the API server's load and log")
	it.trouble = &trouble{fault: kube.Busy, problem: waiting.About(it.entry.ID())}
}
