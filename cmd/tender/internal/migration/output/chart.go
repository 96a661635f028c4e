package output

import (
	"context"
	"maps"
	"slices"
	"strconv"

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

// markOptional writes a chart's spec file. Flux and Argo CD accept a patch or an image override that matches
// nothing, so an entry is required only if it is known to match at every site.
// It returns the place of each entry that is known to match nothing.
func markOptional(ctx context.Context, b *migration.Bundle, sites []render.Settings) (places []string) {
	if b.Chart == nil {
		return nil
	}
	required := writeSpec(b, func(int) bool { return false })
	if len(required) == 0 {
		return nil
	}
	isUnknown := len(sites) == 0
	unmatched := map[int]bool{}
	for _, settings := range sites {
		trial, err := render.Try(ctx, b.Files, settings)
		isUnknown = isUnknown || err != nil || trial.IsGuess
		for _, entry := range trial.Unmatched {
			unmatched[slices.Index(required, entry.Line)] = true
		}
	}
	// `tender vendor` tries the folder with no settings, and refuses an entry that then matches nothing.
	var bare render.Trial
	if !isUnknown {
		bare, _ = render.Try(ctx, b.Files, render.Settings{Path: "."}) // for that command, an error is only a warning
	}
	isOptional := func(i int) bool {
		isThisEntry := func(entry render.Unmatched) bool { return entry.Line == required[i] }
		return isUnknown || unmatched[i] || (!bare.IsGuess && slices.ContainsFunc(bare.Unmatched, isThisEntry))
	}
	for i, line := range writeSpec(b, isOptional) {
		if unmatched[i] && !isUnknown {
			places = append(places, chartfolder.SpecFile+":"+strconv.Itoa(line))
		}
	}
	return places
}

// writeSpec returns the line of each patch, and then of each image. isOptional takes a place in that list.
func writeSpec(b *migration.Bundle, isOptional func(i int) bool) (lines []int) {
	for i := range b.Chart.Patches {
		b.Chart.Patches[i].Optional = isOptional(i)
	}
	for i := range b.Chart.Images {
		b.Chart.Images[i].Optional = isOptional(len(b.Chart.Patches) + i)
	}
	b.Files[chartfolder.SpecFile] = b.Chart.Format()
	written, _ := chartfolder.ParseSpec("", b.Files[chartfolder.SpecFile]) // the check reports an error
	for _, patch := range written.Patches {
		lines = append(lines, patch.Line)
	}
	for _, image := range written.Images {
		lines = append(lines, image.Line)
	}
	return lines
}
