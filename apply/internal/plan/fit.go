package plan

import (
	"bytes"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Fitted is a payload that has been fitted to the live object.
type Fitted struct {
	kube.Payload
	// Size is the live size of a claim or a volume that somebody has expanded beyond its manifest. That size stays.
	Size string
	// StuckField is a field that the manifest drops, and that the server would silently keep.
	StuckField string
}

// FitOptions is what a payload is fitted to.
type FitOptions struct {
	// Current is the live object's JSON.
	Current []byte
	Ignored IgnoredFields
	// ListBlanks is the ListBlanks of the manifest that was applied last.
	ListBlanks string
	// IsNew says that the manifest has changed since the last apply. Only then can a default be stale.
	IsNew bool
	// IsGuarded makes the server refuse the payload if the object has changed since Current was read.
	IsGuarded bool
}

// MayBeFilled reports whether others may change one of the manifest's own fields without causing drift.
func (o *Object) MayBeFilled() bool { return o.hasBlanks || sizePath(o.ID) != nil }

// Fit adapts a payload to the live object. The result leaves alone what others may change: filled blanks,
// an expanded volume and ignored fields. It also replaces the server's defaults that have become stale.
func (o *Object) Fit(payload kube.Payload, options FitOptions) Fitted {
	fitted := Fitted{Payload: payload}
	hasSharedFields := o.MayBeFilled() || len(options.Ignored) > 0
	if !hasSharedFields && !o.HasDerivedDefaults() {
		return fitted
	}
	wanted := &unstructured.Unstructured{}
	live := &unstructured.Unstructured{}
	if kjson.Unmarshal(payload.Body, &wanted.Object) != nil || kjson.Unmarshal(options.Current, &live.Object) != nil {
		return fitted
	}
	before := encode(wanted)

	omitFilled(wanted.Object, live.Object, kube.OwnedByOthers(options.Current, o.mayFillBlanks))
	carryListBlanks(wanted.Object, live.Object, options.ListBlanks)
	keepFilledOnCreation(o.ID, wanted, live)
	others := kube.OwnedByOthers(options.Current, func(string) bool { return true })
	fitted.Size = omitExpandedSize(o.ID, wanted, live, others)
	if options.IsNew {
		ours := kube.OwnedOnlyBy(options.Current, []string{kube.Manager})
		root := section{wanted: wanted.Object, live: live.Object, ours: ours, others: others}
		fitted.StuckField = refreshDefaults(o.ID, root)
	}
	for _, path := range options.Ignored {
		keepLiveValues(wanted.Object, live.Object, path)
	}

	// A workload's status changes all the time, and each change would cause a conflict.
	// So the precondition is set only if the payload depends on the live object.
	if options.IsGuarded && (hasSharedFields || !bytes.Equal(before, encode(wanted))) {
		wanted.SetResourceVersion(live.GetResourceVersion())
	}
	fitted.Body = escapeForYAML(encode(wanted))
	return fitted
}
