package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/problem"
)

func addressed(it *item) bool  { return !it.unresolved }
func untroubled(it *item) bool { return it.trouble == nil }
func needsWrite(it *item) bool { return it.intent != "" && it.trouble == nil }

// survey finds what each object needs, and refuses what must not be written.
func (r *run) survey(ctx context.Context) error {
	if r.waits() {
		// A Job may end and clean itself up before anything else would look at it.
		if err := r.monitor.follow(ctx, filter(slices.Concat(r.wanted, r.hooks), func(it *item) bool { return it.entry.Kind == "Job" })); err != nil {
			return err
		}
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return r.decideAll(ctx, filter(r.wanted, addressed)) },
		r.surveyHooks, r.findAutoscalers, r.noticeRestore, r.weighDrift,
		r.checkInventoryAge, r.checkAbsent, r.checkFirstInstall, r.findMovedHooks,
		r.surveyTwins, r.checkLocalDrops, r.checkNamespaces,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if !r.Mode.forward() {
		return nil
	}
	return r.stop(Invalid, slices.Concat(r.wanted, r.hooks))
}

func (r *run) decideAll(ctx context.Context, items []*item) error {
	if err := r.look(ctx, items); err != nil {
		return err
	}
	return inParallel(ctx, filter(items, untroubled), r.decide)
}

// look observes items through a version that the server has now: the wanted
// one may come only with a CRD of this very sync.
func (r *run) look(ctx context.Context, items []*item) error {
	for _, it := range items {
		if kind, ok := r.catalog.Kinds[it.ref().GroupKind()]; ok && !slices.Contains(kind.Versions, it.entry.Version) {
			it.entry.Version = kind.Versions[0]
		}
	}
	err := r.recall(ctx, items, func(it *item, live *kube.Live) bool {
		// One that may be deleted to be made again is read afresh.
		return r.asLeft(it, live) && (it.entry.Content == it.object.Content || (!it.object.Force && !plan.Forced(live)))
	})
	for _, it := range items {
		it.address()
	}
	return err
}

// ours reports whether the live object bears our mark, or the one that we gave
// this very object before the site was renamed.
func (r *run) ours(it *item) bool {
	return plan.Marked(it.live, r.owner.String()) || (it.live.UID == it.entry.UID && plan.Marked(it.live, it.entry.Owner))
}

func (r *run) decide(ctx context.Context, it *item) error {
	if it.excuse = r.whyLeftAlone(it); it.excuse != "" {
		if it.entry.New && it.entry.UID == "" && (it.live == nil || !r.ours(it)) {
			it.forgotten = true
		}
		return nil
	}
	r.noteBlanks(it)
	entry, live := it.entry, it.live
	same := entry.Content == it.object.Content
	switch {
	case it.cleanedUp() && same && !r.mustRunAgain(it):
	case live == nil && same && !entry.RunOnce:
		it.intent = Repaired
	case live == nil:
		it.intent = Created
	case !r.ours(it):
		r.adopt(ctx, it)
	case live.Terminating:
		it.intent = Created
	case !same, entry.Owner != r.owner.String():
		it.intent = Updated
		it.entry.Contested = entry.Contested || (entry.Owner == "" && len(r.Inventory) == 0 && !r.Incomplete)
	default:
		return r.judgeDrift(ctx, it)
	}
	return nil
}

// whyLeftAlone returns why an object is not written whatever state it is in, or "".
func (r *run) whyLeftAlone(it *item) string {
	o, live := it.object, it.live
	differs := it.entry.Content != o.Content
	switch {
	case o.Ignored || (live != nil && plan.Ignored(live)):
		it.isPaused = differs && r.Mode.forward() && !o.Ignored && !o.CreateOnly
		if differs && !it.isPaused {
			it.entry.Content = "" // so that it shows as changed once it is ours to write again
		}
		return "reconciling is turned off for it"
	case o.CreateOnly && live != nil:
		return "it is only ever created"
	case r.Mode == Rollback && differs && (o.RunOnce || (live != nil && r.ours(it) && (o.Defines != nil || live.Health.Task && o.Kind == "Job"))),
		it.entry.Pinned && differs && (live != nil || o.RunOnce):
		r.pin(it)
		return notRolledBack(it)
	default:
		return ""
	}
}

func notRolledBack(it *item) string {
	switch it.entry.Kind {
	case "Job":
		return "not rolled back: a rollback runs no Job again"
	case "CustomResourceDefinition":
		return "not rolled back: an older CRD could strand what is stored under the newer"
	default:
		return "not rolled back: the server does not allow it"
	}
}

func (r *run) pin(it *item) {
	it.entry.Pinned = true
	r.warn(problem.New(problem.NotRolledBack, notRolledBack(it)).About(it.entry.ID()).WithHint("the next revision applies it as usual"))
}

// cleanedUp reports whether the item is a Job that was made and has deleted itself.
func (it *item) cleanedUp() bool {
	return it.entry.RunOnce && it.entry.UID != "" && (it.live == nil || it.live.Terminating)
}

// mustRunAgain reports whether a Job is gone that the health gate never saw succeed.
func (r *run) mustRunAgain(it *item) bool {
	return r.Mode.forward() && r.Wait && it.entry.Unproven && !it.entry.Done
}

func (it *item) refuse(code, message, hint string) {
	it.trouble = &trouble{fault: kube.Invalid, problem: problem.New(code, message).About(it.entry.ID()).WithHint(hint)}
}

// checkNamespaces refuses objects whose Namespace neither exists nor is coming.
func (r *run) checkNamespaces(ctx context.Context) error {
	items := slices.Concat(r.wanted, r.hooks)
	settled := map[string]bool{"": true}
	for _, it := range items {
		if it.ref().ID == kube.NamespaceRef(it.entry.Name).ID {
			settled[it.entry.Name] = true
		} else if it.live != nil {
			settled[it.entry.Namespace] = true
		}
	}
	for _, it := range items {
		name := it.entry.Namespace
		if settled[name] || troubled(it) || (it.intent == "" && it.object.Hook == nil && addressed(it)) {
			continue
		}
		settled[name] = true
		home := &item{entry: Entry{Kind: "Namespace", Name: name, Version: "v1", Resource: "namespaces"}}
		switch err := r.observe(ctx, []*item{home}); {
		case err != nil:
			return err
		case troubled(home), home.live != nil: // one who may not read Namespaces finds out by writing
		case r.CreateNamespace && name == r.Namespace:
			r.needsNamespace = true
		case addressed(it):
			it.refuse(problem.MissingNamespace, fmt.Sprintf("%s: the Namespace %s does not exist", it.object.Origin, name),
				"add the Namespace to the bundle, or set namespace and createNamespace: true")
		}
	}
	return nil
}
