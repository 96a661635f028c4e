package vendoring

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// Vendor creates, restores or updates a chart folder. After an error, the folder is as it was.
func (d *Downloader) Vendor(ctx context.Context, r Request) (Result, error) {
	before, after, err := d.prepare(ctx, r)
	if err != nil {
		return Result{}, err
	}
	steps, err := plan(before, after)
	if err != nil {
		return Result{}, err
	}
	if err := d.try(ctx, before, after); err != nil {
		return Result{}, err
	}
	if err := context.Cause(ctx); err != nil {
		return Result{}, err
	}
	if err := write(r.Dir, steps); err != nil {
		return Result{}, fmt.Errorf("cannot write the folder: %w", err)
	}
	d.noteChanges(r, before, after)
	return resultOf(before, after), nil
}

// prepare returns the folder as it is, and as it should be.
func (d *Downloader) prepare(ctx context.Context, r Request) (before, after state, err error) {
	if err := r.check(d); err != nil {
		return before, after, err
	}
	var from upstream
	if r.Chart != "" {
		if from, err = r.upstream(d); err != nil {
			return before, after, err
		}
	}
	if before, err = readState(r); err != nil {
		return before, after, err
	}
	after = state{dir: r.Dir, files: maps.Clone(before.files)}
	var pin string
	if after.spec, pin, err = r.apply(before.spec, from); err != nil {
		return before, after, err
	}
	if after.spec.Verify, err = copyKeys(r.Verify, before, after.files); err != nil {
		return before, after, err
	}
	if !after.spec.IsOCI() && after.spec.Verify.Key != "" {
		return before, after, problem.Usage("the folder has verify.key, which is only for a chart in an OCI registry",
			"remove verify.key from "+chartfolder.SpecFile+", and use --keyring to verify the chart's provenance file")
	}
	vendored, err := resolver{
		downloader: d, spec: after.spec, files: after.files, old: before.lock, isUpdate: r.Update, pin: pin,
	}.resolve(ctx)
	if err != nil {
		return before, after, err
	}
	if r.Chart != "" {
		if after.spec.Version, err = rangeFor(after.spec.Version, vendored.Lock.Chart, pin); err != nil {
			return before, after, err
		}
	}
	after, err = withFiles(before, after, vendored)
	return before, after, err
}

// rangeFor returns the range to write down for a chart that the command line has named.
func rangeFor(wanted string, chart chartfolder.Locked, pin string) (string, error) {
	switch {
	case wanted == "" && ociname.IsDigest(pin):
		return chart.Version, nil
	case wanted == "":
		return compatibleRange(chart.Version), nil
	case !chartfolder.Allows(wanted, chart.Version):
		return "", problem.Usage(fmt.Sprintf("the chart has the version %s, which is not in the range %q",
			chart.Version, wanted), "leave out the digest, or change the tag or --version")
	default:
		return wanted, nil
	}
}

// withFiles returns after with the files for its spec and for what was vendored.
func withFiles(before, after state, vendored Vendored) (_ state, err error) {
	if before.isChartFolder() {
		raw := before.files[chartfolder.SpecFile]
		if after.files[chartfolder.SpecFile], err = editSpecFile(raw, before.spec, after.spec); err != nil {
			return after, err
		}
	} else {
		if after.spec.ReleaseName == "" {
			after.spec.ReleaseName = defaultReleaseName(after.dir, after.spec.Chart)
		}
		after.files[chartfolder.SpecFile] = newSpecFile(after.spec)
		if !before.has(chartfolder.ValuesFile) {
			after.files[chartfolder.ValuesFile] = []byte(newValues)
		}
	}
	after.lock = vendored.Lock
	if !before.has(chartfolder.LockFile) || !slices.Equal(before.lock.Archives(), after.lock.Archives()) {
		after.files[chartfolder.LockFile] = after.lock.Format()
	}
	for _, old := range before.lock.Archives() {
		delete(after.files, old.File())
	}
	maps.Copy(after.files, vendored.Archives)
	// An edit may have moved the lines of the patches.
	after.spec, err = chartfolder.ParseSpec(after.path(chartfolder.SpecFile), after.files[chartfolder.SpecFile])
	return after, err
}

// noteChanges tells the user what they have not asked for in so many words.
func (d *Downloader) noteChanges(r Request, before, after state) {
	if before.has(chartfolder.LockFile) && !before.lock.Fits(before.spec) {
		d.note(fmt.Sprintf("%s no longer fitted %s, so tender has updated the lock.",
			chartfolder.LockFile, chartfolder.SpecFile))
	}
	if r.Update && after.spec.IsLocal() && (after.has(path.Join(after.spec.Chart, "Chart.lock")) ||
		after.has(path.Join(after.spec.Chart, "requirements.lock"))) {
		d.note("The chart's own lock file sets the versions of its dependencies. " +
			"To move them, delete that file, or run `helm dependency update`.")
	}
	for _, name := range slices.Sorted(maps.Keys(after.files)) {
		if path.Dir(name) == chartfolder.VendorDir && path.Ext(name) == ".tgz" && !names(after.lock, name) {
			d.note(fmt.Sprintf("The lock does not name %s, so you can delete that file.", after.path(name)))
		}
	}
}

// names reports whether a file is one of the lock's archives.
func names(lock chartfolder.Lock, file string) bool {
	return slices.ContainsFunc(lock.Archives(), func(l chartfolder.Locked) bool { return l.File() == file })
}
