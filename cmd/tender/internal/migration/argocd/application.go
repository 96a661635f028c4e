package argocd

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
)

// application is an Application as it is written, or as an ApplicationSet makes it.
type application struct {
	object render.Object
	// id is the object that notes are about.
	id   string
	host place
	// fleet, unless nil, is the sites that an ApplicationSet's template stands for. It replaces the destination.
	fleet *place
	// wishes are names for the bundle. The default is the Application's name.
	wishes []string
	// excluded has, for some tokens, the values that no site of the fleet has.
	excluded map[string][]string

	spec   appSpec
	status appStatus
}

// result is what one Application becomes. It has no effect until the tree accepts it.
type result struct {
	id          string
	place       place
	bundles     []*draft
	argoObjects []render.Object
	notes       []migration.Note

	isDryRun, hasFailed bool
	// needs, unless nil, says why the Application has failed.
	needs *needsValue
}

func (r *result) note(cause migration.Cause, detail string) {
	r.notes = append(r.notes, migration.Note{Cause: cause, Object: r.id, Detail: detail})
}

// doubt adds a note that makes the bundles dry runs.
func (r *result) doubt(cause migration.Cause, details ...string) {
	for _, detail := range details {
		r.isDryRun = true
		r.note(cause, detail)
	}
}

// fail replaces the notes with the reason why there is no bundle.
func (r *result) fail(err error) *result {
	cause := unreadable
	if f, ok := errors.AsType[*failure](err); ok {
		cause = f.cause
	}
	if needs, ok := errors.AsType[*needsValue](err); ok {
		r.needs = needs
		cause = notExpanded
	}
	r.notes = nil
	r.bundles = nil
	message, _ := problem.Split(err)
	r.note(cause, mask.Logins(message, mask.Hidden))
	r.hasFailed = cause != argoCDItself
	return r
}

// failure is an error with another cause than unreadable.
type failure struct {
	cause  migration.Cause
	detail string
}

func (f *failure) Error() string { return f.detail }

func (t *tree) convertApp(ctx context.Context, app application) *result {
	r := &result{id: app.id}
	if app.object.GetName() == "" {
		return r.fail(errors.New("metadata.name is not set"))
	}
	unknown, err := migration.Decode(app.object.Object["spec"], "spec", &app.spec)
	if err != nil {
		return r.fail(err)
	}
	if slices.Contains(unknown, "spec.sourceHydrator") {
		return r.fail(errors.New("spec.sourceHydrator is not converted; put its drySource under spec.source"))
	}
	// A status only adds to what the spec says, so one that cannot be read is no error.
	_, _ = migration.Decode(app.object.Object["status"], "status", &app.status)
	r.place = app.destination()
	if app.wishes == nil {
		app.wishes = []string{app.object.GetName(), app.object.GetNamespace() + "-" + app.object.GetName()}
	}

	all, err := (&loader{app: app, result: r, repositories: t.repositories}).load(ctx)
	if children := t.dumpedChildren(app); err != nil && children != nil {
		return &result{id: app.id, place: r.place, argoObjects: children}
	}
	if err == nil {
		err = assemble(app, all, r)
	}
	if err != nil {
		return r.fail(err)
	}
	if len(r.bundles)+len(r.argoObjects) == 0 {
		r.note(noObjects, "")
		r.hasFailed = len(app.status.missingFrom(all)) > 0
	}
	if len(r.bundles) > 0 {
		r.doubt(fieldNotConverted, unknown...)
		r.doubt(mayDiffer, app.status.missingFrom(all)...)
	}
	applyPolicy(app, all, r)
	return r
}

// missingFrom describes each object that Argo CD deploys for the app, and that the sources lack.
func (s appStatus) missingFrom(all []content) (missing []string) {
	found := map[string]bool{}
	for _, c := range all {
		if c.chart != nil {
			return nil // Its objects are not known yet.
		}
		for _, o := range c.objects {
			found[o.GetKind()+"/"+o.GetName()] = true
		}
	}
	for _, resource := range s.Resources {
		if name := resource.Kind + "/" + resource.Name; !found[name] && !resource.Hook && !resource.RequiresPruning {
			missing = append(missing, "Argo CD deploys "+name+", which is not in the checkout")
		}
	}
	return missing
}

func (a application) destination() place {
	named := place{server: a.spec.Destination.Server, name: a.spec.Destination.Name}
	switch {
	case a.fleet != nil:
		return *a.fleet
	case named.isInCluster():
		return a.host
	default:
		return named
	}
}

// dumpedChildren returns the objects of a parent whose status shows that it deploys only objects of Argo CD,
// if the dump has all of the apps among them. Such a parent needs no repository.
func (t *tree) dumpedChildren(app application) []render.Object {
	var children []render.Object
	for _, resource := range app.status.Resources {
		if resource.Group == "argoproj.io" && resource.Kind == "AppProject" {
			continue
		}
		child := t.byKey[t.key(app.destination(), resource.Kind+"/"+resource.Namespace+"/"+resource.Name)]
		if resource.Group != "argoproj.io" || child == nil {
			return nil
		}
		children = append(children, child.object)
	}
	return children
}

func newObject(fields map[string]any) render.Object {
	return render.Object{Unstructured: &unstructured.Unstructured{Object: fields}}
}
