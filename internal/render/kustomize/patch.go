package kustomize

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tender-edge/tender/internal/base/mask"
)

// Manifest is an object to patch, with the name of the place that it came from.
type Manifest struct {
	Origin string
	unstructured.Unstructured
}

// Patch is one strategic merge patch, or one list of JSON patch operations.
type Patch struct {
	JSON   []byte
	Target Target
}

// PatchError says that the patch at Index cannot be applied.
type PatchError struct {
	Index int
	// Detail may quote the objects and the patch. Summary quotes nothing.
	Detail, Summary string
}

func (e *PatchError) Error() string { return e.Summary }

// ApplyPatches applies the patches in order, and returns the indexes of those that match no object.
// The remark on Build about the process applies here too.
func ApplyPatches(manifests []Manifest, patches []Patch) (patched []Manifest, unmatched []int, err error) {
	if len(patches) == 0 {
		return manifests, nil, nil
	}
	selectors := make([]func(Manifest) bool, len(patches))
	for i, p := range patches {
		if selectors[i], err = p.Target.selector(); err != nil {
			const summary = "the target has a pattern or a selector that is not valid"
			return nil, nil, &PatchError{Index: i, Detail: summary + ": " + err.Error(), Summary: summary}
		}
	}
	// CRDs are most of a chart's bytes, and kustomize needs many times an object's size in memory.
	isNeeded := func(m Manifest) bool {
		return m.GetKind() != "CustomResourceDefinition" ||
			slices.ContainsFunc(selectors, func(selects func(Manifest) bool) bool { return selects(m) })
	}
	patched, err = transform(manifests, isNeeded, withPatches(patches))
	if err != nil {
		return nil, nil, blame(err, manifests, isNeeded, patches)
	}
	for i, selects := range selectors {
		// A patch may delete its object, or select it by a label that an earlier patch has added.
		if !slices.ContainsFunc(manifests, selects) && !slices.ContainsFunc(patched, selects) {
			unmatched = append(unmatched, i)
		}
	}
	return patched, unmatched, nil
}

func withPatches(patches []Patch) types.Kustomization {
	var k types.Kustomization
	for _, p := range patches {
		k.Patches = append(k.Patches, types.Patch{Patch: string(p.JSON), Target: p.Target.native()})
	}
	return k
}

// blame finds the first patch that fails, since kustomize's error does not name it.
// It returns cause if the objects fail with no patch at all.
func blame(cause error, manifests []Manifest, isNeeded func(Manifest) bool, patches []Patch) error {
	for count := range len(patches) + 1 {
		_, err := transform(manifests, isNeeded, withPatches(patches[:count]))
		if err == nil {
			continue
		}
		quoting, ok := errors.AsType[*mask.Error](err)
		if count == 0 || !ok {
			break
		}
		detail := quoting.Full.Message
		return &PatchError{Index: count - 1, Detail: detail, Summary: cmp.Or(errorKinds.First(detail), "kustomize failed")}
	}
	return cause
}
