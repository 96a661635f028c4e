// Package apply puts a set of objects in a Kubernetes cluster and keeps it there.
//
// Engine.Sync sends what changed or drifted, in parallel and in dependency
// order, waits for health, and prunes last. It stores nothing itself: the caller
// keeps the inventory, and is asked to save it before the first write.
package apply

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/problem"
)

// Engine works on one cluster. It is safe for concurrent use, as long as no two
// calls have the same Owner.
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
	if err := req.check(); err != nil {
		return Result{}, err
	}
	r := newRun(e.client, req.withDefaults())
	err := r.sync(ctx)
	return r.result(), err
}

// Validate returns the *Error that Sync would give for manifests on any cluster.
func Validate(manifests []Manifest) error {
	objects, err := parse(manifests, Owner{})
	if err != nil {
		return err
	}
	return failure(Invalid, plan.Duplicates(objects))
}

func parse(manifests []Manifest, owner Owner) ([]*plan.Object, error) {
	var objects []*plan.Object
	var problems []*Problem
	for _, manifest := range manifests {
		object, p := plan.Parse(manifest.Origin, manifest.JSON, plan.Owner(owner))
		if p != nil {
			problems = append(problems, p)
		} else if object != nil {
			objects = append(objects, object)
		}
	}
	if len(objects)+len(problems) == 0 {
		problems = append(problems, problem.New(problem.EmptyBundle, "there are no objects to apply").
			WithHint("an empty set would prune everything; check the step that builds the bundle"))
	}
	return objects, failure(Invalid, problems)
}
