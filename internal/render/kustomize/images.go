package kustomize

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"
)

// Image is an entry of a kustomization's images.
type Image types.Image

// Apply is Patch.Apply for an image override.
func (image Image) Apply(manifests []Manifest) (changed []Manifest, matched bool, _ *Failure) {
	// kustomize reads the name as a pattern, and takes an invalid one to match nothing.
	pattern, err := regexp.Compile("^" + image.Name + `(:[\w.{}-]*)?(@.+)?$`)
	hasImage := func(m Manifest) bool {
		return err == nil && slices.ContainsFunc(imagesIn(m.Object), pattern.MatchString)
	}
	if !slices.ContainsFunc(manifests, hasImage) {
		return manifests, false, nil
	}
	changed, failure := transform(manifests, hasImage, types.Kustomization{Images: []types.Image{types.Image(image)}})
	return changed, true, checkChange(manifests, changed, failure)
}

// imagesIn returns the images in the fields that kustomize overrides.
func imagesIn(value any) (found []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			found = append(found, imagesIn(item)...)
		}
	case map[string]any:
		for key, inner := range value {
			if items, isList := inner.([]any); isList && imageFields[key] != nil {
				found = append(found, textsAt(items, imageFields[key])...)
			}
			found = append(found, imagesIn(inner)...)
		}
	}
	return found
}

func textsAt(items []any, field []string) (texts []string) {
	for _, item := range items {
		fields, _ := item.(map[string]any)
		if text, ok, _ := unstructured.NestedString(fields, field...); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// imageFields has, by the key of a list, the field of its items that names an image.
var imageFields = map[string][]string{
	"containers": {"image"}, "initContainers": {"image"}, "volumes": {"image", "reference"},
}
