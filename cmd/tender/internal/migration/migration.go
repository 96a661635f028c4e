// Package migration describes a cluster's apps as tender's bundles, apart from the tool that has deployed them.
// The packages flux and argocd make such a description, and the package output writes it to a folder.
package migration

import (
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// Input is what the user has pointed to.
type Input struct {
	// Objects are the objects of a dump. They are nil if the source is a folder.
	Objects []render.Object
	// Home is the checkout that contains the source folder, and Path is that folder's path in Home.
	Home Checkout
	Path string
	// Checkouts are further repositories or artifacts, which the user has put on the disk.
	Checkouts []Checkout
}

// Checkout is the content of a Git repository or an OCI artifact.
type Checkout struct {
	// URL is empty if it is not known.
	URL   string
	Files Files
	// Revisions are the commit that is checked out, and then its branches and tags. They are nil if unknown.
	Revisions []string
}

// Migration is everything that has been converted, and everything that has not.
type Migration struct {
	Bundles []Bundle
	// Variables are the values of the one cluster that was converted. They are never secret.
	Variables map[string]string
	// Sites has the values of each site, by its name, if the input describes several clusters.
	Sites map[string]map[string]string
	// Apps has each Kustomization, HelmRelease and Application that was found.
	Apps  []App
	Notes []Note
}

// App is an object with which Flux or Argo CD deploys something.
type App struct {
	// Object is Kind/namespace/name.
	Object string `json:"object"`
	// Bundles is empty for an app that only deploys other apps, and for one that is not converted.
	Bundles     []string `json:"bundles"`
	IsConverted bool     `json:"converted"`
}

// Bundle is one bundle's folder, and its entry in the channel.
type Bundle struct {
	// Name is a DNS label, and unique in the Migration.
	Name string
	// Files are the folder's files. They never hold a decrypted secret.
	Files Files
	// Chart, unless nil, makes the folder a chart folder.
	Chart *chartfolder.Spec
	// RunningVersion is the chart version that the cluster runs, if the input tells. The lock then names that version.
	RunningVersion string
	// ReleaseName is helm.releaseName in the channel. It is for a name with placeholders, which Chart cannot have.
	ReleaseName string
	// WasAlwaysAnInstall says that the old tool rendered the chart as a first install every time, as Argo CD does.
	WasAlwaysAnInstall bool

	// Selector chooses the sites. Empty stands for all of them.
	Selector        string
	Path, Namespace string
	CreateNamespace bool
	ServiceAccount  string
	DependsOn       []string
	Substitute      render.Substitution
	Variables       map[string]string
	IgnoreFields    []apply.FieldRule
	HealthChecks    []HealthCheck
	// KeepsRemovedObjects is prune: false.
	KeepsRemovedObjects bool
	// These are as in a config. Empty stands for tender's default.
	Timeout, Drift, PrunePropagation string
	// IsDryRun says that the app was suspended, or that tender may render other objects. A Note says which.
	IsDryRun bool
	// NeedsDecryptionKey says that Files has content that is encrypted with SOPS.
	NeedsDecryptionKey bool
}

// HealthCheck is a rule under healthChecks in a config.
type HealthCheck struct {
	Group           string   `yaml:"group,omitempty"`
	Kind            string   `yaml:"kind"`
	Condition       string   `yaml:"condition,omitempty"`
	FailedCondition string   `yaml:"failedCondition,omitempty"`
	Field           string   `yaml:"field,omitempty"`
	Healthy         []string `yaml:"healthy,omitempty,flow"`
	Failed          []string `yaml:"failed,omitempty,flow"`
}

// Note is one thing that was not carried over as it was.
type Note struct {
	Cause Cause
	// Object is Kind/namespace/name.
	Object string
	// Detail is what differs from one object to the next, such as a field or a URL. It may be empty.
	Detail string
}

// Cause is shared by all notes that have the same next step.
type Cause struct {
	// Code is stable, such as "SourceMissing".
	Code     string `json:"code"`
	Summary  string `json:"summary"`
	NextStep string `json:"nextStep"`
}
