package apply

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// fewObjects is the most that are fetched one by one, when the other choice is
// to list everything of their kind.
const fewObjects = 8

// observe sets live, or else trouble, on each item. It takes one list for each
// kind while the objects bear our label, and never takes an object for absent
// because it lacks the label.
func observe(ctx context.Context, client *kube.Client, selector string, items []*item) error {
	kinds := map[kube.Ref]*batch{}
	var batches []*batch
	for _, it := range items {
		it.see(nil)
		it.trouble = nil
		key := it.ref()
		key.Namespace, key.Name = "", ""
		if kinds[key] == nil {
			kinds[key] = &batch{client: client, selector: selector}
			batches = append(batches, kinds[key])
		}
		kinds[key].items = append(kinds[key].items, it)
	}
	if err := inParallel(ctx, batches, func(ctx context.Context, b *batch) error { return b.list(ctx) }); err != nil {
		return err
	}
	var singles []*item
	for _, b := range batches {
		singles = append(singles, b.items...)
	}
	return inParallel(ctx, singles, func(ctx context.Context, it *item) error { return it.refresh(ctx, client) })
}

func (it *item) refresh(ctx context.Context, client *kube.Client) error {
	live, err := client.Get(ctx, it.ref(), kube.WithHealth)
	it.see(live)
	return it.note(ctx, err)
}

// batch is the items of one kind.
type batch struct {
	client   *kube.Client
	selector string
	items    []*item
}

// list settles what lists can, and leaves in b.items those that need a GET.
func (b *batch) list(ctx context.Context) error {
	if len(b.items) > 1 && slices.ContainsFunc(b.items, func(it *item) bool { return it.entry.UID != "" }) {
		if _, err := b.match(ctx, b.selector, kube.WithHealth); err != nil {
			return err
		}
		b.items = filter(b.items, func(it *item) bool { return it.live == nil })
	}
	if len(b.items) <= fewObjects {
		return nil
	}
	// Other people's objects may be many and large, so this list is of metadata.
	complete, err := b.match(ctx, "", kube.MetadataOnly)
	if complete {
		b.items = filter(b.items, func(it *item) bool { return it.live != nil })
	}
	return err
}

// match lists the kind, and reports whether the server allowed that.
func (b *batch) match(ctx context.Context, selector string, depth kube.Depth) (bool, error) {
	scope := b.items[0].ref()
	byID := make(map[kube.ID]*item, len(b.items))
	for _, it := range b.items {
		byID[it.ref().ID] = it
		if it.entry.Namespace != scope.Namespace {
			scope.Namespace = ""
		}
	}
	err := b.client.List(ctx, scope, selector, depth, func(live *kube.Live) {
		if it := byID[live.ID]; it != nil {
			it.see(live)
		}
	})
	if kube.Classify(err) == kube.Down {
		return false, unreachable(ctx, err)
	}
	return err == nil, nil
}
