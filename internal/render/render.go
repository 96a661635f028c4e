// Package render turns a bundle's files into Kubernetes manifests: plain ones, a
// kustomization or a chart, decrypted and with a site's values in them.
//
// It never skips what it cannot read: a skipped manifest is a pruned object. All but
// the smallest bundles are rendered in a child process, whose time and memory are
// capped, and whose heap goes back to the system.
package render

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/subprocess"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// Job is a bundle's files, and the means to render them.
type Job struct {
	Files map[string][]byte
	// Identities are the contents of age identity files.
	Identities [][]byte
	// Target is for a chart.
	Target helm.Target
	// ImagePaths are for Images.
	ImagePaths []apply.FieldRule
	// Limits are for each site. Default: capped.Default.
	Limits subprocess.Limits
}

// Output is what a bundle's files come to.
type Output struct {
	Manifests []apply.Manifest
	// Objects is their number, also where they are not kept.
	Objects int
	// Skipped are the files below the path that are not manifests, by their names.
	Skipped []string
	Uses    Uses
	// Secrets are what stands elsewhere than in the data of a Secret, and must not be shown:
	// decrypted values, the lines that were made from them, and values that a Secret has too.
	Secrets []string
	// Encrypted counts the files that were.
	Encrypted int
	// Stage is what a chart was rendered as.
	Stage helm.Stage
	// Images is set by that function. Varying are examples of those that depend on a value which the site lacks.
	Images, Varying []string
}

// purpose is how far a render goes.
type purpose int

const (
	toApply purpose = iota
	// toCheck validates the objects and keeps none. With no identities, stand-ins take the place of secrets.
	toCheck
	// toPublish is toCheck for any site: what differs by site passes.
	toPublish
	// toList keeps only the names of images.
	toList
)

// Render returns the manifests for one site.
func Render(ctx context.Context, job Job, settings Settings) (out Output, err error) {
	var refusal error
	err = run(ctx, request{Job: job, Sites: []Settings{settings}}, func(_ int, o Output, failure error) { out, refusal = o, failure })
	return out, cmp.Or(err, refusal)
}

// Check tells each, in order, whether a site would take the objects, as far as that is known
// with no cluster. Its own error ends the check at the site after the last that was told of.
func Check(ctx context.Context, job Job, sites []Settings, each func(i int, out Output, err error)) error {
	return run(ctx, request{Job: job, Sites: sites, Purpose: toCheck}, each)
}

// Vet is Check for content that is about to be published: it tells of what every site would refuse at each path.
// What only a site can fill in, decrypt or render passes.
func Vet(ctx context.Context, job Job, paths []string, each func(i int, out Output, err error)) error {
	sites := make([]Settings, len(paths))
	for i, root := range paths {
		sites[i].Path = root
	}
	return run(ctx, request{Job: job, Sites: sites, Purpose: toPublish}, each)
}

// form is what a path holds.
type form int

const (
	plain form = iota
	kustomization
	chart
)

// formAt also returns the folder, for a path that names its kustomization or its Chart.yaml.
func formAt(files map[string][]byte, root string) (form, string) {
	root = path.Clean(root)
	has := func(name string) bool { _, ok := files[path.Join(root, name)]; return ok }
	switch {
	case has("kustomization.yaml"), has("kustomization.yml"), has("Kustomization"):
		return kustomization, root
	case has(helm.ChartFile), has("") && strings.HasSuffix(root, ".tgz"):
		return chart, root
	case has("") && (kustomize.IsKustomization(root) || path.Base(root) == helm.ChartFile):
		return formAt(files, path.Dir(root))
	default:
		return plain, root
	}
}

// IsChart reports whether the path would be rendered with Helm.
func IsChart(files map[string][]byte, root string) bool {
	found, _ := formAt(files, root)
	return found == chart
}

func invalid(message, hint string) error {
	return problem.New(problem.InvalidManifest, message).WithHint(hint)
}
