// Package output writes a migration to a folder: the bundles, a channel file, a site's config and values,
// a script that publishes them, and a README with the next steps.
package output

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/vendoring"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

const (
	// ChannelName is the last part of the channel's repository. So no bundle can have this name.
	ChannelName = "channel"
	// NoRegistry stands in the files until the user has chosen a registry.
	NoRegistry = "oci://registry.invalid/tender"
)

// Download is vendoring.Downloader.Newest.
type Download func(context.Context, chartfolder.Spec, migration.Files) (vendoring.Vendored, error)

// Options say where the output goes.
type Options struct {
	Dir string
	// Registry is oci://HOST/PREFIX. Each bundle, and the channel, is a repository below it.
	Registry string
	// Cluster is a DNS label. It is the tag of everything that is published, so that clusters can share a Registry.
	// It is also the site's name, unless the migration has sites.
	Cluster string
	// Download is nil if no chart is to be downloaded.
	Download Download
	// Progress receives what is being done at present.
	Progress func(text string)
}

func (o Options) urlOf(name string) string { return o.Registry + "/" + name + ":" + o.Cluster }

// Write completes and checks the bundles, and then writes the whole folder or nothing.
func Write(ctx context.Context, o Options, m migration.Migration) (Report, error) {
	d := newDraft(o, m)
	for i := range d.Bundles {
		o.Progress(fmt.Sprintf("checking %s (%d of %d)", d.Bundles[i].Name, i+1, len(d.Bundles)))
		d.complete(ctx, &d.Bundles[i])
		if ctx.Err() != nil {
			return Report{}, ctx.Err()
		}
	}
	channel, err := d.channelFile()
	if err != nil {
		return Report{}, err
	}
	report := d.report()
	files := migration.Files{
		"channel.yaml": channel,
		"config.yaml":  d.configFile(),
		scriptFile:     script(o),
		"README.md":    readme(report),
		".gitignore":   []byte("# Private keys\ncosign.key\n*.agekey\n"),
	}
	for _, site := range d.siteNames() {
		files["sites/"+site+".yaml"] = siteFile(site)
	}
	for _, b := range d.Bundles {
		for name, content := range b.Files {
			if !isInside(b.Name) || !isInside(name) {
				return Report{}, fmt.Errorf("the file %q of the bundle %q is outside the bundle's folder", name, b.Name)
			}
			files[path.Join("bundles", b.Name, name)] = content
		}
	}
	return report, writeFolder(o.Dir, files)
}

// draft is a migration that is being completed.
type draft struct {
	migration.Migration
	options Options
	// unlisted has the bundles whose settings a channel cannot have.
	unlisted map[string]bool
	// makesApps has the charts whose objects include Applications.
	makesApps map[string]bool
	// crdOwners has the first bundle that was found to have each CRD.
	crdOwners map[crd]string
}

func newDraft(o Options, m migration.Migration) *draft {
	d := &draft{
		Migration: m, options: o,
		unlisted: map[string]bool{}, makesApps: map[string]bool{}, crdOwners: map[crd]string{},
	}
	d.dropInvalidValues()
	d.sortBundles()
	return d
}

// siteNames is never empty.
func (d *draft) siteNames() []string {
	if len(d.Sites) == 0 {
		return []string{d.options.Cluster}
	}
	return slices.Sorted(maps.Keys(d.Sites))
}

func (d *draft) note(cause migration.Cause, object, detail string) {
	d.Notes = append(d.Notes, migration.Note{Cause: cause, Object: object, Detail: detail})
}

// doubt adds a note that makes the bundle a dry run.
func (d *draft) doubt(cause migration.Cause, b *migration.Bundle, detail string) {
	b.IsDryRun = true
	d.note(cause, folderOf(b), detail)
}

// folderOf is how notes and commands name a bundle.
func folderOf(b *migration.Bundle) string { return "bundles/" + b.Name }
