package flux

import (
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
)

// installation is Flux's own installation.
type installation struct {
	// apps are the HelmReleases and FluxInstances that install Flux.
	apps map[ref]bool
	// settings is the text of everything that can have the controllers' flags.
	settings string
}

// fluxCharts are the charts that install Flux.
var fluxCharts = []string{"flux-operator", "flux-instance", "flux2"}

// syncChart makes a GitRepository and a Kustomization.
const syncChart = "flux2-sync"

// fluxAccounts are the ServiceAccounts of Flux's installation. They may do anything, and they go when Flux does.
var fluxAccounts = []string{"kustomize-controller", "helm-controller", "flux-operator"}

func findInstallation(c *cluster) installation {
	own := installation{apps: map[ref]bool{}}
	for _, o := range c.ofKind("") {
		if o.kind == "FluxInstance" || (o.kind == kindRelease && installsFlux(c, o)) {
			own.apps[o.ref] = true
			own.settings += encode(o.actual.Object["spec"])
		}
	}
	for _, k := range c.kustomizations {
		for _, o := range k.objects {
			if o.name == "helm-controller" {
				own.settings += encode(o.actual.Object["spec"])
			}
		}
	}
	return own
}

// installsFlux is false for a release of syncChart whose Kustomization is not in the input.
func installsFlux(c *cluster, release *object) bool {
	name := chartName(c, release)
	if name != syncChart {
		return slices.Contains(fluxCharts, name)
	}
	synced := textAt(release.actual.Object, "spec", "values", "kustomization", "spec", "path")
	return c.in.Objects != nil || manifests.Clean(synced) == manifests.Clean(c.in.Path)
}

// chartName returns "" if the input does not tell the name.
func chartName(c *cluster, release *object) string {
	spec, _, _ := migration.ReadSpec[releaseSpec](release.actual) // the conversion reports the error
	if from := c.objects[spec.ChartRef.from(release.ref)]; from != nil {
		return path.Base(textAt(from.actual.Object, "spec", "url") + textAt(from.actual.Object, "spec", "chart"))
	}
	return spec.Chart.Spec.Chart
}

// has reports whether the object is a part of the installation.
func (own installation) has(o *object) bool {
	if o.isFlux() {
		return own.apps[o.ref]
	}
	// Users put the label on objects that only relate to Flux too, such as its monitors, but not the version.
	labels := o.actual.GetLabels()
	isLabeled := labels["app.kubernetes.io/part-of"] == "flux" && labels["app.kubernetes.io/version"] != ""
	return isLabeled || path.Base(o.written.File) == "gotk-components.yaml"
}

func (own installation) hasFeatureGate(name string) bool {
	return strings.Contains(own.settings, name+"=true")
}
