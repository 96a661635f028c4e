package output

import (
	"context"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
)

// complete adds a chart folder's files to the bundle, and checks the bundle for each site that gets it.
func (d *draft) complete(ctx context.Context, b *migration.Bundle) {
	files := migration.Files{}
	maps.Copy(files, b.Files)
	b.Files = files
	if b.NeedsDecryptionKey {
		d.note(needsKey, folderOf(b), "")
	}
	sites, err := d.settingsOf(b)
	if err != nil {
		d.unlisted[b.Name] = true
		d.note(invalidSettings, folderOf(b), messageOf(err))
	}
	if b.Chart != nil && (!d.addChart(ctx, b) || !d.hasHelm(b)) {
		sites = nil
	}
	unmatched := markOptional(ctx, b, sites)
	if len(sites) > 0 && d.shareCRDs(ctx, b, sites[0]) {
		unmatched = markOptional(ctx, b, sites)
	}
	for _, place := range unmatched {
		d.note(patchUnmatched, folderOf(b), place)
	}
	if len(sites) > 0 && b.Chart != nil {
		d.inspectChart(ctx, b, sites[0])
	}
	awaitsValues := d.appHasNote(b, migration.VariablesMissing, migration.SiteNeedsValues)
	job := render.Job{Files: b.Files, AcceptsUnread: true, LacksSiteValues: awaitsValues}
	switch err := check(ctx, job, sites); {
	case b.Chart != nil && len(b.Chart.Resources) > 0 && problem.Is(err, problem.DuplicateObject):
		d.doubt(objectRepeated, b, messageOf(err))
	case err != nil:
		d.doubt(checkFailed, b, messageOf(err))
	}
}

// appHasNote reports whether the bundle's app has a note with one of the codes.
func (d *draft) appHasNote(b *migration.Bundle, codes ...string) bool {
	return slices.ContainsFunc(d.Notes, func(n migration.Note) bool {
		return slices.Contains(codes, n.Cause.Code) && slices.ContainsFunc(d.Apps, func(app migration.App) bool {
			return app.Object == n.Object && slices.Contains(app.Bundles, b.Name)
		})
	})
}

func (d *draft) hasHelm(b *migration.Bundle) bool {
	_, err := exec.LookPath("helm")
	if err != nil {
		d.note(migration.HelmMissing, folderOf(b), "")
	}
	return err == nil
}

// settingsOf reads the bundle's entry as `tender channel push` does, and then as each site that gets the bundle does.
func (d *draft) settingsOf(b *migration.Bundle) ([]render.Settings, error) {
	document, err := config.ParseChannel("channel.yaml", append([]byte("bundles:\n"), d.entryOf(b)...))
	if err != nil {
		return nil, err
	}
	entry := document.Bundles[0]
	entry.URL = d.options.Registry + "/" + b.Name + "@sha256:" + strings.Repeat("0", 64) // a site gets only digests
	var sites []render.Settings
	for _, site := range d.siteNames() {
		values := variables.Set(d.Variables).With(d.Sites[site])
		if !channel.Matches(b.Selector, values.With(variables.Set{variables.SiteName: site})) {
			continue
		}
		parsed, err := config.PreviewEntry(site, entry, values, nil)
		if err != nil {
			return nil, err
		}
		settings := parsed.Rendering()
		settings.Variables = values.With(entry.Variables)
		sites = append(sites, settings)
	}
	return sites, nil
}

// check returns the first error of any site.
func check(ctx context.Context, job render.Job, sites []render.Settings) error {
	if len(sites) == 0 {
		return nil
	}
	var first error
	err := render.Check(ctx, job, sites, func(_ int, _ render.Output, err error) {
		if first == nil {
			first = err
		}
	})
	if first != nil {
		return first
	}
	return err
}

// messageOf leaves out the hint, since a note's cause has the next step.
func messageOf(err error) string {
	message, _ := problem.Split(err)
	return message
}
