package plan

import (
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// A blank is an empty value: null, "", [] or {}.
// Manifests often have a blank where a controller is to put a certificate, a volume or a list of rules.
// Server-side apply would erase that value at each write.

func isBlank(value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case string:
		// A Secret's or a caBundle's placeholder is often an encoded line break.
		decoded, err := base64.StdEncoding.DecodeString(value[:min(len(value), 8)])
		isShort := len(value) <= 8 && err == nil
		return strings.TrimSpace(value) == "" || (isShort && strings.TrimSpace(string(decoded)) == "")
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	default:
		return false
	}
}

// hasBlanks looks at the values of mappings. A blank item of a list, such as the core API group, is no placeholder.
func hasBlanks(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if isBlank(item) || hasBlanks(item) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, hasBlanks)
	}
	return false
}

// keepsManualValues reports whether a value that a person has put in a blank stays. Otherwise that value is drift.
// A Secret's value and a claim's volume stay, because they could not be recovered.
func (o *Object) keepsManualValues() bool { return o.Merge || IsSecret(o.ID) || IsPrecious(o.ID) }

// mayFillBlanks reports whether a value that this field manager has put in a blank stays.
func (o *Object) mayFillBlanks(manager string) bool {
	isPerson := kube.IsManual(manager) || slices.Contains(Creators, manager)
	return o.keepsManualValues() || (!isPerson && !slices.Contains(FormerManagers, manager))
}

// KeepsFilled returns a test for the fields that are blank in the manifest, and that stay with whoever filled them.
func (o *Object) KeepsFilled() func(kube.FieldPath) bool {
	if !o.hasBlanks || !o.keepsManualValues() {
		return func(kube.FieldPath) bool { return false }
	}
	fields := o.decoded().Object
	return func(path kube.FieldPath) bool {
		value, isSet := valueAt(fields, path)
		return isSet && isBlank(value)
	}
}

// omitFilled removes from wanted each blank that has a value in live, among the fields that others own.
func omitFilled(wanted, live map[string]any, filled []kube.FieldPath) {
	for _, path := range filled {
		ours, isSet := valueAt(wanted, path)
		theirs, _ := valueAt(live, path)
		if isSet && isBlank(ours) && !isBlank(theirs) {
			removePath(wanted, path)
		}
	}
}

// filledOnCreation are the fields that admission or the scheduler fills in once, without becoming their owner.
var filledOnCreation = map[string]string{
	"PersistentVolumeClaim": "storageClassName", "Ingress.networking.k8s.io": "ingressClassName", "Pod": "nodeName",
}

// keepFilledOnCreation gives such a field its live value, where the manifest has it as null.
// For a storage or ingress class, "" is not a blank: it asks for no class.
func keepFilledOnCreation(id kube.ID, wanted, live *unstructured.Unstructured) {
	key := filledOnCreation[id.GroupKind().String()]
	spec, _ := wanted.Object["spec"].(map[string]any)
	value, isSet := spec[key]
	isUnfilled := value == nil || (value == "" && id.Kind == "Pod")
	if filled := nestedField(live, "spec", key); isSet && isUnfilled && filled != nil {
		spec[key] = filled
	}
}

func sizePath(id kube.ID) kube.FieldPath {
	switch id.GroupKind().String() {
	case "PersistentVolumeClaim":
		return kube.FieldPath{"f:spec", "f:resources", "f:requests", "f:storage"}
	case "PersistentVolume":
		return kube.FieldPath{"f:spec", "f:capacity", "f:storage"}
	default:
		return nil
	}
}

// omitExpandedSize removes the size from wanted, and returns the live size, if somebody else has expanded the volume.
// A release that itself shrinks a claim is left for the server to refuse.
func omitExpandedSize(id kube.ID, wanted, live *unstructured.Unstructured, others []kube.FieldPath) string {
	path := sizePath(id)
	if path == nil || !hasPath(others, path) {
		return ""
	}
	ours, _ := valueAt(wanted.Object, path)
	theirs, _ := valueAt(live.Object, path)
	asked, errAsked := resource.ParseQuantity(scalarText(ours))
	size, errSize := resource.ParseQuantity(scalarText(theirs))
	if errAsked != nil || errSize != nil || size.Cmp(asked) <= 0 {
		return ""
	}
	removePath(wanted.Object, path)
	return size.String()
}

func hasPath(paths []kube.FieldPath, path kube.FieldPath) bool {
	return slices.ContainsFunc(paths, func(other kube.FieldPath) bool { return slices.Equal(other, path) })
}
