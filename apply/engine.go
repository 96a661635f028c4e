// Package apply puts a set of objects in a Kubernetes cluster and keeps it there.
//
// Engine.Sync sends what changed or drifted, in parallel and in dependency
// order, runs hooks, waits for health, and prunes last. It stores nothing itself: the caller
// keeps the inventory, and is asked to save it before the first write.
//
// Between syncs, a Watch tells of changes, Suspects names what may have drifted,
// and Repair puts just that back.
package apply

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/apply/internal/watchcache"
)

// Engine works on one cluster. It is safe for concurrent use, as long as no two
// calls that write have the same Owner.
type Engine struct {
	client *kube.Client
	cache  *watchcache.Cache

	readiness plain[struct{}]
	identity  plain[string]
	catalog   plain[*kube.Catalog]

	lastDeletion atomic.Pointer[deletion]

	mu        sync.Mutex
	searchers map[searcher]*shared[*search, *sightings]
	// known is the cluster's identity, for as long as the cache's epoch is knownIn.
	known   string
	knownIn uint64
}

// searcher is all that two searches must have in common to share a request.
type searcher struct {
	kind       kube.Ref
	user, rule string
}

// New returns an Engine for the cluster. It makes no request.
func New(config *rest.Config) (*Engine, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	e := &Engine{client: client, searchers: map[searcher]*shared[*search, *sightings]{}}
	e.cache = watchcache.New(e.ready)
	return e, nil
}

func (e *Engine) searches(client *kube.Client, kind kube.Ref) *shared[*search, *sightings] {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := searcher{kind, client.User, client.Rules.For(kind.GroupKind())}
	if e.searchers[key] == nil {
		e.searchers[key] = &shared[*search, *sightings]{}
	}
	return e.searchers[key]
}

func (e *Engine) ready(ctx context.Context) error {
	_, err := e.readiness.get(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, e.client.Ready(ctx) })
	return err
}

func (e *Engine) discover(ctx context.Context) (*kube.Catalog, error) {
	return e.catalog.get(ctx, func(ctx context.Context) (catalog *kube.Catalog, err error) {
		if err = e.ready(ctx); err == nil {
			catalog, err = e.client.Discover(ctx)
		}
		if err != nil {
			return nil, unreachable(ctx, err)
		}
		return catalog, nil
	})
}

// ClusterUID returns an ID that is new for each cluster, even one rebuilt at the
// same address; it is empty if the user may not read it. ClusterUID fails while
// the API server is not ready. While a Watch stays unbroken, it asks only once.
func (e *Engine) ClusterUID(ctx context.Context) (string, error) {
	epoch := e.cache.Epoch()
	e.mu.Lock()
	uid, current := e.known, epoch != 0 && epoch == e.knownIn
	e.mu.Unlock()
	if current {
		return uid, nil
	}
	uid, err := e.identity.get(ctx, e.identify)
	if err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.known, e.knownIn = uid, epoch
	}
	return uid, err
}

func (e *Engine) identify(ctx context.Context) (string, error) {
	if err := e.ready(ctx); err != nil {
		return "", unreachable(ctx, err)
	}
	system, err := e.client.Get(ctx, kube.NamespaceRef("kube-system"), kube.MetadataOnly)
	switch {
	case kube.Classify(err) == kube.Forbidden:
		return "", nil
	case err != nil:
		return "", unreachable(ctx, err)
	case system == nil:
		return "", unreachable(ctx, errors.New("it has no kube-system Namespace yet"))
	default:
		return system.UID, nil
	}
}

// Sync makes the cluster hold req.Manifests. The Result tells what happened,
// also with an error. The error is an *Error, the context's, or that of req.Save.
//
// Cancelling ctx stops it at any point, and the same request resumes it.
func (e *Engine) Sync(ctx context.Context, req Request) (Result, error) {
	r, err := e.sync(ctx, req)
	if r == nil {
		return Result{}, err
	}
	return r.result(), err
}

// sync returns no run for a request that is not valid.
func (e *Engine) sync(ctx context.Context, req Request) (*run, error) {
	r, err := e.newRun(req)
	if err != nil {
		return nil, err
	}
	// This order is what keeps a failure from becoming a loss. The first three write nothing.
	err = r.do(ctx, r.plan, r.survey, r.preflight, r.roll, r.prune)
	if errors.Is(err, errInstalled) {
		req.Mode = Update
		return e.sync(ctx, req)
	}
	return r, err
}

// Validate returns the *Error that Sync would give for manifests on any cluster.
func Validate(manifests []Manifest) error {
	for _, event := range plan.Events {
		objects, dormant, err := parse(manifests, plan.ParseOptions{Event: event})
		// Only hooks differ between the events.
		hasHooks := dormant != nil || len(filter(objects, isOrdinary)) < len(objects)
		if err == nil {
			_, err = arrange(objects, false)
		}
		if err != nil || !hasHooks {
			return err
		}
	}
	return nil
}

// IDs returns the ordinary objects that manifests define, with no cluster at
// hand: one that names no namespace gets namespace, even if its kind has none.
func IDs(manifests []Manifest, namespace string) ([]ID, error) {
	objects, _, err := parse(manifests, plan.ParseOptions{})
	var ids []ID
	for _, o := range filter(objects, isOrdinary) {
		o.Namespace = cmp.Or(o.Namespace, namespace)
		ids = append(ids, ID(o.ID))
	}
	return ids, err
}
