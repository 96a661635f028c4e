package apply

import (
	"context"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/problem"
)

// tailored returns what to send, fitted to the object as it is now.
// It refuses a change that the server would take without really making it.
func (r *run) tailored(ctx context.Context, it *item, guarded bool) (kube.Payload, error) {
	needsLive := it.object.MayBeFilled() || len(r.left(it)) > 0 || (isChange(it) && it.object.HasDerivedDefaults())
	if it.live == nil || !needsLive || (it.object.Hook != nil && it.object.IsTask()) {
		it.entry.GrownTo = ""
		return it.payload(), nil
	}
	current, err := r.client.Read(ctx, it.ref())
	if current == nil {
		return it.payload(), err
	}
	tailored := r.tailorTo(it, current, guarded)
	// Manifests that have run before must go in again, even if an earlier release of tender has left a field stuck.
	isFound := it.isUnrecorded && r.ours(it)
	if tailored.StuckField != "" && ((r.Mode.forward() && !isFound) || it.entry.Recreated) {
		return tailored.Payload, kube.StuckField(tailored.StuckField)
	}
	return tailored.Payload, nil
}

func isChange(it *item) bool { return it.intent != Repaired && it.intent != "" }

// tailorTo is tailored for a caller that has the object's JSON, or nil.
func (r *run) tailorTo(it *item, current []byte, guarded bool) plan.Fitted {
	fitting := plan.FitOptions{
		Current: current, ListBlanks: it.earlierListBlanks(), IsNew: isChange(it), IsGuarded: guarded,
	}
	if it.object.Hook == nil || it.twinOf != nil {
		fitting.Ignored = r.left(it)
	}
	tailored := it.object.Fit(it.payload(), fitting)
	it.entry.GrownTo = tailored.Size
	return tailored
}

// earlierListBlanks returns those of the manifest that was applied last.
func (it *item) earlierListBlanks() string {
	if it.entry.Owner == "" {
		return it.object.ListBlanks // with no record, to keep a value is safer than to erase it
	}
	return it.entry.Blanks
}

// noteBlanks keeps what a person has put in a blank from being removed as an added field.
// It also completes an entry of format 1, which has no Blanks.
func (r *run) noteBlanks(it *item) {
	if it.entry.Content == it.object.Content {
		it.entry.Blanks = it.object.ListBlanks
	}
	if it.live != nil {
		it.entry.ManualFields = r.hand(it).TolerateFilled(it.object, it.live)
	}
}

func (r *run) grownClaims() (warnings []*Problem) {
	for _, it := range r.wanted {
		if it.entry.GrownTo != "" && it.live != nil {
			message := "it has grown to " + it.entry.GrownTo + " on this site, and cannot shrink"
			warning := problem.New(problem.ClaimGrown, message).WithHint("ask for at least that size in the manifest")
			warnings = append(warnings, warning.About(it.entry.ID()))
		}
	}
	return warnings
}
