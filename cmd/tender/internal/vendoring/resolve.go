package vendoring

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// resolver decides which archives a folder needs, and downloads those that it lacks.
type resolver struct {
	downloader *Downloader
	spec       chartfolder.Spec
	// files are the folder's. The archives among them that old names have the right digests.
	files map[string][]byte
	// old is the folder's lock. What still fits of it is kept, unless isUpdate is set.
	old      chartfolder.Lock
	isUpdate bool
	// pin is a tag or a digest that the chart must have.
	pin string
}

// archive is a chart's archive with its entry in the lock.
type archive struct {
	chartfolder.Locked
	content []byte
}

func (r resolver) resolve(ctx context.Context) (Vendored, error) {
	v := Vendored{Archives: map[string][]byte{}}
	if r.spec.IsLocal() {
		chart := helm.Below(r.files, r.spec.Chart).WithoutIgnored()
		if _, err := readMetadata(chart[helm.ChartFile]); err != nil {
			message := fmt.Sprintf("%s is not a Helm chart: %v", r.spec.Chart, err)
			return v, problem.New(problem.InvalidManifest, message).
				WithHint("set chart in " + chartfolder.SpecFile + " to the subfolder that has a valid Chart.yaml")
		}
		err := r.addDependencies(ctx, &v, chart)
		return v, err
	}
	got, err := r.chart(ctx)
	if err != nil {
		return v, err
	}
	chart, _, err := openArchive(got.content)
	if err != nil {
		return v, invalidChart(got.File(), err)
	}
	v.Lock.Chart = got.Locked
	v.Archives[got.File()] = got.content
	err = r.addDependencies(ctx, &v, chart)
	return v, err
}

func (r resolver) chart(ctx context.Context) (archive, error) {
	keys, err := newVerifier(r.spec.Verify, r.files)
	if err != nil {
		return archive{}, err
	}
	old := r.old.Chart
	if r.old.Fits(r.spec) && !r.isUpdate && (r.pin == "" || r.pin == old.Manifest) {
		return r.restore(ctx, old, keys)
	}
	w := want{source: sourceOf(r.spec), version: r.spec.Version}
	if !r.spec.IsOCI() {
		w.name = r.spec.Chart
	}
	switch {
	case ociname.IsDigest(r.pin):
		w.manifest = r.pin
	case r.pin != "":
		w.version = r.pin
	case !r.isUpdate && path.Base(r.spec.Chart) == old.Name && chartfolder.Allows(r.spec.Version, old.Version):
		w.prefer = old.Version // a move to a mirror is not an update
	}
	return r.fetch(ctx, w, keys)
}

// fetch downloads a version that the lock may not have yet.
func (r resolver) fetch(ctx context.Context, w want, keys verifier) (archive, error) {
	got, err := r.download(ctx, w)
	if err != nil {
		return archive{}, err
	}
	if err := keys.verify(ctx, got); err != nil {
		return archive{}, err
	}
	found, m, err := identify(got, w)
	if err != nil {
		return archive{}, err
	}
	found.VerifiedWith = keys.id()
	if m.Deprecated {
		r.downloader.note("Warning: " + got.origin + " is marked as deprecated.")
	}
	if r.isUpdate && semver.Lower(found.Version, got.newest) {
		r.downloader.note(fmt.Sprintf("%s %s is available, but is outside the range %q.",
			m.Name, got.newest, w.version))
	}
	if err := r.checkSuccessor(found, m, w); err != nil {
		return archive{}, err
	}
	for _, old := range r.old.Archives() {
		switch {
		case old.File() != found.File() || !isSameSource(old.Source, found.Source) || w.manifest != "":
		case old.Digest == found.Digest && old.VerifiedWith == found.VerifiedWith:
			found.Locked = old // each push of one archive makes a new manifest
		case old.Digest != found.Digest && !isMovingTag(w.source, found.Version):
			return archive{}, republished(old, found.Digest)
		}
	}
	return found, nil
}

// checkSuccessor refuses an older or a different chart in place of a locked one, unless the user has asked for it.
// A signature does not show that a repository has withdrawn a version, or has moved a tag.
func (r resolver) checkSuccessor(found archive, m metadata, w want) error {
	for _, old := range r.old.Archives() {
		if w.name == "" && isSameSource(old.Source, found.Source) && old.Name != found.Name {
			message := fmt.Sprintf("%s now has the chart %s %s, but %s says %s",
				old.Source, m.Name, m.Version, chartfolder.LockFile, old.Name)
			return problem.New(problem.WrongName, message).WithHint(
				"if the publisher has renamed the chart, delete " + old.File() + " and " + chartfolder.LockFile)
		}
		if old.Name != found.Name || w.manifest != "" || !chartfolder.Allows(w.version, old.Version) {
			continue
		}
		// For a tag such as latest, only the archive tells the version.
		_, had, _ := openArchive(r.files[old.File()])
		if version := cmp.Or(had.Version, old.Version); semver.Lower(m.Version, version) {
			message := fmt.Sprintf("%s offers %s %s, which is lower than the locked version %s",
				found.Source, m.Name, m.Version, version)
			return problem.New(problem.Downgrade, message).WithHint(
				"the repository may be out of date; to go back on purpose, set the version to " + m.Version)
		}
	}
	return nil
}

// restore returns exactly the archive that the lock names. It needs no network if the folder has the archive.
func (r resolver) restore(ctx context.Context, locked chartfolder.Locked, keys verifier) (archive, error) {
	content, isPresent := r.files[locked.File()]
	needsVerifying := keys.id() != "" && keys.id() != locked.VerifiedWith
	if isPresent && !needsVerifying {
		return archive{locked, content}, nil
	}
	// A download is always verified, since verifiedWith stays when somebody edits the lock's version and digest.
	got, err := r.downloadLocked(ctx, locked, locked.Manifest, keys)
	// The registry may have deleted the manifest, or a later push of the same archive may be the signed one.
	if locked.Manifest != "" && (problem.Is(err, problem.SourceNotFound) || problem.Is(err, problem.Unsigned)) {
		got, err = r.downloadLocked(ctx, locked, "", keys)
	}
	if err != nil {
		return archive{}, rehint(err, problem.SourceNotFound, "the lock names this version; get "+locked.File()+
			" from Git or a backup, or move to another version with `tender vendor DIR --update`")
	}
	if needsVerifying {
		locked.VerifiedWith = keys.id()
		if locked.Manifest != "" && got.oci != nil {
			locked.Manifest = got.oci.digest
		}
	}
	return archive{locked, got.archive}, nil
}

// downloadLocked gets an archive by its manifest, or by its version if manifest is empty.
func (r resolver) downloadLocked(
	ctx context.Context, locked chartfolder.Locked, manifest string, keys verifier,
) (download, error) {
	w := want{name: locked.Name, source: locked.Source, version: locked.Version, manifest: manifest}
	got, err := r.download(ctx, w)
	if err != nil {
		return got, err
	}
	if digest := chartfolder.Digest(got.archive); digest != locked.Digest {
		return got, republished(locked, digest)
	}
	return got, keys.verify(ctx, got)
}

func (r resolver) download(ctx context.Context, w want) (download, error) {
	w.settings = r.downloader.settingsFor(w.source, r.spec)
	return r.downloader.download(ctx, w)
}

// identify checks that a download is the chart and the version that its repository says.
func identify(got download, w want) (archive, metadata, error) {
	_, m, err := openArchive(got.archive)
	if err != nil {
		return archive{}, m, invalidChart(got.origin, err)
	}
	locked := chartfolder.Locked{
		Name: m.Name, Version: cmp.Or(got.version, m.Version),
		Source: publicURL(w.source), Digest: chartfolder.Digest(got.archive),
	}
	isNamed := m.Name == w.name
	if strings.HasPrefix(w.source, ociScheme) {
		locked.Manifest = got.oci.digest
		// Helm pushes to a repository with the chart's name. A mirror may add to that name, as in pos-chart.
		_, repository, _ := strings.Cut(strings.TrimPrefix(w.source, ociScheme), "/")
		isNamed = isNamed || (w.name == "" && strings.Contains(repository, strings.ToLower(m.Name)))
	}
	isVersion := isSameVersion(m.Version, locked.Version) || isMovingTag(w.source, locked.Version)
	if !isNamed || !isVersion || !chartfolder.FileNamePart().MatchString(locked.Version) {
		message := fmt.Sprintf("%s contains a different chart: %s %s", got.origin, m.Name, m.Version)
		return archive{}, m, problem.New(problem.WrongName, message).
			WithHint("check the chart's name and URL, choose another version, or tell the repository's owner")
	}
	return archive{locked, got.archive}, m, nil
}

// isMovingTag reports whether a version is a registry's tag such as latest, whose content is meant to change.
func isMovingTag(source, version string) bool {
	return strings.HasPrefix(source, ociScheme) && semver.IsMoving(version)
}

func republished(locked chartfolder.Locked, digest string) error {
	message := fmt.Sprintf("%s %s from %s now has the digest %s, but %s says %s",
		locked.Name, locked.Version, locked.Source, digest, chartfolder.LockFile, locked.Digest)
	return problem.New(problem.DigestMismatch, message).WithHint(fmt.Sprintf(
		"the publisher has replaced this version, or it was altered; keep %s from Git, or choose another version; "+
			"to accept the new content, delete that file and %s, and run `tender vendor DIR`",
		locked.File(), chartfolder.LockFile))
}
