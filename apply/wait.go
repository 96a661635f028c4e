package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/internal/problem"
)

// verdict is the item's health as last seen.
func (it *item) verdict() health.Verdict {
	switch {
	case it.ranOnce():
		return health.Verdict{}
	case it.live == nil && troubled(it):
		return health.Verdict{State: health.Unknown, Reason: it.trouble.problem.Message}
	case it.live == nil:
		return health.Verdict{State: health.Degraded, Reason: "it is missing"}
	default:
		return it.live.Health
	}
}

func unhealthy(it *item) bool { return it.verdict().State != health.Healthy }
func degraded(it *item) bool  { return it.verdict().State == health.Degraded }

// summarise returns the worst state, and the objects that are not healthy, the worst first.
func summarise(items []*item) (Health, []*Problem) {
	items = filter(items, unhealthy)
	if len(items) == 0 {
		return Healthy, nil
	}
	slices.SortStableFunc(items, func(a, b *item) int { return int(b.verdict().State - a.verdict().State) })
	problems := make([]*Problem, len(items))
	for i, it := range items {
		problems[i] = problem.New(problem.NotReady, it.verdict().Reason).About(it.entry.ID())
		if degraded(it) {
			problems[i].Code = problem.Unhealthy
		}
	}
	return healthNames[items[0].verdict().State], problems
}

// awaitHealth is the gate between applying and pruning.
func (r *run) awaitHealth(ctx context.Context) error {
	r.judged = true
	if !r.Wait || r.Mode == Repair {
		return nil
	}
	err := until(ctx, r.Timeout, func() (bool, error) {
		waiting := filter(r.wanted, unhealthy)
		err := observe(ctx, r.client, r.owner.Selector(), waiting)
		return !slices.ContainsFunc(waiting, unhealthy) || slices.ContainsFunc(waiting, degraded), err
	})
	if err != nil {
		r.judged = false
		return err
	}
	state, problems := summarise(r.wanted)
	if state != Degraded {
		for _, p := range problems {
			p.Code = problem.Unhealthy
			p.Message = fmt.Sprintf("not healthy after %s: %s", r.Timeout, p.Message)
			p.Hint = "look at it with kubectl describe; raise timeout if it is only slow"
		}
	}
	return failure(Failed, problems)
}
