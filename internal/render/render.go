// Package render turns a bundle's files into Kubernetes manifests: plain ones, a
// kustomization or a chart, decrypted and with a site's values in them.
//
// It never skips what it cannot read: a skipped manifest is a pruned object. All but
// the smallest bundles are rendered in a child process, whose time and memory are
// capped, and whose heap goes back to the system.
package render

import (
	"context"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/subprocess"
	"github.com/tender-edge/tender/internal/render/helm"
)

// Job is a bundle's files, and what is needed to render them for any site.
type Job struct {
	Files map[string][]byte
	// Identities are the contents of age identity files.
	Identities [][]byte
	// SiteIdentity is the content of the site's own age identity file. It decrypts only values, and no SOPS file.
	SiteIdentity []byte
	// AcceptsUnread is for a render away from the site. An encrypted value that
	// cannot be decrypted then gets a stand-in, and is no error.
	AcceptsUnread bool
	// Target is the cluster that a chart is rendered for.
	Target helm.Target
	// AbsentAPIs are the APIs that no cluster has. Only Prerender reads them.
	AbsentAPIs []string
	// ImagePaths are further fields in which Images looks for images.
	ImagePaths []apply.FieldRule
	// Limits are for each site. Default: subprocess.Default.
	Limits subprocess.Limits
	// LacksSiteValues says that the sites may have values that their Settings lack.
	// A variable with no value then gets a stand-in, and is no error.
	LacksSiteValues bool
}

// Output is the result of a render.
type Output struct {
	Manifests []apply.Manifest
	// Identities is set only by a Session. It has an element for each manifest.
	Identities []Identity
	// Objects is the number of manifests. It is set by Check and Vet too, which return no manifests.
	Objects int
	// Skipped are the files below the path that are not manifests, by their names.
	Skipped []string
	Uses    Uses
	// Secrets are the values to mask outside the data of a Secret:
	// decrypted values, the lines that were made from them, and values that a Secret has too.
	Secrets []string
	// Encrypted is the number of encrypted files and values that were read.
	Encrypted int
	// Unread is the number of the site's encrypted values that have a stand-in in their place.
	Unread int
	// Stage is what a chart was rendered as.
	Stage helm.Stage
	// Images is set only by the function Images.
	Images []string
	// Varying are examples of the images that depend on a variable which the site lacks.
	Varying []string
	// Trial is set only by the function Try.
	Trial Trial
	// Prerendered is set only by the function Prerender.
	Prerendered Prerendered
}

// purpose is how far a render goes.
type purpose int

const (
	toApply purpose = iota
	// toCheck validates the objects and keeps none. With no identities, stand-ins take the place of secrets.
	toCheck
	// toPublish is toCheck with no site's values. Whatever depends on a site is accepted.
	toPublish
	// toList keeps only the names of images.
	toList
	// toCompare is the purpose of a Session, in which each site has a Depth. With no identities, it uses stand-ins.
	toCompare
	// toTry runs a chart folder's patches, with stand-ins for whatever a site would bring.
	toTry
	// toPrerender gives the manifests of a chart that is the same for all sites.
	toPrerender
)

// Render returns the manifests for one site.
func Render(ctx context.Context, job Job, settings Settings) (Output, error) {
	return runForSite(ctx, job, settings, toApply)
}

// Check renders and validates a bundle for each site, with no cluster, and calls each with the results in order.
// If Check itself returns an error, that error belongs to the first site for which each was not called.
func Check(ctx context.Context, job Job, sites []Settings, each func(i int, out Output, err error)) error {
	return run(ctx, request{Job: job, Sites: sites, Purpose: toCheck}, each)
}

// Vet is Check for content that is about to be published. It reports what every site would refuse at each path.
// It accepts whatever only a site can substitute, decrypt or render.
func Vet(
	ctx context.Context, job Job, paths []string, syntax Substitution, each func(i int, out Output, err error),
) error {
	sites := make([]Settings, len(paths))
	for i, root := range paths {
		sites[i] = Settings{Path: root, Substitute: syntax}
	}
	return run(ctx, request{Job: job, Sites: sites, Purpose: toPublish}, each)
}
