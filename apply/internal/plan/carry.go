package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Carry adapts a payload for recreating an object: each blank gets the value that somebody had filled in.
// old is the JSON of the object to be deleted, and listBlanks is the ListBlanks of the previous manifest.
// Carry also returns the copied fields that other managers owned.
func (o *Object) Carry(payload kube.Payload, old []byte, listBlanks string) (kube.Payload, []kube.FieldPath) {
	wanted := &unstructured.Unstructured{}
	var live map[string]any
	if !o.hasBlanks || kjson.Unmarshal(payload.Body, &wanted.Object) != nil || kjson.Unmarshal(old, &live) != nil {
		return payload, nil
	}
	// tender's own values are not copied, because a release may blank them on purpose.
	var theirs map[string]any
	if kjson.Unmarshal(Without(old, kube.OwnedOnlyBy(old, []string{kube.Manager})), &theirs) != nil {
		return payload, nil
	}

	manifest := wanted.DeepCopy().Object
	var carried []kube.FieldPath
	for _, path := range kube.OwnedByOthers(old, o.mayFillBlanks) {
		blank := blankAlong(manifest, path)
		if blank == nil {
			continue
		}
		value, _ := valueAt(theirs, blank)
		parent, _ := valueAt(wanted.Object, blank[:len(blank)-1])
		if fields, isMapping := parent.(map[string]any); isMapping && !isBlank(value) {
			fields[strings.TrimPrefix(blank[len(blank)-1], "f:")] = value
			carried = append(carried, path)
		}
	}
	carryListBlanks(wanted.Object, live, listBlanks)
	payload.Body = escapeForYAML(encode(wanted))
	return payload, carried
}

// blankAlong returns the start of path that leads to a blank in the manifest, or nil.
func blankAlong(manifest map[string]any, path kube.FieldPath) kube.FieldPath {
	for end := 1; end <= len(path); end++ {
		if value, isSet := valueAt(manifest, path[:end]); isSet && isBlank(value) {
			return slices.Clip(path[:end])
		}
	}
	return nil
}
