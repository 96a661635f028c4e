package apply

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/fieldpath"
)

// Whoever changes or removes a field that we own changes our entry in
// managedFields, so its hash tells drift from churn with no request. What that
// misses shows as a field of kubectl's, a new generation, or a new
// resourceVersion that nobody answers for.

// asLeft reports whether live shows no sign of drift.
func (r *run) asLeft(it *item, live *kube.Live) bool {
	e := it.entry
	return live != nil && e.Content != "" && live.UID == e.UID && live.Fields == e.Fields && live.Generation == e.Generation && !live.Terminating &&
		plan.Marked(live, e.Owner) && !r.hasAdded(it, live) && (!live.HidesChanges() || live.ResourceVersion == e.ResourceVersion)
}

// hasAdded reports whether live has fields that were added by hand, and should go.
func (r *run) hasAdded(it *item, live *kube.Live) bool {
	merges := plan.Merges(live) || (it.object != nil && it.object.Merge)
	return len(live.ManualFields) > 0 && !merges && len(r.hand(it).Unwanted(live)) > 0
}

func (r *run) hand(it *item) plan.ManualEdits {
	return plan.ManualEdits{Object: it.ref().ID, Ignored: r.left(it), Tolerated: it.entry.ManualFields}
}

// left returns the item's fields that are left to others.
func (r *run) left(it *item) (left plan.IgnoredFields) {
	e := it.entry
	for _, rule := range r.IgnoreFields {
		if cmp.Or(rule.Group, e.Group) == e.Group && cmp.Or(rule.Kind, e.Kind) == e.Kind &&
			cmp.Or(rule.Namespace, e.Namespace) == e.Namespace && cmp.Or(rule.Name, e.Name) == e.Name {
			for _, text := range rule.Paths {
				path, _ := fieldpath.Parse(text) // the request has been checked
				if plan.IsSecret(it.ref().ID) && path[0].Key == "stringData" {
					path[0].Key = "data" // as it is sent
				}
				left = append(left, path)
			}
		}
	}
	return left
}

// judgeDrift decides on an object of ours whose manifest has not changed.
func (r *run) judgeDrift(ctx context.Context, it *item) error {
	entry, live := it.entry, it.live
	switch {
	case it.rivalled():
		return r.faceRival(ctx, it)
	case live.UID != entry.UID, live.Fields != entry.Fields, r.hasAdded(it, live):
		it.intent = Repaired
	case r.DryRun == ClientDryRun:
	case live.Generation != entry.Generation:
		return r.probeDrift(ctx, it)
	case live.ResourceVersion == entry.ResourceVersion || live.Generation != 0:
	case live.HidesChanges():
		it.intent = Repaired
	case r.Watch == nil: // a pass that reads afresh takes no chance
		same, err := r.wouldStay(ctx, it)
		if !same {
			it.intent = Repaired
		}
		return err
	}
	return nil
}

// probeDrift handles a spec that changed while our fields stayed ours. That is
// an autoscaler as a rule, but may be a reordered list.
func (r *run) probeDrift(ctx context.Context, it *item) error {
	payload, err := r.tailored(ctx, it, false)
	var would *kube.Live
	if err == nil {
		would, _, err = r.client.DryRun(ctx, payload)
	}
	switch {
	case kube.Classify(err) == kube.Down:
		return unreachable(ctx, err)
	case err == nil && would.Generation == it.live.Generation:
		it.entry.Generation = it.live.Generation
	default:
		it.intent = Repaired
	}
	return nil
}

// wouldStay reports whether a repair would leave the object as it is. If not, it names who is to blame.
func (r *run) wouldStay(ctx context.Context, it *item) (bool, error) {
	same, err := r.previewSame(ctx, it)
	return same != nil, err
}

// previewSame returns the object as a repair would leave it, if that has the same content.
func (r *run) previewSame(ctx context.Context, it *item) (*kube.Live, error) {
	if r.DryRun == ClientDryRun {
		return nil, nil
	}
	before, err := r.client.Read(ctx, it.ref())
	var after []byte
	if err == nil {
		after, err = r.client.Preview(ctx, r.tailorTo(it, before, false).Payload)
	}
	if kube.Classify(err) == kube.Down {
		return nil, unreachable(ctx, err)
	}
	would := r.client.Describe(it.ref(), after)
	if would == nil {
		return nil, nil
	}
	if r.hasAdded(it, would) {
		it.culprit = strings.Join(filter(would.Managers, kube.IsManual), ", ")
		return nil, nil
	}
	if before, after = plan.ForDiff(it.ref().ID, before, after, !it.sendsReplicas(), nil); !bytes.Equal(before, after) {
		it.blame(would)
		return nil, nil
	}
	return would, nil
}

// blame names the managers who lose fields when the object becomes after. One who
// only removed a field leaves no trace.
func (it *item) blame(after *kube.Live) {
	if it.live == nil || it.culprit != "" {
		return
	}
	losers := filter(slices.Sorted(maps.Keys(it.live.ManagerSizes)), func(name string) bool { return after.ManagerSizes[name] < it.live.ManagerSizes[name] })
	it.culprit = strings.Join(losers, ", ")
}

// story says what had happened to an object that drifted.
func (it *item) story() string {
	switch {
	case it.live == nil || it.live.Terminating:
		return "it was deleted"
	case it.culprit != "":
		return "it was changed by " + it.culprit
	case it.entry.UID != "" && it.live.UID != it.entry.UID:
		return "it was replaced"
	default:
		return "a field was removed or changed"
	}
}

// weighDrift looks again at the objects that a changed owner of a field may not
// mean a changed value of, and then leaves drift alone if the request says so.
func (r *run) weighDrift(ctx context.Context) error {
	passive := r.Drift != RepairDrift && r.Mode == Repair
	drifted := filter(r.wanted, func(it *item) bool {
		comesBack := it.intent == Adopted && r.owner.MarkedBy(it.live) != "" // from another bundle, which is no drift
		return needsWrite(it) && it.intent != Updated && it.entry.Content == it.object.Content && !comesBack
	})
	return inParallel(ctx, drifted, func(ctx context.Context, it *item) error {
		doubt := (passive && r.Drift == ReportDrift) || it.entry.Autoscaled || len(r.left(it)) > 0
		if (doubt || it.object.MayBeFilled()) && it.intent == Repaired && it.live != nil && r.ours(it) {
			same, err := r.previewSame(ctx, it)
			if err != nil {
				return err
			}
			// A field that is no blank must be ours again, or a later release could not blank it.
			if same != nil && (doubt || same.Fields == it.live.Fields) {
				it.intent = ""
				it.record(it.live)
				return nil
			}
		}
		if passive {
			it.intent = ""
			it.excuse = "drift is ignored"
			it.drifted = r.Drift == ReportDrift
		}
		return nil
	})
}

// undoTime bounds the step that must not be cancelled.
const undoTime = 5 * time.Second

// applyOverHand is applyWithRemedies that also removes what was added by hand.
// Fields that the server will not let go are handed back, and tolerated.
func (r *run) applyOverHand(ctx context.Context, it *item) (live *kube.Live, warnings []string, err error) {
	// What an object had before it was ours, or before an inventory was lost, is no drift.
	inherited := it.intent == Adopted || it.entry.Owner == ""
	strip := it.live != nil && !inherited && r.Drift == RepairDrift && it.object.Hook == nil && r.hasAdded(it, it.live)
	var undo func(context.Context) error
	if strip {
		if undo, err = r.client.TakeOverManual(ctx, it.ref(), it.live, r.hand(it).Keeps); err != nil {
			return nil, nil, err
		}
	}
	// To be rid of a field is no reason to recreate the object.
	it.stripping = undo != nil
	live, warnings, err = r.applyWithRemedies(ctx, it)
	it.stripping = false
	if err != nil && undo != nil {
		// While they are ours, every apply would try to drop them.
		lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTime)
		defer cancel()
		if failed, fault := undo(lasting), kube.Classify(err); failed != nil || (fault != kube.Invalid && fault != kube.Denied) {
			return nil, nil, err
		}
		live, warnings, err = r.applyWithRemedies(ctx, it)
		const stay = "fields that were added by hand stay, since the server refuses to remove them"
		warnings = append(it.masked(warnings), stay)
	} else {
		warnings = it.masked(warnings)
	}
	if err == nil && (strip || inherited || len(live.ManualFields) == 0) {
		it.entry.ManualFields = r.hand(it).Tolerate(live)
	}
	return live, warnings, err
}
