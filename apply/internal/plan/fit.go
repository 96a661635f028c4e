package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Fitted is a payload that has been fitted to the live object.
type Fitted struct {
	kube.Payload
	// Size is that of a claim or a volume which has grown beyond its manifest, and stays so.
	Size string
	// StuckField is one that the manifest drops, and that the server would keep without a word.
	StuckField string
}

// FitOptions is what a payload is fitted to.
type FitOptions struct {
	// Current is the live object's JSON.
	Current []byte
	Ignored IgnoredFields
	// ListBlanks are those of the manifest that was applied last.
	ListBlanks string
	// IsNew says that the manifest is another than that one. Only then can a default have gone stale.
	IsNew bool
	// IsGuarded has the server refuse the payload if the object has changed since.
	IsGuarded bool
}

// MayBeFilled reports whether others may change one of the manifest's own fields without causing drift.
func (o *Object) MayBeFilled() bool { return o.hasBlanks || sizePath(o.ID) != nil }

// Fit fits a payload to the live object.
func (o *Object) Fit(payload kube.Payload, to FitOptions) Fitted {
	tailored := Fitted{Payload: payload}
	current := to.Current
	left := to.Ignored
	wanted := &unstructured.Unstructured{}
	live := &unstructured.Unstructured{}
	if !o.MayBeFilled() && !o.HasDerivedDefaults() && len(left) == 0 {
		return tailored
	}
	if kjson.Unmarshal(payload.Body, &wanted.Object) != nil || kjson.Unmarshal(current, &live.Object) != nil {
		return tailored
	}
	before := encode(wanted)

	leaveFilled(wanted.Object, live.Object, kube.OwnedByOthers(current, o.countsAsFiller))
	carryListBlanks(wanted.Object, live.Object, to.ListBlanks)
	keepFilledOnCreation(o.ID, wanted, live)
	others := kube.OwnedByOthers(current, func(string) bool { return true })
	tailored.Size = leaveGrown(o.ID, wanted, live, others)
	if to.IsNew {
		ours := kube.OwnedOnlyBy(current, []string{kube.Manager})
		root := section{wanted: wanted.Object, live: live.Object, ours: ours, others: others}
		tailored.StuckField = renewDefaults(o.ID, root)
	}
	for _, path := range left {
		yield(wanted.Object, live.Object, path)
	}

	// A workload's status changes all the time, so it is guarded only where a late change could be lost.
	if to.IsGuarded && (o.MayBeFilled() || len(left) > 0 || string(before) != string(encode(wanted))) {
		wanted.SetResourceVersion(live.GetResourceVersion())
	}
	tailored.Body = escapeForYAML(encode(wanted))
	return tailored
}
