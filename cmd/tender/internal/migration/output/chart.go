package output

import (
	"context"
	"maps"
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// addChart adds the lock file and the archives to the bundle's files, and reports whether it could.
func (d *draft) addChart(ctx context.Context, b *migration.Bundle) (isVendored bool) {
	spec := *b.Chart
	spec.Patches = slices.Clone(spec.Patches)
	spec.Images = slices.Clone(spec.Images)
	b.Chart = &spec
	running := spec
	if b.RunningVersion != "" && !spec.IsLocal() {
		running.Version = b.RunningVersion
	}
	if d.options.Download == nil {
		d.note(chartNotDownloaded, folderOf(b), "")
	} else if vendored, err := d.options.Download(ctx, running, b.Files); err != nil {
		d.note(chartNotDownloaded, folderOf(b), messageOf(err))
	} else {
		isVendored = true
		maps.Copy(b.Files, vendored.Archives)
		if len(vendored.Archives) > 0 {
			b.Files[chartfolder.LockFile] = vendored.Lock.Format()
		}
	}
	// With no lock that fits the range, `tender vendor` would take the newest version.
	if running.Version != spec.Version && (!isVendored || !chartfolder.Allows(spec.Version, running.Version)) {
		d.note(versionPinned, folderOf(b), spec.Version)
		spec.Version = running.Version
	}
	return isVendored
}

// markOptional writes the bundle's spec file. Flux and Argo CD accept a patch or an image override that matches
// nothing, so an entry stays required only if it is known to match at every site.
// It returns a message for each entry that is known to match nothing.
func markOptional(ctx context.Context, b *migration.Bundle, sites []render.Settings) (unmatched []string) {
	b.Files[chartfolder.SpecFile] = b.Chart.Format()
	written, err := chartfolder.ParseSpec(chartfolder.SpecFile, b.Files[chartfolder.SpecFile])
	if err != nil || len(written.Patches)+len(written.Images) == 0 {
		return nil // the check reports the error
	}
	isUnknown := len(sites) == 0
	lines := map[int]bool{}
	for _, settings := range sites {
		trial, err := render.Try(ctx, b.Files, settings)
		isUnknown = isUnknown || err != nil || trial.IsGuess
		for _, entry := range trial.Unmatched {
			if !lines[entry.Line] && !trial.IsGuess {
				unmatched = append(unmatched, entry.Message)
			}
			lines[entry.Line] = true
		}
	}
	for i, patch := range written.Patches {
		b.Chart.Patches[i].Optional = patch.Optional || isUnknown || lines[patch.Line]
	}
	for i, image := range written.Images {
		b.Chart.Images[i].Optional = image.Optional || isUnknown || lines[image.Line]
	}
	b.Files[chartfolder.SpecFile] = b.Chart.Format()
	return unmatched
}
