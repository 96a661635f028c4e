// Package vendoring puts an upstream chart and its dependencies in a chart folder.
package vendoring

import (
	"context"
	"net/url"
	"strings"

	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/source"
)

const ociScheme = "oci://"

// Downloader gets charts from Helm repositories and OCI registries. It reads each index and each archive only once.
// It is not safe for concurrent use.
type Downloader struct {
	// Registry has the settings from the command line.
	Registry source.Registry
	// Note receives messages for the user.
	Note func(text string)

	helm         helmConfig
	registries   registries
	repositories memo[access, *webRepository]
}

// Vendored is a lock, and the archives that it names by their paths in the folder.
type Vendored struct {
	Lock     chartfolder.Lock
	Archives map[string][]byte
}

// Newest downloads the highest version that the spec allows, and the dependencies that the chart lacks.
// files are the folder's files, for a chart in a subfolder and for the keys under verify. It writes nothing.
func (d *Downloader) Newest(ctx context.Context, spec chartfolder.Spec, files map[string][]byte) (Vendored, error) {
	return resolver{downloader: d, spec: spec, files: files}.resolve(ctx)
}

func (d *Downloader) note(text string) {
	if d.Note != nil {
		d.Note(text)
	}
}

// want is a chart to download.
type want struct {
	// name is empty if only the repository's path tells the name of a chart in a registry.
	name string
	// source is the URL of an HTTP Helm repository, or the chart's oci:// URL.
	source string
	// version is a version, a range or a tag. prefer wins over higher versions, if the repository has it.
	version, prefer string
	// manifest is the digest of an OCI manifest. It wins over version.
	manifest string
	settings source.Registry
}

// access is a server, and how to connect to it.
type access struct {
	address                   string
	plainHTTP                 bool
	caFile, certFile, keyFile string
}

func accessTo(address string, s source.Registry) access {
	return access{address, s.PlainHTTP, s.CAFile, s.CertFile, s.KeyFile}
}

// download is an archive that matches its repository's digest.
type download struct {
	// origin names the archive in messages.
	origin string
	// version is the one that the repository lists. It is empty if the archive was asked for by its manifest.
	version string
	// newest is the repository's highest version, if the versions were listed.
	newest  string
	archive []byte
	// provenance gets the provenance file. The error has the code SourceNotFound if there is none.
	provenance func(context.Context) ([]byte, error)
	// oci is nil unless the archive is from a registry.
	oci *ociChart
}

func (d *Downloader) download(ctx context.Context, w want) (download, error) {
	if strings.HasPrefix(w.source, ociScheme) {
		return d.registries.download(ctx, w)
	}
	repository, err := d.repositories.get(accessTo(strings.TrimSuffix(w.source, "/"), w.settings),
		func() (*webRepository, error) { return openWebRepository(ctx, w, &d.helm) })
	if err != nil {
		return download{}, err
	}
	return repository.download(ctx, w, d)
}

// settingsFor returns the flags that apply to a source. Plain HTTP and the client certificate are only for the
// server of the chart itself. A chart in a subfolder has no server, so there they apply to every dependency.
func (d *Downloader) settingsFor(address string, spec chartfolder.Spec) source.Registry {
	if spec.IsLocal() || hostOf(address) == hostOf(sourceOf(spec)) {
		return d.Registry
	}
	return source.Registry{CAFile: d.Registry.CAFile}
}

func sourceOf(spec chartfolder.Spec) string {
	if spec.IsOCI() {
		return spec.Chart
	}
	return spec.Repo
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(parsed.Host)
}

// memo remembers results. It remembers errors too, so that many charts do not each wait for one dead server.
type memo[K comparable, V any] map[K]func() (V, error)

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	if *m == nil {
		*m = memo[K, V]{}
	}
	if (*m)[key] == nil {
		value, err := compute()
		(*m)[key] = func() (V, error) { return value, err }
	}
	return (*m)[key]()
}
