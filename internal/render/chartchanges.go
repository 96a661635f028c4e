package render

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// chartChanges is what a chart folder does to Helm's output, with one site's values filled in.
// The zero value changes nothing.
type chartChanges struct {
	specFile  string
	namespace string
	resources []document
	patches   []folderPatch
	images    []chartfolder.Image
}

// folderPatch is one document of an entry under patches.
type folderPatch struct {
	kustomize.Patch
	// own is a strategic merge patch that names its own object. It is zero for a patch with a target.
	own   unstructured.Unstructured
	entry chartfolder.Patch
	// subject describes the patch's objects as the file has them, so with no site's values.
	subject string
}

// Unmatched is one entry under patches or images that matches nothing, and is not optional.
type Unmatched struct {
	// Line is the entry's line in the folder's spec file.
	Line          int
	Message, Hint string
}

// apply adds the resources to a chart's documents, and runs the patches and then the image overrides.
func (c chartChanges) apply(documents []document) ([]document, []Unmatched, error) {
	// The caller may change the documents in place, and may ask again.
	for _, d := range c.resources {
		documents = append(documents, d.clone())
	}
	if len(c.patches)+len(c.images) == 0 {
		return documents, nil, nil
	}
	manifests := make([]kustomize.Manifest, len(documents))
	for i, d := range documents {
		manifests[i] = kustomize.Manifest{Origin: d.origin, Unstructured: unstructured.Unstructured{Object: d.fields}}
	}
	manifests, unmatchedPatches, err := c.applyPatches(manifests)
	if err != nil {
		return nil, nil, err
	}
	manifests, unmatchedImages, err := c.overrideImages(manifests)
	documents = make([]document, len(manifests))
	for i, m := range manifests {
		documents[i] = document{origin: m.Origin, fields: m.Object}
	}
	return documents, slices.Concat(unmatchedPatches, unmatchedImages), err
}

func (c chartChanges) applyPatches(manifests []kustomize.Manifest) ([]kustomize.Manifest, []Unmatched, error) {
	patches := make([]kustomize.Patch, len(c.patches))
	for i, p := range c.patches {
		patches[i] = p.Patch
		if p.own.Object != nil {
			patches[i].Target = kustomize.TargetOf(p.own, manifests, c.namespace)
		}
	}
	manifests, indexes, err := kustomize.ApplyPatches(manifests, patches)
	if failure, ok := errors.AsType[*kustomize.PatchError](err); ok {
		return nil, nil, c.explain(failure)
	}
	var unmatched []Unmatched
	for _, i := range indexes {
		if p := c.patches[i]; !p.entry.Optional {
			unmatched = append(unmatched, c.unmatched(p.entry.Line, "the patch for "+p.subject+" matches no object"))
		}
	}
	return manifests, unmatched, err
}

func (c chartChanges) explain(failure *kustomize.PatchError) error {
	describe := func(cause string) *problem.Problem {
		p := c.patches[failure.Index]
		message := fmt.Sprintf("%s:%d: the patch for %s cannot be applied: %s", c.specFile, p.entry.Line, p.subject, cause)
		return problem.New(problem.InvalidManifest, message).
			WithHint("fix the patch; to see the objects that it gets, remove the patch and run `tender render`")
	}
	return patchFailure{&mask.Error{Full: describe(failure.Detail), Summary: describe(failure.Summary)}}
}

// patchFailure is the error of a patch that matches an object, and cannot be applied to it.
type patchFailure struct{ error }

func (e patchFailure) Unwrap() error { return e.error }

func (c chartChanges) overrideImages(manifests []kustomize.Manifest) ([]kustomize.Manifest, []Unmatched, error) {
	images := make([]kustomize.Image, len(c.images))
	for i, image := range c.images {
		images[i] = kustomize.Image{Name: image.Name, NewName: image.NewName, NewTag: image.NewTag, Digest: image.Digest}
	}
	manifests, indexes, err := kustomize.OverrideImages(manifests, images)
	var unmatched []Unmatched
	for _, i := range indexes {
		// The name is not quoted, since it may have a site's value in it.
		if image := c.images[i]; !image.Optional {
			unmatched = append(unmatched, c.unmatched(image.Line, "the entry under images matches no container's image"))
		}
	}
	return manifests, unmatched, err
}

func (c chartChanges) unmatched(line int, what string) Unmatched {
	return Unmatched{
		Line:    line,
		Message: fmt.Sprintf("%s:%d: %s", c.specFile, line, what),
		Hint: "correct or remove the entry; if only some sites or values have what it is for, add optional: true; " +
			"`tender render` then shows the chart's objects",
	}
}

// namesNamespace reports whether a patch selects its objects by their namespace.
func (c chartChanges) namesNamespace() bool {
	return slices.ContainsFunc(c.patches, func(p folderPatch) bool {
		return p.Target.Namespace != "" || p.own.GetNamespace() != ""
	})
}

// refuseUnmatched returns one error for all the entries, or nil if there are none.
func refuseUnmatched(entries []Unmatched) error {
	var problems []*problem.Problem
	for _, u := range entries {
		problems = append(problems, problem.New(problem.InvalidManifest, u.Message).WithHint(u.Hint))
	}
	return refusal(problems)
}
