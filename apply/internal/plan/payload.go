package plan

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Payload returns what to send.
func (o *Object) Payload() kube.Payload { return kube.Payload{Ref: o.Ref, Body: o.Body, Lax: o.Lax} }

// Without returns the payload less one field of spec.
func (o *Object) Without(name string) kube.Payload {
	return o.edited(func(u *unstructured.Unstructured) { unstructured.RemoveNestedField(u.Object, "spec", name) })
}

func (o *Object) edited(edit func(*unstructured.Unstructured)) kube.Payload {
	payload, u := o.Payload(), &unstructured.Unstructured{}
	if kjson.Unmarshal(o.Body, &u.Object) == nil {
		edit(u)
		payload.Body = escapeForYAML(encode(u))
	}
	return payload
}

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
