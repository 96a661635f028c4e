package flux

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// app is a Kustomization or a HelmRelease, and what has become of it.
type app struct {
	ref
	// owner is the Kustomization that applies the app. It is zero if there is none.
	owner     ref
	dependsOn []ref
	// waits says that a Kustomization is ready only when the apps that it applies are.
	waits bool
	// isImplied says that the app stands for the cluster's folder, and is no object of the input.
	isImplied bool

	// base has the objects that must exist before the apps that this app applies. main has all others.
	base, main *bundle
	notes      []migration.Note
	isDryRun   bool
	isFailed   bool
}

// bundle is a migration.Bundle, and what is needed to give it its place among the others.
type bundle struct {
	migration.Bundle
	// uses has the variables that the bundle's placeholders name.
	uses map[string]variable
	// needs are the Namespaces and the secret stores that the bundle's objects use, and makes are those that it has.
	needs, makes []ref
	// values is the text of a chart's values, which names the Secrets that the chart needs.
	values string
	// isSelfSufficient says that the bundle becomes healthy with no workload of any other bundle.
	isSelfSufficient bool
	// followsCharts says that none of the app's charts needs the bundle's objects.
	followsCharts bool
	// isAccessory says that no other app needs the bundle's objects either.
	isAccessory bool
}

func (a *app) note(cause migration.Cause, detail string) {
	if n := (migration.Note{Cause: cause, Object: a.String(), Detail: detail}); !slices.Contains(a.notes, n) {
		a.notes = append(a.notes, n)
	}
}

// doubt notes why tender may apply something else than Flux did.
func (a *app) doubt(cause migration.Cause, detail string) {
	a.note(cause, detail)
	a.isDryRun = true
}

// fail notes why the app is not converted. That makes its other notes pointless.
func (a *app) fail(cause migration.Cause, detail string) {
	if !a.isFailed {
		a.notes = nil
		a.note(cause, detail)
		a.isFailed = true
	}
}

// read decodes the spec of the app, or of an object that the app refers to. It reports whether that has worked.
func read[S any](a *app, o *object) (S, bool) {
	spec, unknown, err := migration.ReadSpec[S](o.actual)
	if err != nil {
		a.fail(invalidObject, err.Error())
	}
	for _, field := range unknown {
		if o.ref != a.ref {
			field = o.String() + ": " + field
		}
		a.doubt(unknownField, field)
	}
	return spec, err == nil
}

// readCommon reads the fields that Kustomizations and HelmReleases share.
func (a *app) readCommon(o *object, spec commonSpec) {
	for _, d := range spec.DependsOn {
		a.dependsOn = append(a.dependsOn, ref{a.kind, cmp.Or(d.Namespace, a.namespace), d.Name})
		if d.ReadyExpr != "" {
			a.note(healthExpression, "readyExpr of "+d.Name)
		}
	}
	switch {
	case spec.KubeConfig != nil:
		a.fail(otherCluster, "")
	case o.mayHoldSecrets:
		a.fail(secretsInDump, "applied by "+o.owner.String())
	case spec.Suspend:
		a.doubt(suspended, "")
	case o.status == nil && o.isNotUpdated():
		a.doubt(suspended, "an annotation keeps Flux from applying the object from Git")
	}
}

// newBundle returns a bundle with the settings that Kustomizations and HelmReleases share.
func (a *app) newBundle(spec commonSpec) *bundle {
	b := &bundle{Bundle: migration.Bundle{Timeout: spec.Timeout}}
	if spec.ServiceAccountName != "" && !slices.Contains(fluxAccounts, spec.ServiceAccountName) {
		b.ServiceAccount = a.namespace + "/" + spec.ServiceAccountName
	}
	return b
}

func (a *app) bundles() []*bundle {
	if a.isFailed {
		return nil
	}
	return slices.DeleteFunc([]*bundle{a.base, a.main}, func(b *bundle) bool { return b == nil })
}

func (a *app) addTo(m *migration.Migration) {
	found := migration.App{Object: a.String(), IsConverted: !a.isFailed}
	for _, b := range a.bundles() {
		b.IsDryRun = a.isDryRun
		slices.Sort(b.DependsOn)
		m.Bundles = append(m.Bundles, b.Bundle)
		found.Bundles = append(found.Bundles, b.Name)
	}
	if !a.isImplied || found.Bundles != nil || a.isFailed {
		m.Apps = append(m.Apps, found)
	}
	notes := a.notes
	if a.isFailed {
		notes = notes[:1]
	}
	for _, n := range notes {
		n.Detail = replaceUnknown(n.Detail, fluxPlaceholder)
		m.Notes = append(m.Notes, n)
	}
}

type appSet map[ref]*app

func (apps appSet) add(a *app) { apps[a.ref] = a }

// sorted has the HelmReleases first.
func (apps appSet) sorted() []*app {
	return slices.SortedFunc(maps.Values(apps), func(a, b *app) int { return compareRefs(a.ref, b.ref) })
}

func (apps appSet) bundles() []*bundle {
	var all []*bundle
	for _, a := range apps.sorted() {
		all = append(all, a.bundles()...)
	}
	return all
}

func (apps appSet) childrenOf(r ref) []*app {
	var children []*app
	for _, a := range apps {
		if a.owner == r && a.ref != r {
			children = append(children, a)
		}
	}
	slices.SortFunc(children, func(a, b *app) int { return compareRefs(a.ref, b.ref) })
	return children
}

// ancestors returns the app's owner, the owner's owner, and so on.
func (apps appSet) ancestors(a *app) []*app {
	var all []*app
	for next := apps[a.owner]; next != nil && next != a && !slices.Contains(all, next); next = apps[next.owner] {
		all = append(all, next)
	}
	return all
}

// inheritDryRuns passes a doubt on, since the apps that a Kustomization applies are a part of its objects.
func (apps appSet) inheritDryRuns() {
	for _, a := range apps {
		a.isDryRun = a.isDryRun || slices.ContainsFunc(apps.ancestors(a), func(up *app) bool { return up.isDryRun })
	}
}

// name gives a chart its HelmRelease's name, also where the Kustomization around it has the same.
func (apps appSet) name(names migration.Names) {
	for _, a := range apps.sorted() {
		name := a.name
		if a.ref == bootstrap {
			name = "cluster"
		}
		for _, b := range a.bundles() {
			suffix := "-extras"
			if b == a.base {
				suffix = "-base"
			}
			if len(apps.childrenOf(a.ref)) == 0 {
				suffix = ""
			}
			b.Name = names.Take(name+suffix, a.namespace+"-"+name+suffix)
		}
	}
}

// createNamespaces lets a bundle create a namespace that no bundle has as an object, such as Flux's own.
func (apps appSet) createNamespaces() {
	var made []ref
	all := apps.bundles()
	for _, b := range all {
		made = append(made, b.makes...)
	}
	isMissing := func(r ref) bool {
		isBuiltIn := slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, r.name)
		return r.kind == kindNamespace && !isBuiltIn && !slices.Contains(made, r) && !hasUnknown(r.name)
	}
	for _, b := range all {
		if i := slices.IndexFunc(b.needs, isMissing); i >= 0 {
			b.Namespace = b.needs[i].name
			b.CreateNamespace = true
		}
	}
}
