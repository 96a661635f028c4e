package apply

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// remedy is a write or a delete after which a refused apply should work.
type remedy struct {
	// action, if set, replaces the item's planned action.
	action Action
	run    func(context.Context) error
}

// remedyFinder works out why the server refused an apply, and what would help. It only reads and makes dry runs.
type remedyFinder struct {
	call    *call
	reader  *reader
	evictor *evictor
}

// badMergePhrases are how the server says that the manifest, merged with another manager's fields, is invalid.
var badMergePhrases = []string{
	"Duplicate value",
	"may not be specified when",
	"may not specify more than",
	"may not have more than",
	"Required value",
}

// find returns a remedy for a refused apply. If there is none, it returns the refusal, or the error that kept it from
// finding out.
func (f *remedyFinder) find(ctx context.Context, it *item, refusal error) (*remedy, error) {
	inTheWay, err := f.findBlockers(ctx, it, refusal)
	if err != nil {
		return nil, err
	}
	if len(inTheWay.items) > 0 {
		evict := func(ctx context.Context) error { return f.evictor.evict(ctx, inTheWay, it.entry.ID().String()) }
		return &remedy{run: evict}, nil
	}
	isMistyped := containsAny(refusal.Error(), "failed to create typed patch")
	if kube.Classify(refusal) != kube.Invalid || it.live == nil || isMistyped {
		return nil, refusal
	}
	// Nothing helps a manifest that is invalid in itself, and its live object must never be deleted.
	if isValid, err := f.isValidAsReplacement(ctx, it); !isValid {
		return nil, cmp.Or(err, refusal)
	}
	if found := f.findInPlace(it, refusal); found != nil {
		return found, nil
	}
	if isImmutable, err := f.isImmutable(ctx, it, refusal); !isImmutable {
		return nil, cmp.Or[error](err, updateError{refusal})
	}
	// Removing a manual edit is no reason to recreate an object.
	if f.call.mayRecreate(it) && !it.isRemovingManualEdits && f.isChangeFromRevision(it) {
		isSafe, err := losesNoData(ctx, f.reader, it)
		if err != nil {
			return nil, err
		}
		if isSafe {
			return f.recreation(ctx, it)
		}
	}
	return nil, immutableError{refusal, f.immutableFields(ctx, it, refusal)}
}

// findBlockers returns the stale objects that made the server refuse the item.
func (f *remedyFinder) findBlockers(ctx context.Context, it *item, refusal error) (blockers, error) {
	text := refusal.Error()
	switch fault := kube.Classify(refusal); {
	case fault == kube.Invalid && containsAny(text, alreadyAllocated):
		if isValid, err := f.isValidAsNew(ctx, it, it.object.Claims); !isValid {
			return blockers{}, err
		}
		return f.evictor.find(ctx, sharingClaims(it, anyItem))
	case fault == kube.Denied:
		// An Ingress controller names the other Ingress when it denies a host.
		isNamed := func(stale *item) bool { return containsAny(text, stale.entry.Name) }
		return f.evictor.find(ctx, sharingClaims(it, isNamed))
	case fault == kube.Busy && containsAny(text, "failed calling webhook"):
		isNamed := func(webhook string) bool { return containsAny(text, strconv.Quote(webhook)) }
		return f.evictor.find(ctx, blockerQuery{
			byEntry: func(stale *item) bool { return plan.IsWebhook(stale.ref().ID) },
			byContent: func(_ kube.ID, data []byte) bool {
				return slices.ContainsFunc(plan.WebhookNames(data), isNamed)
			},
		})
	default:
		return blockers{}, nil
	}
}

// findInPlace returns a remedy that deletes nothing, or nil.
func (f *remedyFinder) findInPlace(it *item, refusal error) *remedy {
	client := f.call.client
	isBadMerge := containsAny(refusal.Error(), badMergePhrases...)
	field, strategy := it.object.Strategy()
	switch {
	case strategy != "" && slices.Contains(kube.RefusedFields(refusal), "spec."+field+".rollingUpdate"):
		return &remedy{run: func(ctx context.Context) error {
			return client.ClearRollingUpdate(ctx, it.ref(), field, strategy)
		}}
	case isBadMerge && it.planned == Adopted && it.mayTakeOverFrom(plan.FormerManagers):
		return &remedy{run: func(ctx context.Context) error {
			return it.takeOver(ctx, client)
		}}
	case isBadMerge && !it.object.Merge && slices.ContainsFunc(it.live.Managers, kube.IsManual):
		return &remedy{run: func(ctx context.Context) error {
			_, err := client.Ownership().TakeOverManual(ctx, it.ref(), it.live, f.call.manualEdits(it).Keeps)
			return err
		}}
	default:
		return nil
	}
}

// recreation returns the remedy that deletes the live object, so that the next apply creates it again.
// It fails if the new object would not be valid with the values that others have put in the blanks.
func (f *remedyFinder) recreation(ctx context.Context, it *item) (*remedy, error) {
	client := f.call.client
	var current []byte
	if it.object.MayBeFilled() {
		var err error
		current, err = client.Read(ctx, it.ref())
		if err != nil {
			return nil, err
		}
		asNew := payloadAsNew(it, plan.LiveClaims(it.ref().ID, current))
		payload, _ := it.object.Carry(asNew, current, lastListBlanks(it))
		if err := client.ProveCreate(ctx, payload); err != nil {
			return nil, err
		}
	}
	deleteLive := func(ctx context.Context) error {
		it.replacedJSON = current
		return it.deleteAndWait(ctx, client)
	}
	return &remedy{action: Recreated, run: deleteLive}, nil
}

// isValidAsReplacement is isValidAsNew, with the ports, addresses and hosts of the item's live object taken as free.
func (f *remedyFinder) isValidAsReplacement(ctx context.Context, it *item) (bool, error) {
	if len(it.object.Claims) == 0 {
		return f.isValidAsNew(ctx, it, nil)
	}
	current, err := f.call.client.Read(ctx, it.ref())
	if err != nil {
		return false, err
	}
	return f.isValidAsNew(ctx, it, plan.LiveClaims(it.ref().ID, current))
}

// isValidAsNew reports whether the server would accept the item if its name and the given ports, addresses and hosts
// were free. An error means that the server gave no answer.
func (f *remedyFinder) isValidAsNew(ctx context.Context, it *item, freed []string) (bool, error) {
	err := f.call.client.ProveCreate(ctx, payloadAsNew(it, freed))
	if isUnanswered(err) {
		return false, err
	}
	return err == nil, nil
}

// payloadAsNew returns the item's payload without the ports and addresses that would be free by the time of the write.
func payloadAsNew(it *item, freed []string) kube.Payload {
	if it.ref().GroupKind().String() == "Service" {
		return it.object.Unclaimed(freed)
	}
	return it.payload()
}
