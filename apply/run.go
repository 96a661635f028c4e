package apply

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// item is one object through one sync. One goroutine has it at a time.
type item struct {
	entry Entry
	// object is nil for a stale item.
	object *plan.Object
	// live is the object as last seen, or nil.
	live *kube.Live
	// intent is the action that a write would be; empty when none is needed.
	intent Action
	// trouble is why the last step on it failed.
	trouble *trouble
	// forgotten items leave the inventory.
	forgotten bool
	outcome   Outcome
}

func (it *item) ref() kube.Ref { return it.entry.ref() }

// run is the state of one sync.
type run struct {
	Request
	client  *kube.Client
	owner   plan.Owner
	catalog *kube.Catalog

	wanted, stale []*item
	// needsNamespace is set when CreateNamespace has work to do.
	needsNamespace bool
	// judged is set once every wanted item has a verdict.
	judged bool

	mu       sync.Mutex // guards the rest, and OnEvent
	done     int
	warnings []*Problem
}

func newRun(client *kube.Client, req Request) *run {
	return &run{Request: req, client: client, owner: plan.Owner(req.Owner)}
}

// sync is the order that keeps a failure from becoming a loss.
func (r *run) sync(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		r.plan, r.survey, r.preflight, // these three write nothing
		r.write, r.awaitHealth, r.prune,
	} {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) checkpoint(step Step) error {
	inventory := make([]Entry, 0, len(r.wanted)+len(r.stale))
	for _, it := range slices.Concat(r.wanted, r.stale) {
		if !it.forgotten {
			inventory = append(inventory, it.entry)
		}
	}
	return r.Save(Checkpoint{Step: step, Inventory: inventory})
}

func (r *run) report(it *item, action Action, message string, warnings ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if it.outcome.Action == "" {
		r.done++
	}
	it.outcome = Outcome{Object: it.entry.ID(), Action: action, Message: message, Warnings: warnings}
	if r.OnEvent != nil {
		r.OnEvent(Event{Outcome: it.outcome, Done: r.done, Total: len(r.wanted) + len(r.stale)})
	}
}

func (r *run) warn(p *Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, p)
}

func (r *run) result() Result {
	var result Result
	for _, it := range slices.Concat(r.wanted, r.stale) {
		if it.outcome.Action != "" {
			result.Objects = append(result.Objects, it.outcome)
		}
	}
	if r.judged {
		result.Health, result.Unhealthy = summarise(r.wanted)
	}
	result.Warnings = slices.SortedStableFunc(slices.Values(r.warnings), func(a, b *Problem) int { return cmp.Compare(a.Object, b.Object) })
	return result
}
