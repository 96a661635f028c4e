package vendoring

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/remote"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

const maxProvenanceBytes = 4 << 20

// webRepository is an HTTP Helm repository.
type webRepository struct {
	// base ends with a slash, and has no login. public also has no query.
	base   *url.URL
	public string
	login  *url.Userinfo
	// passesLogin sends the login to every host that the index names.
	passesLogin bool
	client      *registry.Web
	index       []byte
	files       memo[string, []byte]
}

// openWebRepository downloads the index. Flags win over Helm's config.
func openWebRepository(ctx context.Context, w want, helm *helmConfig) (*webRepository, error) {
	stored, err := helm.byURL(w.source)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(cmp.Or(stored.URL, w.source))
	if err != nil || !isWeb(base) {
		return nil, problem.New(problem.InvalidArtifact, "the repository is not an https://, http:// or oci:// URL").
			WithHint("tender cannot use Helm's plugins; copy the chart to an HTTP repository or a registry")
	}
	r := &webRepository{public: publicURL(w.source), login: base.User, passesLogin: stored.PassCredentialsAll}
	if stored.Username != "" || stored.Password != "" {
		r.login = url.UserPassword(stored.Username, stored.Password)
	}
	base.User = nil
	r.base = base.JoinPath("/")
	r.client = registry.NewWeb(base.Host, registry.Config{
		CAFile:   cmp.Or(w.settings.CAFile, stored.CAFile),
		CertFile: cmp.Or(w.settings.CertFile, stored.CertFile), KeyFile: cmp.Or(w.settings.KeyFile, stored.KeyFile),
	}, remote.NewLink(0))
	r.index, err = r.get(ctx, registry.WebFile{URL: base.JoinPath("index.yaml"), MaxBytes: maxIndexBytes, IsText: true})
	return r, rehint(err, problem.SourceNotFound, "check the repository's URL, which is the one for `helm repo add`")
}

func isWeb(address *url.URL) bool {
	return (address.Scheme == "https" || address.Scheme == "http") && address.Host != ""
}

func (r *webRepository) get(ctx context.Context, file registry.WebFile) ([]byte, error) {
	file.Login = func(target *url.URL) *url.Userinfo {
		if isSameServer(r.base, target) || (r.passesLogin && isSameServer(file.URL, target)) {
			return r.login
		}
		return nil
	}
	content, err := r.files.get(file.URL.String(), func() ([]byte, error) { return r.client.Get(ctx, file) })
	hint := "store a valid login with `helm repo add NAME " + r.public + " --username USER`"
	if !isSameServer(r.base, file.URL) && !r.passesLogin {
		hint += "; the login goes to another host only if you add --pass-credentials"
	}
	return content, rehint(err, problem.SourceDenied, hint)
}

// isSameServer reports whether a login for one URL may go to another. It may go from HTTP to HTTPS, and never back.
func isSameServer(own, other *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	isUpgrade := own.Scheme == "http" && port(own) == "80" && other.Scheme == "https" && port(other) == "443"
	isSamePort := own.Scheme == other.Scheme && port(own) == port(other)
	return strings.EqualFold(own.Hostname(), other.Hostname()) && (isSamePort || isUpgrade)
}

func (r *webRepository) download(ctx context.Context, w want, d *Downloader) (download, error) {
	entries, err := r.entries(w.name)
	if err != nil {
		return download{}, err
	}
	versions := slices.Collect(maps.Keys(entries))
	version := w.pick(versions)
	if version == "" {
		return download{}, missingVersion("the chart "+w.name+" in "+r.public, versions, w.version)
	}
	entry := entries[version]
	origin := fmt.Sprintf("%s %s from %s", w.name, version, r.public)
	got, err := r.archive(ctx, entry, origin, d)
	if err != nil {
		return download{}, err
	}
	got.origin, got.version, got.newest = origin, version, pick(versions, "")
	if entry.Digest == "" {
		d.note("Warning: the index has no digest for " + origin + ", so the download was not compared with one.")
		return got, nil
	}
	listed := "sha256:" + strings.TrimPrefix(strings.ToLower(entry.Digest), "sha256:")
	actual := chartfolder.Digest(got.archive)
	if listed != actual && (got.oci == nil || listed != got.oci.digest) {
		message := fmt.Sprintf("the archive of %s has the digest %s, but the index says %.80s", origin, actual, listed)
		return download{}, problem.New(problem.DigestMismatch, message).WithHint("the archive or the index is " +
			"damaged or altered; try again later, choose another version, or tell the repository's owner")
	}
	return got, nil
}

// entries returns a chart's entries by version. Of two for one version, the first counts.
func (r *webRepository) entries(chart string) (map[string]indexEntry, error) {
	listed, names, err := readIndex(r.index, chart)
	if err != nil {
		message := fmt.Sprintf("%s/index.yaml %v", strings.TrimSuffix(r.public, "/"), err)
		return nil, problem.New(problem.InvalidArtifact, message).
			WithHint("check the repository's URL, and whether a proxy or a login page answers instead")
	}
	entries := map[string]indexEntry{}
	for _, entry := range slices.Backward(listed) {
		if !entry.Removed && len(entry.URLs) > 0 {
			entries[entry.Version] = entry
		}
	}
	if len(entries) > 0 {
		return entries, nil
	}
	hint := "check the chart's name and the repository's URL"
	if near := text.Nearest(chart, names); near != "" && near != chart {
		hint = fmt.Sprintf("did you mean %q?", near)
	} else if len(names) > 0 {
		hint += "; the repository has " + term.List(names, 10)
	}
	return nil, problem.New(problem.SourceNotFound, fmt.Sprintf("%s has no chart %q", r.public, chart)).WithHint(hint)
}

func (r *webRepository) archive(ctx context.Context, entry indexEntry, origin string, d *Downloader) (download, error) {
	address := entry.URLs[0]
	if strings.HasPrefix(address, ociScheme) {
		w := want{source: address, version: entry.Version}
		w.settings.CAFile = d.Registry.CAFile
		return d.registries.download(ctx, w)
	}
	target, err := archiveURL(r.base, address)
	if err != nil || !isWeb(target) {
		return download{}, problem.New(problem.InvalidArtifact, "the index has an invalid URL for "+origin).
			WithHint("choose another version, or tell the repository's owner")
	}
	if r.base.Scheme == "https" && target.Scheme != "https" && entry.Digest == "" {
		message := "the index has no digest for " + origin + ", and its URL for the archive is not HTTPS"
		return download{}, problem.New(problem.InvalidArtifact, message).
			WithHint("ask the repository's owner to write the index with `helm repo index`")
	}
	archive, err := r.get(ctx, registry.WebFile{URL: target, MaxBytes: maxChartBytes})
	provenance := func(ctx context.Context) ([]byte, error) {
		beside := *target
		beside.Path += ".prov"
		if beside.RawPath != "" {
			beside.RawPath += ".prov"
		}
		return r.get(ctx, registry.WebFile{URL: &beside, MaxBytes: maxProvenanceBytes, IsText: true})
	}
	return download{archive: archive, provenance: provenance}, rehint(err, problem.SourceNotFound,
		"the index lists an archive that the server lacks; choose another version, or tell the repository's owner")
}

// archiveURL resolves a URL of the index. As in Helm, the repository's query also goes with a relative URL.
func archiveURL(base *url.URL, address string) (*url.URL, error) {
	listed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	target := base.ResolveReference(listed)
	if listed.Host == "" {
		target.RawQuery = cmp.Or(base.RawQuery, listed.RawQuery)
	}
	return target, nil
}

// rehint replaces the hint of an error with the code. It returns any other error, or nil, as it is.
func rehint(err error, code, hint string) error {
	if !problem.Is(err, code) {
		return err
	}
	message, _ := problem.Split(err)
	return problem.New(code, message).WithHint(hint)
}
