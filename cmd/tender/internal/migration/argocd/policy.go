package argocd

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
)

// adviceByOption has the sync options that are known, in lower case. An option with no advice needs no action.
var adviceByOption = map[string]string{
	"createnamespace": "", "prune": "", "prunelast": "", "delete": "", "replace": "", "serversideapply": "",
	"applyoutofsynconly": "", "respectignoredifferences": "", "failonsharedresource": "", "force": "",
	"clientsideapplymigration": "", "validate": "", "skipdryrunonmissingresource": "", "prunepropagationpolicy": "",

	"force=true":                       annotateObjects,
	"validate=false":                   annotateObjects,
	"skipdryrunonmissingresource=true": annotateObjects,
}

const annotateObjects = "put the option in the annotation argocd.argoproj.io/sync-options of each object that needs it"

// applyPolicy gives an Application's bundles their settings.
func applyPolicy(app application, all []content, r *result) {
	policy := app.spec.SyncPolicy
	automated := policy.Automated
	isAutomated := automated != nil && (automated.Enabled == nil || *automated.Enabled)
	isSkipped := app.object.GetAnnotations()["argocd.argoproj.io/skip-reconcile"] == "true"
	if isSkipped || (!isAutomated && app.status.Sync.Status != "Synced") {
		r.doubt(manualSync, "")
	}
	if len(r.bundles) == 0 && policy.ManagedNamespaceMetadata == nil {
		return
	}
	options := readOptions(policy.SyncOptions, r)
	ignored, unknown := ignoredFields(app.spec.IgnoreDifferences)
	r.doubt(fieldNotConverted, unknown...)

	createsNamespace := options["createnamespace=true"] && app.spec.Destination.Namespace != ""
	if createsNamespace && policy.ManagedNamespaceMetadata != nil && !hasNamespace(all, app) {
		namespace := namespaceBundle(app)
		for _, d := range r.bundles {
			d.dependsOn = append(d.dependsOn, namespace)
		}
		r.bundles = append(r.bundles, namespace)
	}
	for _, d := range r.bundles {
		d.id = app.id
		d.place = r.place
		d.Namespace = app.spec.Destination.Namespace
		d.CreateNamespace = createsNamespace && !d.isNamespace
		d.IgnoreFields = ignored
		d.IsDryRun = r.isDryRun
		d.KeepsRemovedObjects = !isAutomated || !automated.Prune || options["prune=false"] || options["prune=confirm"]
		if options["prunepropagationpolicy=orphan"] {
			d.PrunePropagation = "orphan"
		}
		if !isAutomated || !automated.SelfHeal {
			d.Drift = "report"
		}
	}
}

// readOptions returns the options in lower case, and notes those that need an action.
func readOptions(written []string, r *result) map[string]bool {
	options := map[string]bool{}
	for _, option := range written {
		lower := strings.ToLower(option)
		name, _, _ := strings.Cut(lower, "=")
		switch _, isKnown := adviceByOption[name]; {
		case !isKnown:
			r.doubt(fieldNotConverted, "the sync option "+option)
		case lower == "delete=false" || lower == "delete=confirm":
			r.doubt(fieldNotConverted, option+", so `tender remove` would delete the objects: "+annotateObjects)
		case adviceByOption[lower] != "":
			r.note(settingNotConverted, option+": "+adviceByOption[lower])
		}
		options[lower] = true
	}
	return options
}

// hasNamespace reports whether the app has a manifest of its Namespace, which wins over managedNamespaceMetadata.
func hasNamespace(all []content, app application) bool {
	return slices.ContainsFunc(all, func(c content) bool {
		return slices.ContainsFunc(c.objects, func(o manifests.Object) bool {
			return o.GetKind() == "Namespace" && o.GetName() == app.spec.Destination.Namespace
		})
	})
}

// namespaceBundle is a bundle of its own, because several apps may share it. Argo CD never deletes that Namespace.
func namespaceBundle(app application) *draft {
	wanted := app.spec.SyncPolicy.ManagedNamespaceMetadata
	annotations := map[string]string{"tender/prune": "disabled"}
	maps.Copy(annotations, wanted.Annotations)
	metadata := map[string]any{"name": app.spec.Destination.Namespace, "annotations": annotations}
	if len(wanted.Labels) > 0 {
		metadata["labels"] = wanted.Labels
	}
	content, _ := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
	return &draft{
		Bundle:      migration.Bundle{Files: migration.Files{"namespace.yaml": content}},
		wishes:      suffixed(app.wishes, "namespace"),
		isNamespace: true,
	}
}
