package output

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
)

type object = metav1.PartialObjectMetadata

// objectsOf returns nothing for a bundle that is encrypted, or that does not render.
func objectsOf(ctx context.Context, job render.Job, settings render.Settings) (objects []object) {
	out, _ := render.Render(ctx, job, settings) // the check reports an error
	for _, manifest := range out.Manifests {
		var o object
		_ = json.Unmarshal(manifest.JSON, &o) // a field of the wrong type leaves the others usable
		objects = append(objects, o)
	}
	return objects
}

// inspectChart finds what only shows once a chart has been downloaded.
func (d *draft) inspectChart(ctx context.Context, b *migration.Bundle, settings render.Settings) {
	objectsAt := func(stage helm.Stage) []object {
		job := render.Job{Files: b.Files, AcceptsUnread: true, LacksSiteValues: true, Target: helm.Target{Stage: stage}}
		return objectsOf(ctx, job, settings)
	}
	installed := objectsAt(helm.Stage{Revision: 1})
	for _, o := range installed {
		if isFluxApp(o) && !d.appHasNote(b, migration.ChartMakesFluxObjects.Code) {
			d.doubt(migration.ChartMakesFluxObjects, b, o.Kind+"/"+o.Name)
		}
	}
	if b.WasAlwaysAnInstall {
		// The revision stays, since a Job that has the revision in its name is meant to be replaced.
		d.compareWithArgoCD(b, installed, objectsAt(helm.Stage{Revision: 1, IsUpgrade: true}))
	}
}

func isFluxApp(o object) bool {
	kind := o.GroupVersionKind().GroupKind().String()
	return kind == "Kustomization.kustomize.toolkit.fluxcd.io" || kind == "HelmRelease.helm.toolkit.fluxcd.io"
}

// compareWithArgoCD finds the Applications that a chart makes, and the objects that it drops at an upgrade,
// which never happened under Argo CD.
func (d *draft) compareWithArgoCD(b *migration.Bundle, installed, upgraded []object) {
	for _, o := range installed {
		isSame := func(other object) bool {
			return other.Kind == o.Kind && other.Namespace == o.Namespace && other.Name == o.Name
		}
		isHook := o.Annotations["helm.sh/hook"]+o.Annotations["argocd.argoproj.io/hook"] != ""
		switch {
		case o.GroupVersionKind().Group == "argoproj.io" && (o.Kind == "Application" || o.Kind == "ApplicationSet"):
			d.makesApps[b.Name] = true
			d.doubt(chartMakesApps, b, o.Kind+"/"+o.Name)
		case upgraded != nil && !isHook && !slices.ContainsFunc(upgraded, isSame):
			d.doubt(onlyAtInstall, b, o.Kind+"/"+o.Name)
		}
	}
}
