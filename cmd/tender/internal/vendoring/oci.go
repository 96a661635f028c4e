package vendoring

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/tender-edge/tender/cmd/tender/internal/remote"
	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/source"
)

const (
	chartLayer      = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	provenanceLayer = "application/vnd.cncf.helm.chart.provenance.v1.prov"
	// oldChartLayer is what Helm pushed before version 3.7.
	oldChartLayer = "application/tar+gzip"
)

// registries gets charts from OCI registries.
type registries struct {
	hosts memo[access, *registry.Host]
	// down has the error of each host that gave no answer.
	down      map[*registry.Host]error
	tags      memo[*registry.Repository, []string]
	downloads memo[ociReference, download]
}

// ociReference is a tag or a digest in a repository.
type ociReference struct {
	repository *registry.Repository
	name       string
}

// ociChart is where a chart's cosign signatures are found.
type ociChart struct {
	repository *registry.Repository
	// digest is that of the manifest.
	digest string
}

func (r *registries) download(ctx context.Context, w want) (download, error) {
	ref, err := source.ParseRef(w.source)
	if err != nil {
		return download{}, err
	}
	host, _ := r.hosts.get(accessTo(ref.Host, w.settings), func() (*registry.Host, error) {
		s := w.settings
		return registry.NewHost(registry.APIHost(ref.Host), registry.Config{
			PlainHTTP: s.PlainHTTP, CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile,
			Username: s.Username, PasswordFile: s.PasswordFile,
			Login: func() (*authn.AuthConfig, error) { return registryLogin(ref.Host) },
		}, remote.NewLink(0)), nil
	})
	if r.down[host] != nil {
		return download{}, r.down[host]
	}
	w.manifest = cmp.Or(w.manifest, ref.Digest)
	w.version = versionOfTag(cmp.Or(ref.Tag, w.version))
	got, err := r.find(ctx, host.Repository(ref.Repository, ""), w)
	if registry.IsNetworkError(err) {
		if r.down == nil {
			r.down = map[*registry.Host]error{}
		}
		r.down[host] = err
	}
	return got, rehint(err, problem.SourceDenied,
		"check the chart's URL, and log in with `helm registry login "+ref.Host+"` or `docker login "+ref.Host+"`")
}

func (r *registries) find(ctx context.Context, repository *registry.Repository, w want) (download, error) {
	get := func(version string) (download, error) {
		name := strings.ReplaceAll(version, "+", "_")
		return r.downloads.get(ociReference{repository, name},
			func() (download, error) { return pull(ctx, repository, name) })
	}
	if w.manifest != "" {
		got, err := get(w.manifest)
		return got, rehint(err, problem.SourceNotFound, "check the chart's URL, and the digest of its manifest")
	}
	// A single version needs no list of tags, which some registries and proxies do not give.
	if isTag(w.version) {
		if got, err := get(w.version); !problem.Is(err, problem.SourceNotFound) {
			return got, err
		}
	}
	tags, err := r.tags.get(repository, func() ([]string, error) { return repository.Tags(ctx) })
	if err != nil {
		return download{}, rehint(err, problem.SourceNotFound, "check the URL, which must end with the chart's name")
	}
	var versions []string
	for _, tag := range tags {
		if semver.Parse(tag) != nil || tag == w.version {
			versions = append(versions, versionOfTag(tag))
		}
	}
	version := w.pick(versions)
	if version == "" {
		return download{}, missingVersion(ociScheme+repository.String(), versions, w.version)
	}
	got, err := get(version)
	got.newest = pick(versions, "")
	return got, err
}

// isTag reports whether text can only mean one tag: a full version, or a name that is no range.
func isTag(text string) bool {
	_, badTag := ociname.Parse("host/chart:" + strings.ReplaceAll(text, "+", "_"))
	_, badRange := parseRange(text)
	return badTag == nil && (badRange != nil || semver.Parse(text) != nil)
}

// versionOfTag restores the "+" that a tag cannot contain.
func versionOfTag(tag string) string {
	if semver.Parse(tag) == nil {
		return tag
	}
	return strings.Replace(tag, "_", "+", 1)
}

func pull(ctx context.Context, repository *registry.Repository, reference string) (download, error) {
	manifest, raw, err := repository.Manifest(ctx, reference)
	if err != nil {
		return download{}, err
	}
	got := download{
		origin: ociScheme + repository.String() + "@" + reference,
		oci:    &ociChart{repository, registry.Digest(raw)},
	}
	if !ociname.IsDigest(reference) {
		got.origin = ociScheme + repository.String() + ":" + reference
		got.version = versionOfTag(reference)
	}
	got.provenance = func(ctx context.Context) ([]byte, error) {
		layer, found := layerOf(manifest, provenanceLayer)
		if !found {
			return nil, problem.New(problem.SourceNotFound, got.origin+" has no provenance layer")
		}
		return repository.SmallBlob(ctx, layer.Digest)
	}
	layer, found := layerOf(manifest, chartLayer, oldChartLayer)
	if !found {
		return download{}, problem.New(problem.InvalidArtifact, got.origin+" is not a Helm chart").
			WithHint("use the URL of the chart, as for `helm pull`, and not that of its container image")
	}
	if layer.Size > maxChartBytes {
		return download{}, invalidChart(got.origin, errTooLarge)
	}
	got.archive, err = pullLayer(ctx, repository, layer)
	return got, rehint(err, problem.DigestMismatch, "the archive is damaged or altered in the registry, or in a "+
		"cache in front of it; try again later, choose another version, or tell the registry's owner")
}

func layerOf(manifest registry.Manifest, mediaTypes ...string) (_ registry.Descriptor, found bool) {
	for _, layer := range manifest.Layers {
		if slices.Contains(mediaTypes, layer.MediaType) && ociname.IsDigest(layer.Digest) {
			return layer, true
		}
	}
	return registry.Descriptor{}, false
}

func pullLayer(ctx context.Context, repository *registry.Repository, layer registry.Descriptor) ([]byte, error) {
	file, err := os.CreateTemp("", "tender-chart-")
	if err != nil {
		return nil, fmt.Errorf("cannot create a file for the download: %w", err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := repository.Download(ctx, layer, file, func(int64) {}); err != nil {
		return nil, err
	}
	return os.ReadFile(file.Name())
}
