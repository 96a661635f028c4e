package flux

import "slices"

// graph has the bundles that each bundle waits for. It never has a cycle.
type graph map[*bundle][]*bundle

// link lets each of the bundles wait for each of the others. It reports whether it has left a link out.
func (g graph) link(bundles, others []*bundle) (hasCycle bool) {
	for _, b := range bundles {
		for _, other := range others {
			switch {
			case other == b, slices.Contains(g[b], other):
			case g.reaches(other, b, map[*bundle]bool{}):
				hasCycle = true
			default:
				g[b] = append(g[b], other)
				b.DependsOn = append(b.DependsOn, other.Name)
			}
		}
	}
	return hasCycle
}

func (g graph) reaches(from, to *bundle, seen map[*bundle]bool) bool {
	if seen[from] {
		return false
	}
	seen[from] = true
	return from == to || slices.ContainsFunc(g[from], func(next *bundle) bool { return g.reaches(next, to, seen) })
}

// order sets each bundle's dependencies. The links that matter most come first, since a later one may be left out.
func (apps appSet) order(own installation) {
	g := graph{}
	sorted := apps.sorted()
	for _, a := range sorted {
		for _, up := range apps.lineOf(a) {
			if up.base != nil && !up.isFailed {
				g.link(a.bundles(), []*bundle{up.base})
			}
		}
	}
	for _, a := range sorted {
		apps.linkDependencies(g, a, own)
	}
	for _, a := range sorted {
		if up := apps[a.owner]; a.kind == kindRelease && up != nil && up.main != nil && up.main.followsCharts {
			g.link([]*bundle{up.main}, a.bundles())
		}
	}
	g.linkNeeds(apps.bundles())
}

// linkNeeds adds dependencies that Flux does without, because it retries forever.
// It waits for a Namespace only if the rest of that Namespace's bundle cannot be waiting in turn.
func (g graph) linkNeeds(bundles []*bundle) {
	makers := map[ref][]*bundle{}
	for _, b := range bundles {
		for _, r := range b.makes {
			if r.kind != kindNamespace || b.isSelfSufficient {
				makers[r] = append(makers[r], b)
			}
		}
	}
	for _, b := range bundles {
		for _, r := range b.needs {
			g.link([]*bundle{b}, makers[r])
		}
	}
}

// addRelations records what one of the bundle's objects makes and needs.
func (b *bundle) addRelations(o *object) {
	const clusterStore = "ClusterSecretStore"
	if o.kind == kindNamespace || o.kind == clusterStore {
		b.makes = append(b.makes, ref{kind: o.kind, name: o.name})
	} else if namespace := o.actual.GetNamespace(); namespace != "" {
		b.needs = append(b.needs, ref{kind: kindNamespace, name: namespace})
	}
	store := func(field string) string { return textAt(o.actual.Object, "spec", "secretStoreRef", field) }
	if store("kind") == clusterStore {
		b.needs = append(b.needs, ref{kind: clusterStore, name: store("name")})
	}
}

// lineOf returns the app and its ancestors.
func (apps appSet) lineOf(a *app) []*app { return append([]*app{a}, apps.ancestors(a)...) }

// linkDependencies includes those of the app's ancestors, since Flux creates the app only when they are ready.
func (apps appSet) linkDependencies(g graph, a *app, own installation) {
	line := apps.lineOf(a)
	for _, up := range line {
		for _, r := range up.dependsOn {
			// An app's own ancestors are ready without it, or Flux would never have started the app.
			seen := map[ref]bool{}
			for _, member := range line {
				seen[member.ref] = true
			}
			hasCycle := g.link(a.bundles(), apps.bundlesBehind(r, seen))
			isMissing := !own.apps[r] && (apps[r] == nil || apps[r].isFailed)
			if up == a && (hasCycle || isMissing) {
				a.note(dependencyDropped, r.String())
			}
		}
	}
}

// bundlesBehind returns the bundles that stand for an app, apart from the apps that are seen.
func (apps appSet) bundlesBehind(r ref, seen map[ref]bool) []*bundle {
	a := apps[r]
	if a == nil || seen[r] {
		return nil
	}
	seen[r] = true
	found := slices.DeleteFunc(a.bundles(), func(b *bundle) bool { return b.isAccessory })
	for _, child := range apps.childrenOf(r) {
		if child.kind == kindRelease || a.waits || a.main == nil {
			found = append(found, apps.bundlesBehind(child.ref, seen)...)
		}
	}
	if len(found) == 0 {
		for _, next := range a.dependsOn {
			found = append(found, apps.bundlesBehind(next, seen)...)
		}
	}
	return found
}
