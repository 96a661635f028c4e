package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Without returns an object's JSON without some fields.
func Without(data []byte, paths []kube.FieldPath) []byte {
	u := &unstructured.Unstructured{}
	if kjson.Unmarshal(data, &u.Object) != nil {
		return data
	}
	for _, path := range paths {
		removePath(u.Object, path)
	}
	return encode(u)
}

// removePath returns node without the field at path. It also removes parents that become empty.
// Removing the key of a list's item removes the whole item.
func removePath(node any, path kube.FieldPath) any {
	switch node := node.(type) {
	case map[string]any:
		key := path[0][min(len("f:"), len(path[0])):]
		if len(path) > 1 && node[key] != nil {
			node[key] = removePath(node[key], path[1:])
		}
		if len(path) == 1 || slices.Contains([]string{"map[]", "[]"}, fmt.Sprint(node[key])) {
			delete(node, key)
		}
	case []any:
		i, keys := findItem(node, path[0])
		if i < 0 {
			return node
		}
		if len(path) == 1 || keys[strings.TrimPrefix(path[1], "f:")] != nil {
			return slices.Delete(node, i, i+1)
		}
		removePath(node[i], path[1:])
	}
	return node
}

// valueAt returns the field at path, and whether node has it.
func valueAt(node any, path kube.FieldPath) (value any, isSet bool) {
	for _, step := range path {
		switch parent := node.(type) {
		case map[string]any:
			node, isSet = parent[strings.TrimPrefix(step, "f:")]
			if !isSet {
				return nil, false
			}
		case []any:
			i, _ := findItem(parent, step)
			if i < 0 {
				return nil, false
			}
			node = parent[i]
		default:
			return nil, false
		}
	}
	return node, true
}

// findItem returns the place of the item that a step such as k:{"name":"app"} names, or -1, and the step's keys.
func findItem(list []any, step string) (place int, keys map[string]any) {
	text, isItem := strings.CutPrefix(step, "k:")
	if !isItem || kjson.Unmarshal([]byte(text), &keys) != nil {
		return -1, nil
	}
	return slices.IndexFunc(list, func(item any) bool {
		for name, value := range keys {
			if keyOf(item, name) != fmt.Sprint(value) {
				return false
			}
		}
		return true
	}), keys
}
