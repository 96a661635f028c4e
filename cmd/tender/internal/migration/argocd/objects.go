package argocd

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render"
)

const (
	appKind         = "Application"
	setKind         = "ApplicationSet"
	secretTypeLabel = "argocd.argoproj.io/secret-type"
)

// idOf takes an object with no namespace to be in Argo CD's usual one.
func idOf(o render.Object) string {
	return o.GetKind() + "/" + cmp.Or(o.GetNamespace(), "argocd") + "/" + o.GetName()
}

func isArgoKind(o render.Object, kinds ...string) bool {
	return o.GroupVersionKind().Group == "argoproj.io" && slices.Contains(kinds, o.GetKind())
}

func isApp(o render.Object) bool { return isArgoKind(o, appKind, setKind) }

// belongsToArgoCD is false for the kinds of Argo Rollouts and Argo Workflows, which have the same API group.
func belongsToArgoCD(o render.Object) bool {
	labels := o.GetLabels()
	return isArgoKind(o, appKind, setKind, "AppProject", "ArgoCD") ||
		labels["app.kubernetes.io/part-of"] == "argocd" ||
		(o.GetKind() == "Secret" && labels[secretTypeLabel] != "")
}

var (
	appKindLine  = lazy.Regexp(`kind"?:\s*["']?Application(Set)?\b`)
	argoKindLine = lazy.Regexp(`kind"?:\s*["']?(Application(Set)?|AppProject)\b|` + secretTypeLabel)
)

// mentions reports whether a file in a folder or below it has an object of Argo CD that the pattern finds.
func mentions(files migration.Files, dir string, pattern *regexp.Regexp) bool {
	for name, content := range files {
		if migration.IsBelow(name, dir) && hasArgoObject(name, content, pattern) {
			return true
		}
	}
	return false
}

func hasArgoObject(name string, content []byte, pattern *regexp.Regexp) bool {
	isManifest := render.IsManifestName(name) || strings.HasSuffix(name, ".tpl")
	return isManifest && strings.Contains(string(content), "argoproj.io/") && pattern.Match(content)
}

// noteSettings finds the settings of a project or of Argo CD itself that change how apps are synced.
func noteSettings(o render.Object) []migration.Note {
	var details []string
	has := func(field string) bool {
		value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", field)
		return isArgoKind(o, "AppProject") && !isUnset(value)
	}
	if has("syncWindows") {
		details = append(details, "spec.syncWindows: set window on the project's bundles")
	}
	if has("destinationServiceAccounts") {
		details = append(details, "spec.destinationServiceAccounts: set serviceAccount on the project's bundles")
	}
	if o.GetKind() == "ConfigMap" && o.GetName() == "argocd-cm" {
		data, _ := o.Object["data"].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			if advice := adviceForSetting(key, data[key]); advice != "" {
				details = append(details, key+": "+advice)
			}
		}
	}
	var notes []migration.Note
	for _, detail := range details {
		notes = append(notes, migration.Note{Cause: settingNotConverted, Object: idOf(o), Detail: detail})
	}
	return notes
}

// legacyLabel is the only tracking label that Argo CD also puts in pod templates.
const legacyLabel = "applications.argoproj.io/app-name"

func adviceForSetting(key string, value any) string {
	switch {
	case key == "application.instanceLabelKey" && value == legacyLabel:
		return "add this label to the pod templates in the bundles, or the pods restart when tender takes over"
	case key == "resource.customizations", strings.HasPrefix(key, "resource.customizations.ignoreDifferences."):
		return "add the ignored fields to the bundles' ignoreFields"
	case strings.HasPrefix(key, "resource.customizations.health.") && !strings.HasSuffix(key, "_Application"):
		return "write a rule under the bundles' healthChecks"
	default:
		return ""
	}
}
