package vendoring

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/remote"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// Request is the command line of `tender vendor`. What is empty stays as the folder has it.
type Request struct {
	Dir string
	// Chart is a chart's name in Repo, REPOSITORY/NAME with a repository of Helm's config, or an oci:// URL.
	Chart, Repo          string
	Version, ReleaseName string
	// Verify has paths on this machine.
	Verify chartfolder.Verify
	Update bool
}

// upstream is a chart's source in the form that a spec has.
type upstream struct {
	chart, repo string
	// tag and digest are those of an oci:// URL.
	tag, digest string
}

// upstream reads Chart and Repo.
func (r Request) upstream(d *Downloader) (upstream, error) {
	chart, repo := r.Chart, r.Repo
	if strings.HasPrefix(repo, ociScheme) && !strings.Contains(chart, "://") {
		chart, repo = strings.TrimSuffix(repo, "/")+"/"+chart, ""
	}
	if strings.HasPrefix(chart, ociScheme) {
		if repo != "" {
			return upstream{}, problem.Usage("--repo is not for a chart with an oci:// URL", "leave out --repo")
		}
		endpoint, err := remote.Parse(chart, d.Registry)
		ref := endpoint.Ref
		return upstream{
			chart: ociScheme + ref.Host + "/" + ref.Repository, tag: versionOfTag(ref.Tag), digest: ref.Digest,
		}, err
	}
	isName := chartfolder.FileNamePart().MatchString
	repository, name, _ := strings.Cut(chart, "/")
	switch {
	case repo == "" && isName(repository) && isName(name):
		address, err := d.helm.urlOf(repository)
		return upstream{chart: name, repo: address}, err
	case !isName(chart):
		return upstream{}, problem.Usage("the first argument is neither a chart's name nor an oci:// URL",
			"give the name and --repo URL; for a chart of your own, put it in a subfolder of DIR, and write "+
				"chart: ./SUBFOLDER in "+chartfolder.SpecFile)
	case repo == "":
		return upstream{}, problem.Usage("the chart "+chart+" needs --repo",
			"pass the URL of its Helm repository with --repo, or give the chart's oci:// URL")
	default:
		return upstream{chart: chart, repo: repo}, checkRepo(repo)
	}
}

// checkRepo never quotes the URL, which may have a login.
func checkRepo(repo string) error {
	address, err := url.Parse(repo)
	switch {
	case strings.ContainsAny(repo, "@?"):
		return problem.Usage("--repo must have no login and no query, since the URL is published with the bundle",
			"store the whole URL or the login with `helm repo add`, and pass only the plain URL")
	case err != nil || !isWeb(address):
		return problem.Usage("--repo is not an https://, http:// or oci:// URL",
			"use the URL that `helm repo add` takes")
	default:
		return nil
	}
}

// check refuses flags that are wrong whatever the folder has.
func (r Request) check(d *Downloader) error {
	_, badRange := parseRange(r.Version)
	switch {
	case r.Chart == "" && (r.Repo != "" || strings.Contains(r.Dir, "://")):
		return problem.Usage("missing argument DIR", "give the chart first, and then the folder to put it in")
	case strings.Contains(r.Dir, "://"):
		return problem.Usage("the second argument must be a folder", "pass the repository's URL with --repo")
	case r.Version != "" && badRange != nil && !isTag(r.Version):
		return problem.Usage(fmt.Sprintf("--version %q is neither a version nor a range", r.Version),
			`use a version such as 1.2.3, or a range such as 1.x or ">=1.2.0 <2.0.0"`)
	case r.ReleaseName != "" && !chartfolder.ReleaseNamePattern().MatchString(r.ReleaseName):
		return problem.Usage("--release-name is not a name that Helm allows", "use "+chartfolder.ReleaseNameRule)
	default:
		return remote.CheckSettings(d.Registry)
	}
}

// apply returns the spec with the request's changes, and the tag or digest that the chart must have.
// The spec's Version is empty if the range is to be chosen from the version that is found.
func (r Request) apply(spec chartfolder.Spec, from upstream) (_ chartfolder.Spec, pin string, _ error) {
	if from.chart != "" {
		// A range still suits the same chart from another source.
		if path.Base(from.chart) != path.Base(spec.Chart) || from.digest != "" {
			spec.Version = ""
		}
		if !isSameSource(spec.Repo, from.repo) {
			spec.Repo = from.repo
		}
		spec.Chart = from.chart
	}
	spec.Version = cmp.Or(r.Version, from.tag, spec.Version)
	spec.ReleaseName = cmp.Or(r.ReleaseName, spec.ReleaseName)
	switch {
	case from.tag != "" && !chartfolder.Allows(spec.Version, from.tag):
		return spec, "", problem.Usage(fmt.Sprintf("the tag %s is not in the range %q", from.tag, spec.Version),
			"leave out the tag or --version")
	case spec.IsLocal() && (r.Version != "" || r.Verify != chartfolder.Verify{}):
		return spec, "", problem.Usage("--version, --verify-key and --keyring are not for a chart in a subfolder",
			"leave out those flags; the versions of the chart's dependencies are in its Chart.yaml")
	case !spec.IsOCI() && r.Verify.Key != "":
		return spec, "", problem.Usage("--verify-key is only for a chart in an OCI registry",
			"use --keyring to verify the chart's provenance file")
	case spec.Version == from.tag && from.digest == "":
		return spec, "", nil
	default:
		return spec, cmp.Or(from.digest, from.tag), nil
	}
}

// defaultReleaseName is the folder's name, which is also the name that `tender render` gives the bundle.
// It is written down, so that patches can name objects, and a renamed bundle keeps its objects.
func defaultReleaseName(dir, chart string) string {
	absolute, _ := filepath.Abs(dir) // on an error the chart's name is used
	for _, name := range []string{filepath.Base(absolute), strings.ToLower(path.Base(chart))} {
		if chartfolder.ReleaseNamePattern().MatchString(name) {
			return name
		}
	}
	return ""
}
