package apply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/problem"
)

func isOrdinary(o *plan.Object) bool { return o.Hook == nil }

// parse returns the objects to apply, and apart from them the hooks that have no phase.
func parse(manifests []Manifest, occasion plan.ParseOptions) (objects, dormant []*plan.Object, err error) {
	var problems []*Problem
	for _, manifest := range manifests {
		parsed, p := plan.Parse(plan.Manifest(manifest), occasion)
		if p != nil {
			problems = append(problems, p)
		}
		for _, o := range parsed {
			if o.Hook != nil && o.Hook.Dormant {
				dormant = append(dormant, o)
			} else {
				objects = append(objects, o)
			}
		}
	}
	// A bundle of Argo CD's hooks alone has nothing to do in a rollback.
	if len(objects)+len(problems) == 0 && (occasion.Event != plan.Rollback || len(dormant) == 0) {
		problems = append(problems, emptyProblem("there are no objects to apply"))
	}
	return objects, dormant, failure(Invalid, problems)
}

func emptyProblem(message string) *Problem {
	return problem.New(problem.EmptyBundle, message).WithHint("an empty set would prune everything; check the step that builds the bundle")
}

// arrange returns the objects that get a turn of their own, each with its position.
func arrange(objects []*plan.Object, resolved bool) ([]*plan.Object, error) {
	objects, problems := plan.Deduplicate(objects)
	if len(problems) > 0 {
		return nil, failure(Invalid, problems)
	}
	if p := plan.AssignPositions(objects, resolved); p != nil {
		return nil, failure(Invalid, []*Problem{p})
	}
	return objects, nil
}

// identify gives the run its receipt, and reports whether the manifests differ
// from those that run. The id is the same for each try of one change, and new
// when the same manifests come again later.
func (r *run) identify() (changes bool) {
	sums := make([]string, len(r.Manifests))
	for i, manifest := range r.Manifests {
		sums[i] = fmt.Sprintf("%x", sha256.Sum256(manifest.JSON))
	}
	slices.Sort(sums)
	content := fmt.Sprintf("%.16x", sha256.Sum256([]byte(r.Namespace+strings.Join(sums, ""))))
	r.id = fmt.Sprintf("%.8x", sha256.Sum256([]byte(content+r.Previous)))
	r.receipt = r.Previous
	if !strings.HasPrefix(r.Previous, content) {
		r.receipt = content + "." + r.id
	}
	return r.receipt != r.Previous
}

// plan sorts the manifests and the inventory into the run's four lists.
func (r *run) plan(ctx context.Context) error {
	hooksRun := (r.identify() && r.Mode.forward()) || r.Mode == Rollback
	occasion := plan.ParseOptions{Owner: r.owner, Event: r.Mode.event(), Run: r.id, Secrets: r.Secrets}
	objects, dormant, err := parse(r.Manifests, occasion)
	if err != nil {
		return err
	}
	if err := r.discover(ctx); err != nil {
		return err
	}
	recorded := make(map[ID]Entry, len(r.Inventory))
	for _, entry := range r.Inventory {
		recorded[entry.ID()] = entry
	}
	resolver := plan.NewResolver(r.catalog, objects, r.Namespace)
	unknown := map[*plan.Object]*Problem{}
	for _, o := range slices.Concat(objects, dormant) {
		if unknown[o] = resolver.Resolve(o); unknown[o] != nil && o.Resource == "" {
			r.guessScope(o, recorded)
		}
	}
	if err := r.findGateServices(ctx, objects); err != nil {
		return err
	}
	if objects, err = arrange(objects, true); err != nil {
		return err
	}
	for _, o := range objects {
		if !hooksRun {
			o.Twin = nil
		}
		if o.Hook == nil || hooksRun {
			r.add(o, unknown[o], recorded)
		} else {
			dormant = append(dormant, o)
		}
	}
	r.dormant = dormant
	r.sortRest(recorded)
	if len(r.wanted) == 0 && r.Mode.forward() && len(r.stale) > 0 {
		return failure(Invalid, []*Problem{emptyProblem("only hooks are left of the bundle")})
	}
	return nil
}

func (r *run) discover(ctx context.Context) (err error) {
	r.catalog, err = r.engine.discover(ctx)
	return err
}

// guessScope finds the entry of an object whose kind has gone, which would
// otherwise look like one that is no longer wanted.
func (r *run) guessScope(o *plan.Object, recorded map[ID]Entry) {
	scoped := ID(o.ID)
	scoped.Namespace = ""
	if _, clusterScoped := recorded[scoped]; clusterScoped {
		o.Namespace = ""
	} else {
		o.Namespace = cmp.Or(o.Namespace, r.Namespace)
	}
}

// add makes an item for the object, and takes its entry out of recorded.
func (r *run) add(o *plan.Object, unknown *Problem, recorded map[ID]Entry) {
	id := ID(o.ID)
	if i := slices.IndexFunc(r.hooks, func(it *item) bool { return it.entry.ID() == id }); i >= 0 {
		r.hooks[i].phases = append(r.hooks[i].phases, o)
		return
	}
	entry, known := recorded[id]
	delete(recorded, id)
	if !known {
		entry = Entry{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, New: o.Hook == nil}
	}
	// What has no address, or is a hook whose turn has not come, needs no record yet.
	it := &item{
		entry: entry, object: o, isUnrecorded: !known, unresolved: unknown != nil,
		forgotten: !known && (unknown != nil || o.Hook != nil),
	}
	it.address()
	// What an earlier sync has dropped keeps the record of that until this one succeeds, in case it is rolled back.
	it.entry.Stale = false
	it.entry.DroppedLocally = it.entry.DroppedLocally && it.entry.RunningCount > 0
	switch {
	case unknown == nil, o.Ignored, r.Mode.forward() && r.kindMayCome(o):
	case r.catalog.Silent[o.Group]:
		it.trouble = &trouble{fault: kube.Busy, problem: unknown}
	default:
		it.trouble = &trouble{fault: kube.Absent, problem: unknown}
	}
	if o.Hook != nil {
		it.phases, r.hooks = []*plan.Object{o}, append(r.hooks, it)
		return
	}
	if it.entry.Hook {
		it.entry.Hook = false
		it.entry.Run = ""
		it.entry.Phase = 0
		it.entry.Passed = 0
	}
	it.entry.RunOnce = o.RunOnce
	it.entry.Ignored = o.Ignored || o.CreateOnly
	it.entry.Wave = o.Wave
	it.entry.Level = o.Level
	it.entry.Pinned = it.entry.Pinned && !r.Mode.forward()
	r.wanted = append(r.wanted, it)
}

func (it *item) address() {
	if o := it.object; !it.unresolved {
		it.entry.Namespace = o.Namespace
		it.entry.Version = o.Version
		it.entry.Resource = o.Resource
		it.entry.HasStatus = o.HasStatus
	}
}

// kindMayCome reports whether an operator of an earlier step may add the kind.
// A built-in group gains no kinds, so there it is a misspelling.
func (r *run) kindMayCome(o *plan.Object) bool {
	later := o.Compare(plan.Position{}) > 0
	return o.KindComesLater || (later && plan.StageOf(o.ID) == plan.Custom)
}

// sortRest files the entries that no object has claimed.
func (r *run) sortRest(recorded map[ID]Entry) {
	for _, o := range r.dormant {
		// An object that has become a hook is still in the bundle, and is not pruned.
		if entry, ok := recorded[ID(o.ID)]; ok {
			entry.Hook = true
			recorded[ID(o.ID)] = entry
		}
	}
	for _, entry := range recorded {
		// The object existed before the release that is undone, so deleting it would undo more than that.
		if r.Mode == Rollback && entry.TakenOver && entry.RunningCount == 0 {
			entry.Found = true
		}
		entry.Stale = !entry.Hook
		if entry.Hook {
			r.spent = append(r.spent, &item{entry: entry})
		} else {
			r.stale = append(r.stale, &item{entry: entry, noSecrets: len(r.Secrets) == 0})
		}
	}
	slices.SortFunc(r.stale, byID)
	slices.SortFunc(r.spent, byID)
}

func byID(a, b *item) int { return compareIDs(a.entry.ID(), b.entry.ID()) }

// resolveLate waits for kinds that an earlier step was to bring.
func (r *run) resolveLate(ctx context.Context, items []*item) error {
	late := filter(items, func(it *item) bool { return it.unresolved && !troubled(it) && !it.object.Ignored })
	if len(late) == 0 {
		return nil
	}
	err := until(ctx, r.Timeout, func() (bool, error) {
		if err := r.repairMeanwhile(ctx); err != nil {
			return false, err
		}
		if err := r.discover(ctx); err != nil {
			return false, err
		}
		resolver := plan.NewResolver(r.catalog, nil, r.Namespace)
		for _, it := range late {
			it.trouble = nil
			if p := resolver.Resolve(it.object); p != nil {
				it.trouble = &trouble{fault: kube.Absent, problem: p}
			}
		}
		return !slices.ContainsFunc(late, troubled), nil
	})
	if err != nil || slices.ContainsFunc(late, troubled) {
		return cmp.Or(err, r.stop(Failed, late))
	}
	for _, it := range late {
		it.unresolved = false
		it.forgotten = it.forgotten && it.object.Hook != nil
		it.address()
	}
	ordinary := filter(late, func(it *item) bool { return it.object.Hook == nil })
	if err := r.decideAll(ctx, ordinary); err != nil {
		return err
	}
	for _, it := range filter(ordinary, needsWrite) {
		r.expect(it)
	}
	return cmp.Or(r.stop(Failed, ordinary), r.checkpoint(Written))
}
