package argocd

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

// setSpec has the fields of an ApplicationSet that are carried over, or have a note of their own.
type setSpec struct {
	Generators    []generator
	Template      map[string]any
	GoTemplate    bool
	TemplatePatch string
	Strategy      struct {
		Type                       string
		RollingSync, DeletionOrder unused
	}

	GoTemplateOptions, SyncPolicy, PreservedFields, ApplyNestedSelectors unused
}

// expansion is the conversion of one ApplicationSet.
type expansion struct {
	tree *tree
	node *node
	spec setSpec
	// status is that of the Applications that the set has made, if the input is a dump.
	status any
	// shared has the notes that are about all of its Applications.
	shared *result
}

// convertSet leaves the Applications of a dump to be converted one by one, if their set cannot stand for them.
func (t *tree) convertSet(ctx context.Context, n *node) {
	e := &expansion{tree: t, node: n, shared: &result{id: idOf(n.object)}}
	made := slices.DeleteFunc(slices.Clone(t.nodes), func(other *node) bool { return t.ownerOf(other) != n })
	results, err := e.convert(ctx, made)
	if err != nil {
		results = []*result{e.shared.fail(err)}
	}
	hasFailed := slices.ContainsFunc(results, func(r *result) bool { return r.hasFailed })
	if len(made) > 0 && (hasFailed || !e.accountsFor(made, results)) {
		n.isConverted = true
		n.children = made
		return
	}
	n.isDoubted = n.isDoubted || e.shared.isDryRun
	t.accept(n, results...)
	for _, app := range made {
		app.isDone = true
		app.isConverted = true
		app.bundles = n.bundles
	}
}

// accountsFor reports whether the results stand for as many Applications as the set has made, if they can be counted.
func (e *expansion) accountsFor(made []*node, results []*result) bool {
	count := 0
	for _, r := range results {
		switch {
		case r == e.shared:
		case r.place.isFleet && r.place.members == nil:
			return true
		default:
			count += max(1, len(r.place.members))
		}
	}
	return count == len(made)
}

func (e *expansion) convert(ctx context.Context, made []*node) ([]*result, error) {
	unknown, err := migration.Decode(e.node.object.Object["spec"], "spec", &e.spec)
	if err != nil {
		return nil, err
	}
	if e.spec.TemplatePatch != "" {
		return nil, &failure{notExpanded, "spec.templatePatch"}
	}
	for _, field := range unknown {
		if strings.HasPrefix(field, "spec.generators") {
			return nil, &failure{notExpanded, field}
		}
	}
	e.shared.doubt(fieldNotConverted, unknown...)
	if e.spec.Strategy.Type == "RollingSync" {
		e.shared.note(settingNotConverted, "spec.strategy: give the channel rings")
	}
	if e.status, err = commonStatus(made); err != nil {
		return nil, err
	}
	results := []*result{e.shared}
	for _, g := range e.spec.Generators {
		more, err := e.convertGenerator(ctx, g)
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

// commonStatus returns a status that is true of all the Applications.
func commonStatus(made []*node) (any, error) {
	var first map[string]any
	for _, n := range made {
		status := map[string]any{}
		for _, path := range []string{"sync.status", "sync.revision", "sync.revisions", "sourceType", "sourceTypes"} {
			fields := strings.Split(path, ".")
			whole, _ := n.object.Object["status"].(map[string]any)
			if value, found, _ := unstructured.NestedFieldNoCopy(whole, fields...); found {
				_ = unstructured.SetNestedField(status, value, fields...) // The mappings on the way are new.
			}
		}
		state, _, _ := unstructured.NestedString(status, "sync", "status")
		if state == "OutOfSync" || (first != nil && !reflect.DeepEqual(first, status)) {
			return nil, &failure{notExpanded, "its Applications may run different revisions"}
		}
		first = status
	}
	return first, nil
}

func (e *expansion) convertGenerator(ctx context.Context, g generator) ([]*result, error) {
	rows, clusters, err := e.generate(g)
	if err != nil {
		return nil, err
	}
	template := mergePatch(e.spec.Template, withoutUnset(g.template()))
	if clusters == nil {
		return e.convertRows(ctx, template, rows)
	}
	var results []*result
	for _, r := range rows {
		f, all, err := e.clusterFleet(template, clusters, r)
		if err != nil {
			return nil, err
		}
		results = append(results, f.convert(ctx, all)...)
	}
	return results, nil
}

// withoutUnset drops the empty fields that the API server requires in a generator's template.
func withoutUnset(fields map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range fields {
		if inner, isMapping := value.(map[string]any); isMapping {
			value = withoutUnset(inner)
		}
		if !isUnset(value) {
			kept[key] = value
		}
	}
	return kept
}

// convertRows makes one fleet of rows that each go to another cluster. Any other rows are an Application each.
func (e *expansion) convertRows(ctx context.Context, template map[string]any, rows []row) ([]*result, error) {
	var apps []application
	destinations := map[[2]string]row{}
	for _, r := range rows {
		app, err := e.instantiate(template, r.lookup)
		if err != nil {
			return nil, err
		}
		apps = append(apps, app)
		server, _, _ := unstructured.NestedString(app.object.Object, "spec", "destination", "server")
		name, _, _ := unstructured.NestedString(app.object.Object, "spec", "destination", "name")
		destinations[[2]string{server, name}] = r
	}
	bySite := map[string]row{}
	if len(destinations) == len(rows) && e.node.host.isInCluster() {
		byText := func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }
		for _, d := range slices.SortedFunc(maps.Keys(destinations), byText) {
			r := destinations[d]
			bySite[e.tree.sites.clusterAt(place{server: d[0], name: d[1]}, cmp.Or(r["cluster"], r["name"])).site] = r
		}
	}
	if len(rows) > 1 && len(bySite) == len(rows) {
		sites := slices.Sorted(maps.Keys(bySite))
		all := group{place: place{isFleet: true, members: sites, selector: selectorOfSites(sites)}}
		return e.listFleet(template, bySite).convert(ctx, all), nil
	}
	var results []*result
	for _, app := range apps {
		results = append(results, e.tree.convertApp(ctx, app))
	}
	return results, nil
}

func (e *expansion) instantiate(template map[string]any, parameters lookup) (application, error) {
	filled, err := templater{e.spec.GoTemplate, parameters}.tree(template)
	if err != nil {
		return application{}, err
	}
	o := newObject(filled.(map[string]any))
	o.SetNamespace(e.node.object.GetNamespace())
	o.Object["status"] = e.status
	return application{object: o, id: e.shared.id, host: e.node.host}, nil
}
