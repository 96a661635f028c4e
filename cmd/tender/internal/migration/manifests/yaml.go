package manifests

import (
	"encoding/json"
	"maps"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func encode(value any) []byte {
	data, _ := json.Marshal(value) // JSON values always encode
	return data
}

// asJSON returns a deep copy that has only the types of JSON, and is never nil.
func asJSON(fields map[string]any) map[string]any {
	copied := map[string]any{}
	if fields != nil {
		_ = kjson.Unmarshal(encode(fields), &copied) // it has just been encoded
	}
	return copied
}

// format returns an object as YAML, with the keys that identify it first.
//
// Flux and tender both substitute in YAML that they make from an object's values. So the quotes
// in this text do not matter to a placeholder, as long as each value reads back as it was.
func format(fields map[string]any) []byte {
	first := []string{"apiVersion", "kind", "metadata"}
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(key string) bool {
		return slices.Contains(first, key)
	})
	var text []byte
	for _, key := range append(first, rest...) {
		if value, ok := fields[key]; ok {
			part, _ := yaml.Marshal(map[string]any{key: value}) // JSON values always encode
			text = append(text, part...)
		}
	}
	return text
}
