// Package flux describes what Flux deploys to a cluster as tender's bundles.
//
// It first works out which objects the cluster has, by doing what Flux's controllers do. Then each HelmRelease
// becomes a chart folder, and the other objects of each Kustomization become one or two bundles.
package flux

import (
	"context"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// Convert converts the Kustomizations and HelmReleases of the input. It reads no disk and no network.
// It runs kustomize, so nothing else may run in the process meanwhile.
func Convert(ctx context.Context, in migration.Input, names migration.Names) (migration.Migration, error) {
	c, err := explore(ctx, in)
	if err != nil || !c.hasApps() {
		return migration.Migration{}, err
	}
	own := findInstallation(c)
	apps := appSet{}
	for _, o := range c.ofKind(kindRelease) {
		if !own.has(o) {
			apps.add(convertRelease(c, own, o))
		}
	}
	for _, k := range c.kustomizations {
		apps.add(k.app)
	}
	apps.inheritDryRuns()
	// An object that two Kustomizations apply must go into the bundle that is installed first.
	taken := map[identity]*object{}
	for _, k := range c.dependenciesFirst() {
		k.convert(k.claim(own, taken), apps.childrenOf(k.ref))
	}
	apps.name(names)
	apps.order(own)
	apps.createNamespaces()
	apps.noteSharedVariables()
	m := migration.Migration{Variables: apps.placeVariables()}
	for _, a := range apps.sorted() {
		a.addTo(&m)
	}
	addOtherObjects(&m, c, own)
	m.Notes = slices.Compact(m.Notes)
	return m, nil
}

// addOtherObjects reports the objects of Flux that are neither apps nor sources.
func addOtherObjects(m *migration.Migration, c *cluster, own installation) {
	note := func(cause migration.Cause, r ref) {
		m.Notes = append(m.Notes, migration.Note{Cause: cause, Object: r.String()})
	}
	missing := map[ref]bool{}
	for _, o := range c.ofKind("") {
		switch group := o.group(); {
		case own.has(o):
			note(fluxItself, o.ref)
		case group == "notification.toolkit.fluxcd.io", group == "image.toolkit.fluxcd.io":
			note(fluxAutomation, o.ref)
		case o.kind == "ResourceSet":
			note(resourceSet, o.ref)
			m.Apps = append(m.Apps, migration.App{Object: o.String()})
		case strings.HasSuffix(group, ".contrib.fluxcd.io"):
			note(otherController, o.ref)
			m.Apps = append(m.Apps, migration.App{Object: o.String()})
		case o.kind == kindRelease && o.owner != ref{} && c.objects[o.owner] == nil && o.written.Unstructured == nil:
			missing[o.owner] = true
		}
	}
	for _, r := range sortedRefs(missing) {
		note(kustomizationMissing, r)
	}
}
