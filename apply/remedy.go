package apply

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// goneTime bounds the wait for an object that stands in the way of its successor.
const goneTime = 30 * time.Second

// remedy is a step after which a refused apply should work.
type remedy struct {
	action Action // if it changes what the write is called
	run    func(context.Context) error
}

// The server's words for a merge with a hand edit that gave an invalid whole.
var badMerges = []string{"Duplicate value", "may not be specified when", "may not specify more than", "may not have more than", "Required value"}

func says(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// remedyFor returns what would let a refused apply work. It only reads. With no remedy,
// it returns the refusal, or the error that kept it from finding out.
func (r *run) remedyFor(ctx context.Context, it *item, refusal error) (*remedy, error) {
	fault, text := kube.Classify(refusal), refusal.Error()
	inTheWay, err := r.blockersBehind(ctx, it, fault, text)
	if err != nil {
		return nil, err
	}
	if len(inTheWay.items) > 0 {
		evict := func(ctx context.Context) error { return r.evict(ctx, inTheWay, it.entry.ID().String()) }
		return &remedy{run: evict}, nil
	}
	if fault != kube.Invalid || it.live == nil || says(text, "failed to create typed patch") {
		return nil, refusal
	}
	// An object that is wrong in itself is not helped, and must never be deleted.
	if isValid, err := r.validInItsPlace(ctx, it); !isValid {
		return nil, cmp.Or(err, refusal)
	}
	if found := r.remedyInPlace(it, refusal); found != nil {
		return found, nil
	}
	if isImmutable, err := r.isImmutable(ctx, it, refusal); !isImmutable {
		return nil, cmp.Or[error](err, updateError{refusal})
	}
	if r.mayRecreate(it) && !it.stripping && r.isOwnChange(it) {
		isSafe, err := r.losesNoData(ctx, it)
		if err != nil {
			return nil, err
		}
		if isSafe {
			return r.recreation(ctx, it)
		}
	}
	return nil, immutableError{refusal, r.immutableFields(ctx, it, refusal)}
}

func (r *run) remedyInPlace(it *item, refusal error) *remedy {
	text := refusal.Error()
	field, strategy := it.object.Strategy()
	switch {
	case strategy != "" && slices.Contains(kube.RefusedFields(refusal), "spec."+field+".rollingUpdate"):
		return &remedy{run: func(ctx context.Context) error {
			return r.client.ClearRollingUpdate(ctx, it.ref(), field, strategy)
		}}
	case it.intent == Adopted && it.mayTakeOver(plan.FormerManagers) && says(text, badMerges...):
		return &remedy{run: func(ctx context.Context) error {
			return r.client.TakeOver(ctx, it.ref(), plan.FormerManagers, it.object.KeepsFilled())
		}}
	case !it.object.Merge && slices.ContainsFunc(it.live.Managers, kube.IsManual) && says(text, badMerges...):
		return &remedy{run: func(ctx context.Context) error {
			_, err := r.client.TakeOverManual(ctx, it.ref(), it.live, r.hand(it).Keeps)
			return err
		}}
	default:
		return nil
	}
}

// mayRecreate wants the object's own consent, and for data also tender/prune: enabled.
func (r *run) mayRecreate(it *item) bool {
	if it.live == nil || !r.ours(it) {
		return false
	}
	if !it.object.Force && !plan.Forced(it.live) {
		return it.makesRoomForTwin()
	}
	protection, _ := plan.Protect(it.live, false)
	return protection == plan.Unprotected || !plan.IsPrecious(it.ref().ID)
}

// validInItsPlace is validAsNew for an item whose live object has gone, and has freed what it holds.
func (r *run) validInItsPlace(ctx context.Context, it *item) (bool, error) {
	if len(it.object.Claims) == 0 {
		return r.validAsNew(ctx, it, nil)
	}
	current, err := r.client.Read(ctx, it.ref())
	if err != nil {
		return false, err
	}
	return r.validAsNew(ctx, it, it.claimsIn(current))
}

// claimsIn returns the ports, addresses and hosts in the JSON of the item's live object.
func (it *item) claimsIn(current []byte) []string { return plan.LiveClaims(it.ref().ID, current) }

// payloadAsNew returns what to send to learn whether the item would be valid if the given claims were free.
func (it *item) payloadAsNew(freed []string) kube.Payload {
	if it.ref().GroupKind().String() == "Service" {
		return it.object.Unclaimed(freed)
	}
	return it.payload()
}

// validAsNew reports whether the server would accept the item if its name and the given claims were free.
// The error says that the server gave no verdict.
func (r *run) validAsNew(ctx context.Context, it *item, freed []string) (bool, error) {
	err := r.client.ProveCreate(ctx, it.payloadAsNew(freed))
	if fault := kube.Classify(err); fault == kube.Busy || fault == kube.Down {
		return false, err
	}
	return err == nil, nil
}

// mayTakeOver reports whether one of the managers has fields that the manifest does not mean to share.
func (it *item) mayTakeOver(managers []string) bool {
	return !it.object.Merge && it.live != nil && slices.ContainsFunc(it.live.Managers, func(m string) bool { return slices.Contains(managers, m) })
}

// deleteAndWait deletes the object that was seen, so that another can take its name.
func (r *run) deleteAndWait(ctx context.Context, it *item) error {
	uid := it.live.UID
	err := r.client.Delete(ctx, it.ref(), &kube.Live{UID: uid}, metav1.DeletePropagationBackground)
	if fault := kube.Classify(err); fault != kube.None && fault != kube.Absent {
		return err
	}
	return until(ctx, goneTime, func() (bool, error) {
		live, err := r.client.Get(ctx, it.ref(), kube.WithHealth)
		if err == nil {
			it.see(live)
		}
		return live == nil || live.UID != uid, err
	})
}
