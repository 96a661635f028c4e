package plan

import (
	"encoding/json"
	"iter"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Payload returns what to send.
func (o *Object) Payload() kube.Payload { return kube.Payload{Ref: o.Ref, Body: o.Body, Lax: o.Lax} }

// Without returns the payload without one field of spec.
func (o *Object) Without(name string) kube.Payload {
	return o.edited(func(u *unstructured.Unstructured) { unstructured.RemoveNestedField(u.Object, "spec", name) })
}

func (o *Object) edited(edit func(*unstructured.Unstructured)) kube.Payload {
	payload := o.Payload()
	u := o.decoded()
	edit(u)
	payload.Body = escapeForYAML(encode(u))
	return payload
}

func (o *Object) decoded() *unstructured.Unstructured { return decodeOrEmpty(o.Body) }

// Strategy returns the field that holds a workload's update strategy, and its type.
func (o *Object) Strategy() (name, kind string) {
	var head struct {
		Spec struct{ Strategy, UpdateStrategy struct{ Type string } }
	}
	if json.Unmarshal(o.Body, &head) == nil && head.Spec.Strategy.Type != "" {
		return "strategy", head.Spec.Strategy.Type
	}
	return "updateStrategy", head.Spec.UpdateStrategy.Type
}

// SingleChanges yields, for each field of spec that the payload changes, a payload that changes no other.
// current is the live object's JSON.
func SingleChanges(payload kube.Payload, current []byte) iter.Seq2[string, kube.Payload] {
	wanted := decodeOrEmpty(payload.Body)
	live := decodeOrEmpty(current)
	newSpec, _ := wanted.Object["spec"].(map[string]any)
	oldSpec, _ := live.Object["spec"].(map[string]any)
	keys := slices.Concat(slices.Collect(maps.Keys(newSpec)), slices.Collect(maps.Keys(oldSpec)))
	slices.Sort(keys)
	return func(yield func(string, kube.Payload) bool) {
		for _, key := range slices.Compact(keys) {
			if oldSpec == nil || newSpec == nil || reflect.DeepEqual(newSpec[key], oldSpec[key]) {
				continue
			}
			spec := maps.Clone(oldSpec)
			spec[key] = newSpec[key]
			if spec[key] == nil {
				delete(spec, key)
			}
			wanted.Object["spec"] = spec
			payload.Body = escapeForYAML(encode(wanted))
			if !yield("spec."+key, payload) {
				return
			}
		}
	}
}
