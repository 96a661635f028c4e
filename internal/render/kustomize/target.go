package kustomize

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// Target selects the objects of a patch. All fields but the two selectors are regular expressions.
type Target struct {
	Group, Version, Kind, Name, Namespace, LabelSelector, AnnotationSelector string
}

func (t Target) native() *types.Selector {
	gvk := resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}
	return &types.Selector{
		ResId:         resid.ResId{Gvk: gvk, Name: t.Name, Namespace: t.Namespace},
		LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector,
	}
}

// selector returns a test that selects the same objects as kustomize does.
func (t Target) selector() (func(Manifest) bool, error) {
	patterns, badPattern := types.NewSelectorRegex(t.native())
	byLabel, badLabel := labels.Parse(t.LabelSelector)
	byAnnotation, badAnnotation := labels.Parse(t.AnnotationSelector)
	return func(m Manifest) bool {
		id := idOf(m)
		return patterns.MatchGvk(id.Gvk) && patterns.MatchName(id.Name) &&
			patterns.MatchNamespace(id.EffectiveNamespace()) &&
			byLabel.Matches(labels.Set(m.GetLabels())) && byAnnotation.Matches(labels.Set(m.GetAnnotations()))
	}, errors.Join(badPattern, badLabel, badAnnotation)
}

// idOf names an object that has only a generateName by that prefix.
func idOf(m Manifest) resid.ResId {
	gvk := m.GroupVersionKind()
	name := cmp.Or(m.GetName(), m.GetGenerateName())
	return resid.NewResIdWithNamespace(resid.NewGvk(gvk.Group, gvk.Version, gvk.Kind), name, m.GetNamespace())
}

// TargetOf returns the target of a strategic merge patch that names its own object.
//
// Some charts write the release's namespace into their objects, and others do not. The author of a patch
// need not know which: the patch may give that namespace or leave it out.
func TargetOf(patch unstructured.Unstructured, manifests []Manifest, releaseNamespace string) Target {
	id := idOf(Manifest{Unstructured: patch})
	quote := regexp.QuoteMeta
	target := Target{Group: quote(id.Group), Kind: quote(id.Kind), Name: quote(id.Name)}
	if patch.GetAPIVersion() != "" && id.Group == "" {
		target.Group = "()" // only the core group; an empty pattern would match any
	}
	in := func(namespace string) Target {
		id.Namespace = namespace
		target.Namespace = quote(id.EffectiveNamespace())
		return target
	}
	written := patch.GetNamespace()
	exact := in(written)
	selects, _ := exact.selector() // quoted text is a valid pattern
	switch {
	case slices.ContainsFunc(manifests, selects):
		return exact
	case written == "":
		return in(releaseNamespace)
	case written == releaseNamespace:
		return in("")
	default:
		return exact
	}
}
