// Package apply puts a set of objects in a Kubernetes cluster and keeps it there.
//
// Engine.Sync applies the objects that changed or drifted, in parallel and in dependency order. It runs hooks, waits
// for health, and prunes last. It stores nothing itself: the caller keeps the inventory, and is asked to save it
// before the first write.
//
// Between syncs, a Watch reports changes, Engine.Suspects names the objects that may have drifted, and Engine.Repair
// applies only those again.
//
// To read the code, start with sync.go, which connects the phases of a sync and runs them in order.
package apply

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Engine works on one cluster. It is safe for concurrent use, as long as no two
// calls that write have the same Owner.
type Engine struct {
	conn       *connection
	uidRequest coalescedGetter[string]

	mu sync.Mutex
	// clusterUID is valid for as long as the watch cache's epoch is clusterUIDEpoch.
	clusterUID      string
	clusterUIDEpoch uint64
}

// New returns an Engine for the cluster. It makes no request.
func New(config *rest.Config) (*Engine, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	return &Engine{conn: newConnection(client)}, nil
}

// ClusterUID returns an ID that is new for each cluster, even one rebuilt at the same address. The ID is empty if the
// user may not read it. ClusterUID fails while the API server is not ready. While a Watch stays unbroken, ClusterUID
// asks the server only once.
func (e *Engine) ClusterUID(ctx context.Context) (string, error) {
	epoch := e.Epoch()
	e.mu.Lock()
	uid := e.clusterUID
	isCurrent := epoch != 0 && epoch == e.clusterUIDEpoch
	e.mu.Unlock()
	if isCurrent {
		return uid, nil
	}

	uid, err := e.uidRequest.get(ctx, e.conn.readClusterUID)
	if err != nil {
		return "", err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clusterUID = uid
	e.clusterUIDEpoch = epoch
	return uid, nil
}

// Epoch changes whenever the Engine may have missed an event, as when the API server has restarted.
// It is zero while no Watch is in sync.
func (e *Engine) Epoch() uint64 { return e.conn.cache.Epoch() }

// Probe checks, with one request, that the cluster's datastore answers and has not been restored from a backup.
// Watches show neither. If the check fails, each Watch gives a Notice that anything may have changed.
func (e *Engine) Probe(ctx context.Context) error {
	isCurrent, err := e.conn.hasLastChange(ctx)
	if fault := kube.Classify(err); fault != kube.None && fault != kube.Down {
		// The API of one kind can fail by itself, so ask the server whether its datastore works.
		isCurrent = true
		err = e.conn.client.Ready(ctx)
	}
	if ctx.Err() == nil && (err != nil || !isCurrent) {
		e.conn.cache.Relist()
	}
	if err != nil {
		return unreachable(ctx, err)
	}
	return nil
}

// HasReturned reports whether an object that a sync has pruned is in the cluster again, with the same UID.
// Only a restore of the cluster does that, and a restore brings back everything that was pruned since the backup.
func (e *Engine) HasReturned(ctx context.Context, req Request, pruned Entry) (bool, error) {
	c, err := newCall(e.conn, req)
	if err != nil {
		return false, err
	}
	live, err := c.client.Get(ctx, pruned.ref(), kube.MetadataOnly)
	return live != nil && live.UID == pruned.UID, stopIfUnanswered(ctx, "read "+pruned.ID().String(), err)
}
