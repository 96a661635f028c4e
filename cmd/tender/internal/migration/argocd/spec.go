package argocd

import (
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// unused is a field that changes neither the objects nor how tender must apply them.
type unused = json.RawMessage

// appSpec has the fields of an Application that are carried over, or have a note of their own.
type appSpec struct {
	Source            map[string]any
	Sources           []map[string]any
	Destination       struct{ Server, Name, Namespace string }
	SyncPolicy        syncPolicy
	IgnoreDifferences []ignoreRule

	Project, Info, RevisionHistoryLimit unused
}

type syncPolicy struct {
	Automated *struct {
		Prune, SelfHeal bool
		Enabled         *bool
		AllowEmpty      unused
	}
	SyncOptions              []string
	ManagedNamespaceMetadata *struct{ Labels, Annotations map[string]string }
	Retry                    unused
}

type ignoreRule struct {
	Group, Kind, Name, Namespace    string
	JSONPointers, JQPathExpressions []string
}

type sourceSpec struct {
	RepoURL, Path, TargetRevision, Chart, Ref string

	Helm      *helmSpec
	Kustomize *kustomizeSpec
	Directory *directorySpec
	Plugin    map[string]any
	Name      unused
}

type helmSpec struct {
	ReleaseName, Namespace, Values    string
	ValuesObject                      map[string]any
	ValueFiles                        []string
	IgnoreMissingValueFiles, SkipCrds bool
	Parameters                        []parameter
	FileParameters                    []struct{ Name, Path string }

	Version, PassCredentials, SkipTests unused
}

type parameter struct {
	Name, Value string
	ForceString bool
}

type kustomizeSpec struct {
	NamePrefix, NameSuffix, Namespace string
	Images, Components                []string
	CommonLabels, CommonAnnotations   map[string]string
	Patches                           []map[string]any
	Replicas                          []struct {
		Name  string
		Count intstr.IntOrString
	}

	LabelWithoutSelector, LabelIncludeTemplates        bool
	CommonAnnotationsEnvsubst, IgnoreMissingComponents bool
	// Without these, Argo CD fails where it would otherwise replace a value.
	ForceCommonLabels, ForceCommonAnnotations unused
	// These are only for helmCharts.
	KubeVersion, APIVersions unused
}

type directorySpec struct {
	Recurse, DisableExtensionFilter bool
	Include, Exclude                string
	Jsonnet                         unused
}

// appStatus is what a dump tells of the last sync.
type appStatus struct {
	Sync struct {
		revisions
		Status string
	}
	History             []revisions
	Resources           []resourceStatus
	SourceType          string
	SourceTypes         []string
	ControllerNamespace string
}

type resourceStatus struct {
	Group, Kind, Namespace, Name string
	Hook, RequiresPruning        bool
}

type revisions struct {
	Revision  string
	Revisions []string
}

// revision returns the commit or the chart version that runs of the source at an index, or "".
// For an app that is not synced, Sync has the revision that Argo CD would apply next.
func (s appStatus) revision(index int) string {
	running := s.Sync.revisions
	if s.Sync.Status != "Synced" && len(s.History) > 0 {
		running = s.History[len(s.History)-1]
	}
	if index < len(running.Revisions) {
		return running.Revisions[index]
	}
	if index == 0 {
		return running.Revision
	}
	return ""
}

func isUnset(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == false || value == ""
	}
}

// mergePatch returns fields with a JSON merge patch applied. It changes neither of the two.
func mergePatch(fields, patch map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, fields)
	for key, value := range patch {
		own, _ := merged[key].(map[string]any)
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case map[string]any:
			merged[key] = mergePatch(own, value)
		default:
			merged[key] = value
		}
	}
	return merged
}
