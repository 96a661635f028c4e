package flux

import (
	"cmp"
	"encoding/json"

	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// The types in this file have every field of Flux that is known. A field that they lack gets a note.

// ignored is a field that has no effect on the objects that are applied.
type ignored = json.RawMessage

// reference is a field that names another object.
type reference struct{ APIVersion, Kind, Name, Namespace string }

// from returns the object that is meant when the reference is in the given one.
func (r reference) from(holder ref) ref {
	return ref{r.Kind, cmp.Or(r.Namespace, holder.namespace), r.Name}
}

type commonSpec struct {
	Timeout, TargetNamespace, ServiceAccountName string
	Suspend                                      bool
	KubeConfig                                   *json.RawMessage
	DependsOn                                    []struct{ Name, Namespace, ReadyExpr string }
	CommonMetadata                               struct{ Labels, Annotations map[string]string }
	HealthCheckExprs                             []healthExpressions
	Interval                                     ignored
}

type healthExpressions struct {
	APIVersion, Kind, Current, Failed string
	InProgress                        ignored
}

type ignoreRule struct {
	Paths  []string
	Target chartfolder.Target
}

// kustomizeEdits are the fields that a Kustomization and a post-renderer share.
type kustomizeEdits struct {
	Patches []struct {
		Patch  string
		Target *chartfolder.Target
	}
	Images                []image
	PatchesStrategicMerge []json.RawMessage
	PatchesJSON6902       []struct {
		Patch  json.RawMessage
		Target chartfolder.Target
	}
}

type image struct {
	Name    string `json:"name"`
	NewName string `json:"newName,omitempty"`
	NewTag  string `json:"newTag,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

type kustomizationSpec struct {
	commonSpec
	kustomizeEdits
	SourceRef                                   reference
	Path, NamePrefix, NameSuffix                string
	Components, BuildMetadata                   []string
	Prune, Wait, Force, IgnoreMissingComponents bool
	HealthChecks                                []json.RawMessage
	Ignore                                      []ignoreRule
	Decryption                                  *json.RawMessage
	PostBuild                                   postBuild

	RetryInterval, DeletionPolicy, Validation ignored
}

type postBuild struct {
	SubstituteStrategy string
	Substitute         map[string]string
	SubstituteFrom     []struct {
		Kind, Name string
		Optional   bool
	}
}

type releaseSpec struct {
	commonSpec
	Chart struct {
		Spec     chartSpec
		Metadata ignored
	}
	ChartRef                                          reference
	ReleaseName, StorageNamespace, PostRenderStrategy string
	Install, Upgrade                                  helmAction
	Values                                            map[string]any
	ValuesFrom                                        []valuesReference
	PostRenderers                                     []struct{ Kustomize kustomizeEdits }
	DriftDetection                                    struct {
		Mode   string
		Ignore []ignoreRule
	}

	MaxHistory, PersistentClient, Test, Rollback, Uninstall, WaitStrategy ignored
}

type helmAction struct {
	Timeout, CRDs                                                      string
	SkipCRDs, CreateNamespace                                          bool
	DisableHooks, DisableWait, DisableSchemaValidation, PreserveValues bool

	Strategy, Remediation, Replace, Force, CleanupOnFail, ServerSideApply, ChartNameChangeStrategy ignored
	DisableTakeOwnership, DisableWaitForJobs, DisableOpenAPIValidation                             ignored
}

type valuesReference struct {
	Kind, Name, ValuesKey, TargetPath string
	Optional, Literal                 bool
}

// chartSpec is the spec of a HelmChart, and the template of one in a HelmRelease.
type chartSpec struct {
	Chart, Version, ReconcileStrategy, ValuesFile string
	SourceRef                                     reference
	ValuesFiles                                   []string
	IgnoreMissingValuesFiles, Suspend             bool
	Verify                                        *verification
	Interval                                      ignored
}

type verification struct {
	Provider          string
	SecretRef         reference
	MatchOIDCIdentity ignored
}

// sourceSpec is the spec of a GitRepository, an OCIRepository or a HelmRepository.
type sourceSpec struct {
	URL, Type, Provider, ServiceAccountName string
	Ref                                     sourceVersion
	Insecure, Suspend                       bool
	SecretRef, CertSecretRef                reference
	Verify                                  *struct {
		verification
		Mode ignored
	}
	Ignore         string
	SparseCheckout []string
	Include        []struct {
		Repository       reference
		FromPath, ToPath string
	}

	Interval, Timeout, LayerSelector, ProxySecretRef, PassCredentials, AccessFrom ignored
	RecurseSubmodules, GitImplementation                                          ignored
}

type sourceVersion struct{ Branch, Tag, Semver, SemverFilter, Name, Commit, Digest string }

// String returns the field that Flux goes by.
func (v sourceVersion) String() string {
	return cmp.Or(v.Digest, v.Commit, v.Name, v.Semver, v.Tag, v.Branch)
}

type generatorSpec struct {
	Sources []struct {
		reference
		Alias string
	}
	Artifacts []struct {
		Name, Revision string
		Copy           []copyRule
		OriginRevision ignored
	}
	CommonMetadata ignored
}

type copyRule struct {
	From, To, Strategy string
	Exclude            []string
}
