package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/problem"
)

// plan turns the manifests and the inventory into wanted and stale items.
func (r *run) plan(ctx context.Context) error {
	objects, err := parse(r.Manifests, r.Owner)
	if err != nil {
		return err
	}
	if err := r.client.Ready(ctx); err != nil {
		return unreachable(ctx, err)
	}
	if r.catalog, err = r.client.Discover(ctx); err != nil {
		return unreachable(ctx, err)
	}
	recorded := make(map[ID]Entry, len(r.Inventory))
	for _, entry := range r.Inventory {
		recorded[entry.ID()] = entry
	}
	resolver := plan.NewResolver(r.catalog, objects, r.Namespace)
	for _, object := range objects {
		r.wanted = append(r.wanted, r.newItem(object, resolver, recorded))
	}
	if err := failure(Invalid, plan.Duplicates(objects)); err != nil {
		return err
	}
	for _, entry := range recorded {
		entry.Stale = true
		r.stale = append(r.stale, &item{entry: entry})
	}
	slices.SortFunc(r.stale, func(a, b *item) int { return compareIDs(a.entry.ID(), b.entry.ID()) })
	return nil
}

// newItem takes the object's entry out of recorded, if it has one.
func (r *run) newItem(object *plan.Object, resolver *plan.Resolver, recorded map[ID]Entry) *item {
	it := &item{object: object}
	if p := resolver.Resolve(object); p != nil {
		it.trouble = &trouble{kube.Absent, p}
		if r.catalog.Silent[object.Group] {
			it.trouble.fault = kube.Busy
		}
	}
	id := ID(object.ID)
	entry, known := recorded[id]
	delete(recorded, id)
	if !known {
		entry = Entry{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, New: true}
		// What has no address cannot have been written, and needs no record.
		it.forgotten = it.trouble != nil
	}
	if it.trouble == nil {
		entry.Version, entry.Resource = object.Version, object.Resource
	}
	entry.Stale, entry.HeldAmong, entry.RunOnce = false, 0, object.RunOnce
	it.entry = entry
	return it
}

// survey finds what each wanted object needs, and refuses what must not be written.
func (r *run) survey(ctx context.Context) error {
	if err := r.look(ctx, filter(r.wanted, func(it *item) bool { return !troubled(it) })); err != nil {
		return err
	}
	if err := inParallel(ctx, filter(r.wanted, func(it *item) bool { return !troubled(it) }), r.decide); err != nil {
		return err
	}
	if err := r.checkNamespaces(ctx); err != nil {
		return err
	}
	if r.Mode == Repair {
		return nil
	}
	return r.stop(Invalid, r.wanted)
}

// look observes items through a version that the server has now: the wanted
// one may come only with a CRD of this very sync.
func (r *run) look(ctx context.Context, items []*item) error {
	probes := make(map[*item]*item, len(items))
	var all []*item
	for _, it := range items {
		probe := &item{entry: it.entry, object: it.object}
		if kind, ok := r.catalog.Kinds[it.ref().GroupKind()]; ok && !slices.Contains(kind.Versions, it.entry.Version) {
			probe.entry.Version = kind.Versions[0]
		}
		probes[it], all = probe, append(all, probe)
	}
	err := observe(ctx, r.client, r.owner.Selector(), all)
	for it, probe := range probes {
		it.live, it.trouble = probe.live, probe.trouble
	}
	return err
}

// ours reports whether the live object bears our mark, or the one that we gave
// this very object before the site was renamed.
func (r *run) ours(it *item) bool {
	return plan.Marked(it.live, r.owner.String()) || (it.live.UID == it.entry.UID && plan.Marked(it.live, it.entry.Owner))
}

func (r *run) decide(ctx context.Context, it *item) error {
	entry, live := it.entry, it.live
	same := entry.Content == it.object.Content
	switch {
	case it.ranOnce() && same:
	case live == nil && same:
		it.intent = Repaired
	case live == nil:
		it.intent = Created
	case !r.ours(it):
		r.adopt(it)
	case live.Terminating:
		it.intent = Created
	case !same:
		it.intent = Updated
	case live.UID != entry.UID || live.Fields != entry.Fields:
		it.intent = Repaired
	case live.Generation != entry.Generation:
		return r.probeDrift(ctx, it)
	}
	return nil
}

// ranOnce reports whether the item is a Job that did its work and is cleaned up.
func (it *item) ranOnce() bool {
	return it.entry.RunOnce && it.entry.UID != "" && (it.live == nil || it.live.Terminating)
}

// probeDrift handles a spec that changed while our fields stayed ours. That is
// an autoscaler as a rule, but may be a reordered list; a dry run tells.
func (r *run) probeDrift(ctx context.Context, it *item) error {
	would, _, err := r.client.DryRun(ctx, it.ref(), it.object.Body)
	switch {
	case kube.Classify(err) == kube.Down:
		return unreachable(ctx, err)
	case err == nil && would.Generation == it.live.Generation:
		it.entry.Generation = it.live.Generation
	default:
		it.intent = Repaired
	}
	return nil
}

// adopt decides on an object that exists without our mark.
func (r *run) adopt(it *item) {
	claimant := plan.Claimant(it.live)
	switch {
	case claimant == "" && it.live.UID == it.entry.UID:
		it.intent = Repaired // somebody removed the mark
	case r.Policy == AdoptAll, r.Policy == AdoptIfNoInventory && claimant == "":
		it.intent = Adopted
	case claimant == "":
		it.refuse(problem.OwnershipConflict, "it exists already, and inventoryPolicy is must_match", "delete it, or set inventoryPolicy: adopt_if_no_inventory")
	default:
		it.refuse(problem.OwnershipConflict, "it belongs to "+claimant, "leave it out of one of the two; to take it over, stop its owner and set inventoryPolicy: adopt_all")
	}
}

func (it *item) refuse(code, message, hint string) {
	it.trouble = &trouble{kube.Invalid, problem.New(code, message).About(it.entry.ID()).WithHint(hint)}
}

// checkNamespaces refuses objects whose Namespace neither exists nor is coming.
func (r *run) checkNamespaces(ctx context.Context) error {
	settled := map[string]bool{"": true}
	for _, it := range r.wanted {
		if it.ref().ID == kube.NamespaceRef(it.entry.Name).ID {
			settled[it.entry.Name] = true
		} else if it.live != nil {
			settled[it.entry.Namespace] = true
		}
	}
	for _, it := range filter(r.wanted, needsWrite) {
		name := it.entry.Namespace
		if settled[name] {
			continue
		}
		settled[name] = true
		live, err := r.client.Get(ctx, kube.NamespaceRef(name), kube.MetadataOnly)
		switch {
		case kube.Classify(err) == kube.Down:
			return unreachable(ctx, err)
		case err != nil, live != nil: // one who may not read Namespaces finds out by writing
		case r.CreateNamespace && name == r.Namespace:
			r.needsNamespace = true
		default:
			it.refuse(problem.MissingNamespace, fmt.Sprintf("%s: the Namespace %s does not exist", it.object.Origin, name),
				"add the Namespace to the bundle, or set namespace and createNamespace: true")
		}
	}
	return nil
}

func needsWrite(it *item) bool { return it.intent != "" && it.trouble == nil }
