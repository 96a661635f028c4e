package cluster

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/store"
)

// Engine is what the daemon needs of *apply.Engine. Tests put faults behind it.
type Engine interface {
	ClusterUID(context.Context) (string, error)
	Probe(context.Context) error
	Epoch() uint64
	Sites(context.Context, []string) ([]string, error)
	Describe(context.Context) apply.Description
	Leases(context.Context, apply.LeaseQuery) (apply.LeaseList, error)

	Sync(context.Context, apply.Request) (apply.Result, error)
	Diff(context.Context, apply.Request) ([]apply.Change, error)
	Delete(context.Context, apply.Request, apply.DeleteOptions) (apply.Result, error)
	PrefetchImages(context.Context, apply.Request, apply.PrefetchRequest) (apply.ImageStatus, error)

	Watch(func(apply.Notice)) *apply.Watch
	Inspect(context.Context, apply.Request) (apply.Inspection, error)
	Suspects(context.Context, apply.Request) ([]apply.Suspect, error)
	Repair(context.Context, apply.Request, []apply.ID) (apply.Result, error)
	HasReturned(context.Context, apply.Request, apply.Entry) (bool, error)
	Objects(context.Context, apply.Request) ([]apply.Object, error)
	Children(context.Context, apply.Request, []apply.Object) ([]apply.Object, error)
}

// NewEngine makes the Engine for an API server.
type NewEngine func(*rest.Config) (Engine, error)

// RealEngine is the NewEngine of the daemon.
func RealEngine(config *rest.Config) (Engine, error) { return apply.New(config) }

// connection has the engine, with its watch cache, that all bundles of one cluster share.
type connection struct {
	settings  config.Cluster
	newEngine NewEngine
	identity  identityCheck

	mu     sync.Mutex
	config *rest.Config
	engine Engine
}

// connect returns the engine once the API server is ready, and says which cluster has answered.
func (c *connection) connect(ctx context.Context) (Engine, store.Cluster, error) {
	engine, server, err := c.load()
	if err != nil {
		return nil, store.Cluster{}, problem.New(problem.ClusterUnreachable, err.Error()).
			WithHint("wait for Kubernetes to start, or set kubeconfig in the config")
	}
	uid, err := engine.ClusterUID(ctx)
	return engine, store.Cluster{Server: server, UID: uid}, err
}

// load reads the kubeconfig each time, since k3s renews its certificates in place.
func (c *connection) load() (_ Engine, server string, _ error) {
	config, err := c.settings.Load()
	if err != nil {
		return nil, "", err
	}
	config.UserAgent = version.UserAgent()
	withoutProxy := rest.CopyConfig(config)
	withoutProxy.Proxy = nil // functions never compare equal

	c.mu.Lock()
	defer c.mu.Unlock()
	if !reflect.DeepEqual(withoutProxy, c.config) {
		engine, err := c.newEngine(config)
		if err != nil {
			return nil, "", err
		}
		c.config = withoutProxy
		c.engine = engine
	}
	return c.engine, config.Host, nil
}

// probe does nothing until a bundle has connected to the cluster.
func (c *connection) probe(ctx context.Context) error {
	c.mu.Lock()
	engine := c.engine
	c.mu.Unlock()
	if engine == nil {
		return nil
	}
	return engine.Probe(ctx)
}
