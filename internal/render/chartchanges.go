package render

import (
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

// Warning is the message for an entry that may match at a site.
func (u Unmatched) Warning() string {
	return "Warning: " + u.Message + ", unless a site's values change that. To find out, run `tender render`."
}

// apply adds the resources to a chart's documents, and runs the patches and then the image overrides.
func (c chartChanges) apply(documents []document) ([]document, []Unmatched, error) {
	for _, d := range c.resources {
		isSame := func(other document) bool {
			return d.metadata("name") != "" && other.metadata("name") == d.metadata("name") &&
				other.collection(c.namespace) == d.collection(c.namespace)
		}
		if i := slices.IndexFunc(documents, isSame); i >= 0 {
			message := d.origin + ": the object is also in " + documents[i].origin
			return nil, nil, problem.New(problem.DuplicateObject, message).
				WithHint("remove the object from resources, and change the chart's object with a patch")
		}
		// The caller may change the documents in place, and may ask again.
		documents = append(documents, d.clone())
	}
	manifests := make([]kustomize.Manifest, len(documents))
	for i, d := range documents {
		manifests[i] = kustomize.Manifest{Origin: d.origin, Unstructured: unstructured.Unstructured{Object: d.fields}}
	}
	var unmatched []Unmatched
	for _, step := range c.steps() {
		changed, matched, failure := step.apply(manifests)
		if failure != nil {
			return nil, nil, c.explain(step, failure)
		}
		if !matched && !step.isOptional {
			unmatched = append(unmatched, c.unmatched(step.line, step.subject+" matches no object"))
		}
		manifests = changed
	}
	documents = make([]document, len(manifests))
	for i, m := range manifests {
		documents[i] = document{origin: m.Origin, fields: m.Object}
	}
	return documents, unmatched, nil
}

// changeStep is one patch or one image override. Each sees the objects as the step before has left them.
type changeStep struct {
	apply      func([]kustomize.Manifest) (changed []kustomize.Manifest, matched bool, _ *kustomize.Failure)
	subject    string
	line       int
	isOptional bool
}

func (c chartChanges) steps() (steps []changeStep) {
	for _, p := range c.patches {
		apply := func(manifests []kustomize.Manifest) ([]kustomize.Manifest, bool, *kustomize.Failure) {
			if p.own.Object != nil {
				p.Target = kustomize.TargetOf(p.own, manifests, c.namespace)
			}
			return p.Apply(manifests)
		}
		steps = append(steps, changeStep{apply, "the patch for " + p.subject, p.entry.Line, p.entry.Optional})
	}
	for _, image := range c.images {
		override := kustomize.Image{
			Name: image.Name, NewName: image.NewName, NewTag: image.NewTag, Digest: image.Digest,
		}
		// The name is not quoted, since it may have a site's value in it.
		steps = append(steps, changeStep{override.Apply, "the entry under images", image.Line, image.Optional})
	}
	return steps
}

func (c chartChanges) explain(step changeStep, failure *kustomize.Failure) error {
	describe := func(cause string) *problem.Problem {
		message := fmt.Sprintf("%s:%d: %s cannot be applied: %s", c.specFile, step.line, step.subject, cause)
		return problem.New(problem.InvalidManifest, message).
			WithHint("fix the entry; to see the objects that it gets, remove the entry and run `tender render`")
	}
	return patchFailure{&mask.Error{Full: describe(failure.Detail), Summary: describe(failure.Summary)}}
}

// patchFailure is the error of a change that matches an object, and cannot be applied to it.
type patchFailure struct{ error }

func (e patchFailure) Unwrap() error { return e.error }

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

// usesSelectors reports whether a patch selects its objects by their labels or annotations.
func (c chartChanges) usesSelectors() bool {
	return slices.ContainsFunc(c.patches, func(p folderPatch) bool {
		return p.Target.LabelSelector+p.Target.AnnotationSelector != ""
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
