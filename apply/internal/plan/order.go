package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/problem"
)

// Position is an object's step in a sync. Each step waits for the one before to be healthy.
type Position struct {
	Phase Phase
	Wave  int
	// Level is the length of its longest chain of depends-on within the wave.
	Level int
}

// Compare orders positions.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Phase, q.Phase), cmp.Compare(p.Wave, q.Wave), cmp.Compare(p.Level, q.Level))
}

func (p Position) wave() Position { return Position{Phase: p.Phase, Wave: p.Wave} }

type arranger struct {
	byID     map[kube.ID]*Object
	crds     map[schema.GroupKind]*Object
	resolved bool
	visits   map[*Object]visit
	needed   map[*Object]bool
}

type visit int

const (
	entered visit = iota + 1
	left
)

// AssignPositions settles each object's Position. Unless the objects are resolved, a
// dependency that is not found may just lack its default namespace.
func AssignPositions(objects []*Object, resolved bool) *problem.Problem {
	a := &arranger{
		byID: map[kube.ID]*Object{}, crds: map[schema.GroupKind]*Object{}, resolved: resolved, visits: map[*Object]visit{}, needed: map[*Object]bool{},
	}
	sequenceHelmHooks(objects)
	for _, o := range slices.Backward(objects) {
		a.byID[o.ID] = o
		if o.Defines != nil {
			a.crds[o.Defines.GroupKind] = o
		}
	}
	for _, o := range withTwins(objects) {
		for _, home := range a.homes(o) {
			// A Namespace or a CRD is pulled forward to its first user.
			if home.Hook == nil && o.Compare(home.Position) < 0 {
				home.Position = o.Position
			}
		}
	}
	for _, o := range objects {
		if p := a.level(o); p != nil {
			return p
		}
	}
	a.placeGates(objects)
	for _, o := range objects {
		if o.Twin != nil && o.Twin.Compare(o.Position) >= 0 {
			o.Twin = nil
		}
	}
	return nil
}

func withTwins(objects []*Object) []*Object {
	all := slices.Clone(objects)
	for _, o := range objects {
		if o.Twin != nil {
			all = append(all, o.Twin)
		}
	}
	return all
}

// sequenceHelmHooks gives hooks of one weight Helm's order: by name, and each Job or Pod ends before the next hook.
func sequenceHelmHooks(objects []*Object) {
	hooks := slices.DeleteFunc(withTwins(objects), func(o *Object) bool { return o.Hook == nil || !o.Hook.IsHelms })
	rank := func(o *Object) int { return slices.Index([]string{"Pod", "Job.batch"}, o.GroupKind().String()) }
	slices.SortStableFunc(hooks, func(a, b *Object) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(rank(a), rank(b)))
	})
	tasksBefore := map[Position]int{}
	for _, hook := range hooks {
		hook.Level = tasksBefore[hook.wave()]
		if hook.IsTask() {
			tasksBefore[hook.wave()]++
		}
	}
}

// homes returns the Namespace and the CRD of an object, where the bundle has them.
func (a *arranger) homes(o *Object) []*Object {
	return slices.DeleteFunc([]*Object{a.byID[kube.NamespaceRef(o.Namespace).ID], a.crds[o.GroupKind()]}, func(home *Object) bool { return home == nil })
}

func (a *arranger) level(o *Object) *problem.Problem {
	switch a.visits[o] {
	case left:
		return nil
	case entered:
		return misordered(o, "its depends-on leads back to itself", "remove one link of the cycle")
	}
	a.visits[o] = entered
	for _, home := range a.homes(o) {
		if p := a.after(o, home, 0); p != nil {
			return p
		}
	}
	for _, id := range o.dependsOn {
		var p *problem.Problem
		switch dependency := a.byID[id]; {
		case dependency == nil && a.resolved && !o.IsFromChart:
			p = misordered(o, fmt.Sprintf("it depends on %s, which is not in the bundle", id), "check the group, kind and namespace; for another bundle's object, use dependsOn in the config")
		case dependency == nil:
		case dependency.wave().Compare(o.wave()) > 0:
			p = misordered(o, fmt.Sprintf("it depends on %s, which is in a later wave or phase", id), "change one of the two waves")
		default:
			a.needed[dependency] = true
			p = a.after(o, dependency, 1)
		}
		if p != nil {
			return p
		}
	}
	a.visits[o] = left
	return nil
}

func (a *arranger) after(o, first *Object, gap int) *problem.Problem {
	p := a.level(first)
	if first.wave() == o.wave() {
		o.Level = max(o.Level, first.Level+gap)
	}
	return p
}

func misordered(o *Object, message, hint string) *problem.Problem {
	return problem.New(problem.InvalidManifest, o.Origin+": "+message).About(o.ID).WithHint(hint)
}

// HasOrder reports whether any ordinary object asks for another step than the first.
func HasOrder(objects []*Object) bool {
	return slices.ContainsFunc(objects, func(o *Object) bool {
		return o.Phase == Sync && (o.Wave != 0 || len(o.dependsOn) > 0)
	})
}
