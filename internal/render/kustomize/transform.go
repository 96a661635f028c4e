package kustomize

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/types"
)

// indexAnnotation carries an object's position through a build. kustomize keeps
// an annotation with this prefix even if a JSON patch replaces all annotations.
const indexAnnotation = "internal.config.kubernetes.io/tender-index"

// indexed is a manifest with its position among all manifests.
type indexed struct {
	Manifest
	index int
}

// transform runs a kustomization over the manifests that are needed, and leaves the others as they are.
// A build changes details even of an object that it has nothing to do with, and needs many times its size in memory.
//
// A chart may have one object twice, for example as a hook too, which kustomize refuses.
// So each further copy goes into a further build.
func transform(manifests []Manifest, isNeeded func(Manifest) bool, k types.Kustomization) ([]Manifest, error) {
	var done []indexed
	var builds [][]indexed
	copies := map[string]int{}
	for i, m := range manifests {
		if !isNeeded(m) {
			done = append(done, indexed{m, i})
			continue
		}
		id := m.GetKind() + "/" + idOf(m).EffectiveNamespace() + "/" + idOf(m).Name
		if copies[id] == len(builds) {
			builds = append(builds, nil)
		}
		builds[copies[id]] = append(builds[copies[id]], indexed{m, i})
		copies[id]++
	}
	for _, inputs := range builds {
		outputs, err := buildOver(inputs, k)
		if err != nil {
			return nil, err
		}
		done = append(done, outputs...)
	}
	slices.SortStableFunc(done, func(a, b indexed) int { return cmp.Compare(a.index, b.index) })
	result := make([]Manifest, len(done))
	for i, m := range done {
		result[i] = m.Manifest
	}
	return result, nil
}

func buildOver(inputs []indexed, k types.Kustomization) ([]indexed, error) {
	files := map[string][]byte{}
	for i, m := range inputs {
		name := "object-" + strconv.Itoa(i) + ".json"
		files[name], _ = json.Marshal(marked(m.Manifest, i)) // JSON values always encode
		k.Resources = append(k.Resources, name)
	}
	files["kustomization.yaml"], _ = json.Marshal(k) // texts always encode
	names := append(slices.Clone(k.Resources), "kustomization.yaml")
	built, err := Build(names, func(name string) ([]byte, error) { return files[name], nil }, ".",
		func() bool { return false })
	if err != nil {
		return nil, err
	}
	outputs := make([]indexed, len(built))
	position := -1
	for i, object := range built {
		var u unstructured.Unstructured
		if err := kjson.Unmarshal(object.JSON, &u.Object); err != nil {
			return nil, err
		}
		// kustomize keeps the order, so an object that has lost its mark most likely follows the one before.
		position = min(position+1, len(inputs)-1)
		mark, err := strconv.Atoi(u.GetAnnotations()[indexAnnotation])
		if err == nil && mark >= 0 && mark < len(inputs) {
			position = mark
		}
		input := inputs[position]
		unmark(&u, input.Manifest)
		outputs[i] = indexed{Manifest{input.Origin, u}, input.index}
	}
	return outputs, nil
}

// marked returns a copy with the indexAnnotation, and with a name, which kustomize needs.
func marked(m Manifest, position int) map[string]any {
	object := maps.Clone(m.Object)
	metadata := copyOfField(object, "metadata")
	metadata["name"] = idOf(m).Name
	annotations := copyOfField(metadata, "annotations")
	for key, value := range annotations {
		if value == nil {
			annotations[key] = "" // as the API server reads it; kustomize would write the word null
		}
	}
	annotations[indexAnnotation] = strconv.Itoa(position)
	return object
}

// copyOfField replaces a mapping in fields with a copy, which may be changed, and returns the copy.
func copyOfField(fields map[string]any, key string) map[string]any {
	original, _ := fields[key].(map[string]any)
	copied := map[string]any{}
	maps.Copy(copied, original)
	fields[key] = copied
	return copied
}

func unmark(u *unstructured.Unstructured, input Manifest) {
	unstructured.RemoveNestedField(u.Object, "metadata", "annotations", indexAnnotation)
	if annotations, ok, _ := unstructured.NestedMap(u.Object, "metadata", "annotations"); ok && len(annotations) == 0 {
		u.SetAnnotations(nil)
	}
	if input.GetName() == "" && u.GetName() == input.GetGenerateName() {
		u.SetName("")
	}
}
