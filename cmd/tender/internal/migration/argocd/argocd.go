// Package argocd describes Argo CD's Applications and ApplicationSets as tender's bundles.
// docs/reference/convert-argo-cd.md is its manual.
package argocd

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
)

// maxApps ends a chart that makes Applications of itself under ever new names.
const maxApps = 10_000

// Convert returns an empty Migration if the input has nothing of Argo CD.
func Convert(ctx context.Context, in migration.Input, names migration.Names) (migration.Migration, error) {
	roots, err := readRoots(ctx, in)
	if nested := nestedFolders(in); err == nil && len(nested) == 1 && !slices.ContainsFunc(roots, isApp) {
		in.Path = nested[0] // No other folder can be meant.
		roots, err = readRoots(ctx, in)
	}
	if err != nil || !slices.ContainsFunc(roots, isApp) && len(nestedFolders(in)) == 0 {
		return migration.Migration{}, err
	}
	t, err := grow(ctx, in, roots)
	if err == nil && len(t.overridden) > 0 {
		isOverridden := func(o render.Object) bool { return t.overridden[idOf(o)] }
		t, err = grow(ctx, in, slices.DeleteFunc(roots, isOverridden))
	}
	if err != nil {
		return migration.Migration{}, err
	}
	return t.migration(names), nil
}

// tree is the Applications and ApplicationSets of the input, and all those that they deploy.
type tree struct {
	repositories *repositories
	sites        *sites
	// top stands for the source folder. Its children are the apps of the input.
	top   *node
	nodes []*node
	byKey map[string]*node
	// overridden has the apps of the source folder that a parent deploys with another spec.
	overridden map[string]bool
	notes      []migration.Note
}

// node is one Application or ApplicationSet.
type node struct {
	object render.Object
	// host is where the Argo CD runs that reads the object.
	host     place
	parents  []*node
	children []*node
	bundles  []*draft

	isDone, isConverted bool
	// isDoubted says that the cluster may have another spec of the app, so that its bundles are dry runs.
	isDoubted bool
}

// grow converts the roots, and then the apps that they deploy.
func grow(ctx context.Context, in migration.Input, roots []render.Object) (*tree, error) {
	t := &tree{
		repositories: newRepositories(in),
		sites:        newSites(),
		top:          &node{host: inCluster},
		byKey:        map[string]*node{},
		overridden:   map[string]bool{},
	}
	top := &result{id: in.Path, place: inCluster, argoObjects: roots}
	if usesReleaseName(in) {
		top.doubt(mayDiffer, "the chart uses .Release.Name, which is the name of its unknown root Application")
	}
	t.accept(t.top, top)
	for n := t.next(); n != nil; n = t.next() {
		if len(t.nodes) > maxApps {
			return nil, problem.WithHint(fmt.Errorf("the input makes more than %d Applications", maxApps),
				"look for an Application that deploys itself under a new name")
		}
		n.isDone = true
		if n.object.GetKind() == setKind {
			t.convertSet(ctx, n)
		} else {
			t.accept(n, t.convertApp(ctx, application{object: n.object, id: idOf(n.object), host: n.host}))
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	t.notes = append(t.notes, noteUnreached(in, roots, t.repositories.readAtHome)...)
	return t, nil
}

// next returns nil at the end. ApplicationSets wait, because an Application may deploy the cluster Secrets that
// they read. An Application of a dump waits for the ApplicationSet that has made it.
func (t *tree) next() *node {
	var set *node
	for _, n := range t.nodes {
		switch {
		case n.isDone:
		case n.object.GetKind() == setKind:
			if set == nil {
				set = n
			}
		case t.ownerOf(n) == nil || t.ownerOf(n).isDone:
			return n
		}
	}
	return set
}

// ownerOf returns the ApplicationSet that has made an Application of a dump, or nil.
func (t *tree) ownerOf(n *node) *node {
	for _, owner := range n.object.GetOwnerReferences() {
		if owner.Kind == setKind {
			return t.byKey[t.key(n.host, setKind+"/"+n.object.GetNamespace()+"/"+owner.Name)]
		}
	}
	return nil
}

func (t *tree) key(host place, id string) string { return t.sites.keyOf(host) + " " + id }

// accept adds what an Application has become to its node, or to the node of its ApplicationSet.
func (t *tree) accept(n *node, results ...*result) {
	n.isConverted = true
	for _, r := range results {
		n.isConverted = n.isConverted && !r.hasFailed
		t.notes = append(t.notes, r.notes...)
		if !r.hasFailed {
			n.bundles = append(n.bundles, r.bundles...)
			t.adopt(n, r)
		}
	}
}

// adopt reads Argo CD's own objects, which a parent deploys.
func (t *tree) adopt(parent *node, r *result) {
	for _, o := range r.argoObjects {
		if !isApp(o) {
			t.sites.addCluster(o)
			t.notes = append(t.notes, noteSettings(o)...)
			continue
		}
		key := t.key(r.place, idOf(o))
		n := t.byKey[key]
		if n == nil {
			n = &node{object: o, host: r.place, isDoubted: parent.isDoubted || r.isDryRun}
			t.byKey[key] = n
			t.nodes = append(t.nodes, n)
		} else if n != parent && !reflect.DeepEqual(n.object.Object["spec"], o.Object["spec"]) {
			t.resolveConflict(n, parent)
		}
		if n != parent && !slices.Contains(parent.children, n) {
			parent.children = append(parent.children, n)
			n.parents = append(n.parents, parent)
		}
	}
}

// resolveConflict is for an app that a parent deploys with another spec than the one that was found first.
func (t *tree) resolveConflict(n, parent *node) {
	isOnlyInInput := len(n.parents) == 1 && n.parents[0] == t.top
	switch {
	case isOnlyInInput && parent != t.top && t.repositories.in.Objects != nil:
		// A dump has what Argo CD really uses.
	case isOnlyInInput && parent != t.top && !slices.Contains(n.descendants(), parent):
		t.overridden[idOf(n.object)] = true
	default:
		n.isDoubted = true
		t.notes = append(t.notes, migration.Note{Cause: definedTwice, Object: idOf(n.object)})
	}
}

// descendants returns the node and all nodes below it, each once. It does not go through the nodes in stop.
func (n *node) descendants(stop ...*node) []*node {
	all := []*node{n}
	for i := 0; i < len(all); i++ {
		for _, child := range all[i].children {
			if !slices.Contains(all, child) && !slices.Contains(stop, child) {
				all = append(all, child)
			}
		}
	}
	return all
}
