package apply

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/problem"
)

const maxMessage = 1000

// trouble is why one object could not be handled.
type trouble struct {
	fault   kube.Fault
	problem *Problem
	// isPortTaken says that the API server refused a port or an address that another Service has.
	isPortTaken bool
}

// passing reports whether waiting alone may cure it.
func (t *trouble) passing() bool { return t.fault == kube.Busy || t.fault == kube.Conflict }

// note keeps the server's answer about one object as its trouble. It returns an
// error only when the whole sync must stop.
func (it *item) note(ctx context.Context, err error) error {
	fault := kube.Classify(err)
	switch fault {
	case kube.None:
		it.trouble = nil
		return nil
	case kube.Down:
		return unreachable(ctx, err)
	}
	message := shorten(withoutDiffs(it.explainError(err)), maxMessage)
	cause := explain(fault, message)
	if _, ok := errors.AsType[updateError](err); ok {
		cause.Hint = updateHint
	}
	if immutable, ok := errors.AsType[immutableError](err); ok {
		cause = it.describeImmutable(immutable)
	}
	if held, ok := errors.AsType[heldBlockerError](err); ok && held.decision.Code == problem.PruneHeld {
		cause = problem.New(problem.PruneHeld, message).WithHint(held.decision.Hint)
	}
	isPortTaken := fault == kube.Invalid && says(err.Error(), allocated)
	it.trouble = &trouble{fault: fault, problem: cause.About(it.entry.ID()), isPortTaken: isPortTaken}
	return nil
}

func explain(fault kube.Fault, message string) *Problem {
	switch fault {
	case kube.Invalid:
		return problem.New(problem.InvalidObject, message).WithHint("correct the manifest and push a new revision")
	case kube.Denied:
		return problem.New(problem.InvalidObject, message).WithHint("change the manifest, or the policy or quota that denies it")
	case kube.Forbidden:
		return problem.New(problem.Forbidden, message).WithHint("give that user the right, or leave the object out")
	default:
		return problem.New(problem.ApplyFailed, message)
	}
}

var unifiedDiff = regexp.MustCompile(`\n@@ .*(\n[-+ @].*)*\n?`)

// withoutDiffs drops the diff of its own structs that the server adds when it refuses a change to a claim or a Pod.
func withoutDiffs(text string) string { return unifiedDiff.ReplaceAllString(text, "") }

// shorten cuts out the middle. The server names the field first and the reason last, with the whole value between.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"…"+text[len(text)-limit/2:], "")
}

// isVerdict reports whether err blames the revision, and not a passing state of the cluster.
func isVerdict(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Class != Transient
}

func troubled(it *item) bool { return it.trouble != nil }

// stop reports the items in trouble, and returns their error: Transient if all
// of it may pass, else of the given class. It returns nil when there are none.
func (r *run) stop(class Class, items []*item) error {
	var lasting, passing []*Problem
	for _, it := range filter(items, troubled) {
		r.report(it, Errored, it.trouble.problem.Message)
		if it.trouble.passing() {
			passing = append(passing, it.trouble.problem)
		} else {
			lasting = append(lasting, it.trouble.problem)
		}
	}
	if len(lasting) == 0 {
		class = Transient
	}
	return failure(class, append(lasting, passing...))
}
