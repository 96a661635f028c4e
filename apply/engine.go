// Package apply puts a set of objects in a Kubernetes cluster and keeps it there.
//
// Engine.Sync sends what changed or drifted, in parallel and in dependency
// order, runs hooks, waits for health, and prunes last. It stores nothing itself: the caller
// keeps the inventory, and is asked to save it before the first write.
package apply

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// Engine works on one cluster. It is safe for concurrent use, as long as no two
// calls that write have the same Owner.
type Engine struct {
	client *kube.Client
}

// New returns an Engine for the cluster. It makes no request.
func New(config *rest.Config) (*Engine, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	return &Engine{client: client}, nil
}

// Identify returns an ID that is new for each cluster, even one rebuilt at the
// same address; it is empty if the user may not read it. Identify fails while
// the API server is not ready.
func (e *Engine) Identify(ctx context.Context) (string, error) {
	if err := e.client.Ready(ctx); err != nil {
		return "", unreachable(ctx, err)
	}
	live, err := e.client.Get(ctx, kube.NamespaceRef("kube-system"), kube.MetadataOnly)
	switch {
	case kube.Classify(err) == kube.Forbidden:
		return "", nil
	case err != nil:
		return "", unreachable(ctx, err)
	case live == nil:
		return "", unreachable(ctx, errors.New("it has no kube-system Namespace yet"))
	default:
		return live.UID, nil
	}
}

// Sync makes the cluster hold req.Manifests. The Result tells what happened,
// also with an error. The error is an *Error, the context's, or that of req.Save.
//
// Cancelling ctx stops it at any point, and the same request resumes it.
func (e *Engine) Sync(ctx context.Context, req Request) (Result, error) {
	r, err := e.newRun(req)
	if err != nil {
		return Result{}, err
	}
	// This order is what keeps a failure from becoming a loss. The first three write nothing.
	err = r.do(ctx, r.plan, r.survey, r.preflight, r.roll, r.prune)
	return r.result(), err
}

// Validate returns the *Error that Sync would give for manifests on any cluster.
func Validate(manifests []Manifest) error {
	for _, install := range []bool{true, false} {
		objects, _, err := parse(manifests, plan.Occasion{Install: install})
		if err == nil {
			err = arrange(objects, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IDs returns the ordinary objects that manifests define, with no cluster at
// hand: one that names no namespace gets namespace, even if its kind has none.
func IDs(manifests []Manifest, namespace string) ([]ID, error) {
	objects, _, err := parse(manifests, plan.Occasion{})
	var ids []ID
	for _, o := range filter(objects, isOrdinary) {
		o.Namespace = cmp.Or(o.Namespace, namespace)
		ids = append(ids, ID(o.ID))
	}
	return ids, err
}
