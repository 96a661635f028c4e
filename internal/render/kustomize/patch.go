package kustomize

import (
	"bytes"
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

// Failure says why a patch or an image override cannot be applied.
type Failure struct {
	// Detail may quote the objects and the patch. Summary quotes nothing.
	Detail, Summary string
}

// Apply returns the manifests after the patch, and whether the patch has matched any.
// The remark on Build about the process applies here too.
func (p Patch) Apply(manifests []Manifest) (patched []Manifest, matched bool, _ *Failure) {
	selects, err := p.Target.selector()
	if err != nil {
		const summary = "the target has a pattern or a selector that is not valid"
		return nil, false, &Failure{Detail: summary + ": " + err.Error(), Summary: summary}
	}
	if !slices.ContainsFunc(manifests, selects) {
		return manifests, false, nil
	}
	for _, m := range manifests {
		// kustomize merges the ports of built-in kinds alone, and only in a strategic merge patch.
		if bytes.HasPrefix(p.JSON, []byte("{")) && selects(m) && IsNamespaced(m.GetAPIVersion(), m.GetKind()) {
			nameProtocols(m.Object)
		}
	}
	k := types.Kustomization{Patches: []types.Patch{{Patch: string(p.JSON), Target: p.Target.native()}}}
	patched, err = transform(manifests, selects, k)
	if err == nil && bytes.Contains(p.JSON, []byte(`"$patch":"delete"`)) {
		return patched, true, nil
	}
	isNamesake := func(a, b Manifest) bool { return idOf(a) == idOf(b) }
	if err == nil && !slices.EqualFunc(manifests, patched, isNamesake) {
		// kustomize follows a new name in the objects that refer to it. CRDs would only cost memory.
		mayRefer := func(m Manifest) bool { return m.GetKind() != "CustomResourceDefinition" || selects(m) }
		patched, err = transform(manifests, mayRefer, k)
	}
	return patched, true, checkChange(manifests, patched, err)
}

// checkChange turns kustomize's error into a *Failure. It also refuses a result that lacks an object,
// which a site would prune.
func checkChange(before, after []Manifest, err error) *Failure {
	if quoting, ok := errors.AsType[*mask.Error](err); ok {
		detail := quoting.Full.Message
		return &Failure{Detail: detail, Summary: cmp.Or(errorKinds.First(detail), "kustomize failed")}
	}
	if err != nil {
		return &Failure{Detail: err.Error(), Summary: "kustomize failed"}
	}
	if len(after) != len(before) {
		const summary = "kustomize would drop an object, as it does with local config or a kind that ends in List"
		return &Failure{Detail: summary, Summary: summary}
	}
	return nil
}
