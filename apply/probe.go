package apply

import (
	"context"
	"time"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// probeTime bounds a Probe. The API server would wait a minute for its datastore.
const probeTime = 15 * time.Second

// deletion is an object that the Engine has deleted and has seen gone.
type deletion struct {
	client *kube.Client
	ref    kube.Ref
	uid    string
	// after is the resourceVersion of the newest watched object at that time.
	after string
}

func (e *Engine) noteDeletion(client *kube.Client, entry Entry) {
	last := &deletion{client: client, ref: entry.ref(), uid: entry.UID}
	if _, _, newest := e.cache.Newest(); newest != nil {
		last.after = newest.ResourceVersion
	}
	e.lastDeletion.Store(last)
}

// Probe checks, with one request, that the cluster's datastore answers and has not gone back in time.
// Watches show neither. If the check fails, each Watch gives a Notice that anything may have changed.
func (e *Engine) Probe(ctx context.Context) error {
	isCurrent, err := e.hasLastChange(ctx)
	if fault := kube.Classify(err); fault != kube.None && fault != kube.Down {
		// One object's API can fail by itself. Only the server can tell whether its datastore does.
		isCurrent, err = true, e.client.Ready(ctx)
	}
	if ctx.Err() == nil && (err != nil || !isCurrent) {
		e.cache.Relist()
	}
	if err != nil {
		return unreachable(ctx, err)
	}
	return nil
}

// hasLastChange reads the object that was changed last. A restore that has undone any change has undone that one.
// A read of one object comes from the datastore, where a list may come from the server's cache.
func (e *Engine) hasLastChange(ctx context.Context) (bool, error) {
	client, ref, newest := e.cache.Newest()
	if last := e.lastDeletion.Load(); last != nil &&
		(newest == nil || !kube.IsLater(newest.ResourceVersion, last.after)) {
		live, err := last.client.GetWithin(ctx, last.ref, probeTime)
		hasReturned := live != nil && live.UID == last.uid
		if hasReturned {
			e.lastDeletion.CompareAndSwap(last, nil) // it is reported once
		}
		return !hasReturned, err
	}
	if newest == nil {
		_, err := e.client.GetWithin(ctx, kube.NamespaceRef("kube-system"), probeTime)
		return true, err
	}
	// An object that somebody has deleted just now costs one needless list of each kind.
	live, err := client.GetWithin(ctx, ref, probeTime)
	return live != nil && !kube.IsLater(newest.ResourceVersion, live.ResourceVersion), err
}

// Epoch changes whenever the Engine may have missed something, as when the API server has restarted.
// It is zero while no Watch is in sync.
func (e *Engine) Epoch() uint64 { return e.cache.Epoch() }

// HasReturned reports whether the very object that a sync has pruned is in the cluster again.
// Only a restore of the cluster does that, and it brings back all that was pruned since the backup.
func (e *Engine) HasReturned(ctx context.Context, req Request, pruned Entry) (bool, error) {
	r, err := e.newRun(req)
	if err != nil {
		return false, err
	}
	live, err := r.client.Get(ctx, pruned.ref(), kube.MetadataOnly)
	return live != nil && live.UID == pruned.UID, unanswered(ctx, "read "+pruned.ID().String(), err)
}
