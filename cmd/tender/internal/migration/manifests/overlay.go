package manifests

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// Overlay has fields of a kustomization, such as "namespace", "patches" or "components", as any values that encode
// to JSON. Its paths are relative to the folder that is built.
//
// Flux and Argo CD edit the folder's own kustomization, and so does Build. A text replaces the folder's text, and
// a mapping is merged. A list is appended, but an item of images or replicas replaces the item with the same name.
// Empty values are ignored.
type Overlay map[string]any

// rootKustomization returns the name and the fields of the folder's kustomization, with the overlay in it.
func rootKustomization(files migration.Files, dir string, overlay Overlay) (string, map[string]any, error) {
	fields := map[string]any{}
	name := KustomizationIn(files, dir)
	if name == "" {
		names := below(files, dir)
		if names == nil {
			return "", nil, fmt.Errorf("%s: %w", dir, ErrNoFolder)
		}
		name = path.Join(dir, kustomizationFile)
		fields = newKustomization(findResources(files, dir, names))
	} else if yaml.Unmarshal(files[name], &fields) != nil {
		return "", nil, fmt.Errorf("%s is not a valid kustomization", name)
	}
	fields = asJSON(fields)
	for key, value := range asJSON(overlay) {
		if merged := merge(key, fields[key], value); merged != nil {
			fields[key] = merged
		}
	}
	return name, fields, nil
}

const kustomizationFile = "kustomization.yaml"

func newKustomization(resources []string) map[string]any {
	return map[string]any{
		"apiVersion": "kustomize.config.k8s.io/v1beta1",
		"kind":       "Kustomization",
		"resources":  resources,
	}
}

// isEmpty reports whether a kustomization has nothing to build. kustomize refuses such a file, and Flux does not.
func isEmpty(fields map[string]any) bool {
	for key, value := range fields {
		items, isList := value.([]any)
		isSet := value != nil && (!isList || len(items) > 0)
		if isSet && key != "apiVersion" && key != "kind" {
			return false
		}
	}
	return true
}

// findResources lists what Flux puts in the kustomization that it generates. names are relative to dir.
func findResources(files migration.Files, dir string, names []string) []string {
	resources := []string{}
	for _, name := range names {
		resource := ""
		if ext := path.Ext(name); (ext == ".yaml" || ext == ".yml") && path.Base(name) != ".sops.yaml" {
			resource = name
		}
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			if HasKustomization(files, path.Join(dir, parent)) {
				resource = parent
			}
		}
		if resource != "" && !slices.Contains(resources, resource) {
			resources = append(resources, resource)
		}
	}
	return resources
}

func merge(key string, own, added any) any {
	switch added := added.(type) {
	case map[string]any:
		fields, _ := own.(map[string]any)
		if fields == nil && len(added) > 0 {
			return added
		}
		maps.Copy(fields, added)
		return own
	case []any:
		items, _ := own.([]any)
		for _, item := range added {
			if key == "images" || key == "replicas" {
				items = slices.DeleteFunc(items, func(old any) bool { return nameOf(old) == nameOf(item) })
			}
			items = append(items, item)
			own = items
		}
		return own
	default:
		if added == nil || added == "" {
			return own
		}
		return added
	}
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
