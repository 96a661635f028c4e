package apply

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// maxSingleReads is the most objects that are read one by one, when the other choice is to list their whole kind.
const maxSingleReads = 8

// search asks for objects of one kind.
type search struct {
	refs     []kube.Ref
	selector string
	// useSelector says that the objects are likely to match the selector, so that a list by selector finds them.
	useSelector bool
}

// searchResult answers a search. An object with neither a live value nor an error does not exist.
type searchResult struct {
	mu     sync.Mutex
	live   map[kube.ID]*kube.Live
	errors map[kube.ID]error
}

func mergeSearches(searches []*search) *search {
	merged := &search{selector: searches[0].selector}
	for _, s := range searches {
		merged.refs = append(merged.refs, s.refs...)
		merged.useSelector = merged.useSelector || s.useSelector
		if s.selector != merged.selector {
			merged.selector = plan.BundleLabel
		}
	}
	slices.SortFunc(merged.refs, func(a, b kube.Ref) int { return compareIDs(ID(a.ID), ID(b.ID)) })
	merged.refs = slices.Compact(merged.refs)
	return merged
}

// run lists by selector, then lists the whole kind if many objects are still missing, and reads the rest one by one.
func (s *search) run(ctx context.Context, client *kube.Client) (*searchResult, error) {
	found := &searchResult{live: map[kube.ID]*kube.Live{}, errors: map[kube.ID]error{}}
	missing := s.refs
	if len(missing) > 1 && s.useSelector {
		if _, err := found.list(ctx, client, missing, s.selector, kube.WithHealth); err != nil {
			return nil, err
		}
		missing = filter(missing, func(ref kube.Ref) bool { return found.live[ref.ID] == nil })
	}
	if len(missing) > maxSingleReads {
		// Other people's objects may be many and large, so this list asks for metadata only.
		isComplete, err := found.list(ctx, client, missing, "", kube.MetadataOnly)
		if err != nil {
			return nil, err
		}
		needsHealth := func(ref kube.Ref) bool {
			return found.live[ref.ID] != nil && client.Rules.Applies(ref.GroupKind())
		}
		if isComplete {
			missing = filter(missing, needsHealth)
		}
	}
	err := inParallel(ctx, missing, func(ctx context.Context, ref kube.Ref) error {
		return found.get(ctx, client, ref)
	})
	return found, err
}

func (r *searchResult) get(ctx context.Context, client *kube.Client, ref kube.Ref) error {
	live, err := client.Get(ctx, ref, kube.WithHealth)
	if err := stopIfDown(ctx, err); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live[ref.ID] = live
	r.errors[ref.ID] = err
	return nil
}

// list looks for refs in a list of their kind, and reports whether the server gave the whole list.
func (r *searchResult) list(
	ctx context.Context, client *kube.Client, refs []kube.Ref, selector string, depth kube.Depth,
) (isComplete bool, _ error) {
	scope := refs[0]
	sought := make(map[kube.ID]bool, len(refs))
	for _, ref := range refs {
		sought[ref.ID] = true
		if ref.Namespace != scope.Namespace {
			scope.Namespace = ""
		}
	}
	err := client.List(ctx, scope, selector, depth, func(live *kube.Live) {
		if sought[live.ID] {
			r.live[live.ID] = live
		}
	})
	return err == nil, stopIfDown(ctx, err)
}

// listAllKinds calls list for each kind that can be listed. Where RBAC forbids a list across namespaces,
// it calls list for each of the given namespaces. It reports false if a list got no answer.
func listAllKinds(
	ctx context.Context, catalog *kube.Catalog, namespaces []string, list func(context.Context, kube.Ref) error,
) (isComplete bool, _ error) {
	var isPartial atomic.Bool
	try := func(ctx context.Context, ref kube.Ref) (isForbidden bool, _ error) {
		err := list(ctx, ref)
		if kube.Classify(err) == kube.Busy {
			isPartial.Store(true)
		}
		return kube.Classify(err) == kube.Forbidden, stopIfDown(ctx, err)
	}
	isListable := func(kind schema.GroupKind) bool { return catalog.Kinds[kind].Listable }
	kinds := filter(slices.Collect(maps.Keys(catalog.Kinds)), isListable)
	err := inParallel(ctx, kinds, func(ctx context.Context, kind schema.GroupKind) error {
		ref := catalog.AllOf(kind)
		isForbidden, err := try(ctx, ref)
		if !isForbidden || !catalog.Kinds[kind].Namespaced {
			return err
		}
		for _, namespace := range namespaces {
			ref.Namespace = namespace
			if _, err := try(ctx, ref); err != nil {
				return err
			}
		}
		return nil
	})
	return err == nil && !isPartial.Load(), err
}
