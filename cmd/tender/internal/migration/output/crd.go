package output

import (
	"context"
	"regexp"
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

const (
	crdKind   = "CustomResourceDefinition"
	deleteCRD = "$patch: delete\napiVersion: apiextensions.k8s.io/v1\nkind: " + crdKind + "\nmetadata: {name: any}\n"
)

// crd is a CRD at the sites that a selector chooses.
type crd struct{ selector, name string }

// shareCRDs takes out of a chart each CRD that an earlier bundle has, and reports whether there was one.
// Helm lets two releases install the same CRD, but an object can be in only one bundle.
func (d *draft) shareCRDs(ctx context.Context, b *migration.Bundle, settings render.Settings) (isChanged bool) {
	for _, name := range crdsOf(ctx, b.Files, settings) {
		owner, isTaken := d.crdOwners[crd{b.Selector, name}]
		if !isTaken {
			d.crdOwners[crd{b.Selector, name}] = b.Name
			continue
		}
		if b.Chart == nil {
			d.doubt(crdInTwoBundles, b, name+" is also in "+owner)
			continue
		}
		b.Chart.Patches = append(b.Chart.Patches, chartfolder.Patch{
			Patch:  deleteCRD,
			Target: chartfolder.Target{Kind: crdKind, Name: regexp.QuoteMeta(name)},
		})
		if !slices.Contains(b.DependsOn, owner) {
			b.DependsOn = append(b.DependsOn, owner)
		}
		d.note(crdShared, folderOf(b), name+" stays in "+owner)
		isChanged = true
	}
	return isChanged
}

func crdsOf(ctx context.Context, files migration.Files, settings render.Settings) (names []string) {
	for _, o := range objectsOf(ctx, render.Job{Files: files}, settings) {
		if o.Kind == crdKind {
			names = append(names, o.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
