package plan

import (
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// The marks that tender puts on each object. Neither changes with the revision, so a new revision rewrites only
// the objects that differ.
const (
	BundleLabel = "tender/bundle"
	// OwnerAnnotation is cli-utils' key, so that tender and tools such as kpt respect each other's objects.
	OwnerAnnotation = "config.k8s.io/owning-inventory"
)

// Owner is the bundle that objects are applied for.
type Owner struct {
	Site, Bundle string
}

func (o Owner) String() string { return o.Site + "/" + o.Bundle }

// Selector matches the objects that may be the owner's.
func (o Owner) Selector() string { return BundleLabel + "=" + o.Bundle }

// Marked reports whether tender has applied the object with mark as its OwnerAnnotation. The annotation alone
// proves nothing, because controllers copy annotations to their children.
func Marked(live *kube.Live, mark string) bool {
	return mark != "" && live.Annotations[OwnerAnnotation] == mark && live.Fields != ""
}

// Claimant names the bundle or the other tool that manages the object, for a message. It returns "" if none does.
func Claimant(live *kube.Live) string {
	mark := live.Annotations[OwnerAnnotation]
	labels := live.Labels
	annotations := live.Annotations
	switch {
	case Marked(live, mark):
		return "the tender bundle " + mark
	case mark != "" && labels[BundleLabel] == "":
		return "the inventory " + mark
	case labels["kustomize.toolkit.fluxcd.io/name"] != "":
		return "the Flux Kustomization " + labels["kustomize.toolkit.fluxcd.io/name"]
	case labels["helm.toolkit.fluxcd.io/name"] != "":
		return "the Flux HelmRelease " + labels["helm.toolkit.fluxcd.io/name"]
	case annotations["argocd.argoproj.io/tracking-id"] != "", labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	case annotations["meta.helm.sh/release-name"] != "":
		return "the Helm release " + annotations["meta.helm.sh/release-name"]
	default:
		return ""
	}
}

// OfSite reports whether the object has the marks of one of the site's bundles. They may only have been copied.
func OfSite(live *kube.Live, site string) bool {
	return live.Labels[BundleLabel] != "" && strings.HasPrefix(live.Annotations[OwnerAnnotation], site+"/")
}

// MarkedBy returns the bundle of the owner's site that applied the object, or "".
func (o Owner) MarkedBy(live *kube.Live) string {
	mark := live.Annotations[OwnerAnnotation]
	if bundle, ok := strings.CutPrefix(mark, o.Site+"/"); ok && Marked(live, mark) {
		return bundle
	}
	return ""
}

// FormerManagers are the field managers whose fields tender takes over when it adopts an object.
// The list is short on purpose: a controller's fields, such as a claim's volume, must stay.
var FormerManagers = []string{
	"kustomize-controller", "helm-controller", "argocd-controller", "argocd-application-controller", "helm",
	"kubectl-client-side-apply", "kubectl", "before-first-apply",
}

// Creators are the field managers from which tender takes over only the fields that the manifest also sets.
// Their other fields never came from a manifest, like the keys of a Secret that was created on site.
var Creators = []string{"kubectl-create"}
