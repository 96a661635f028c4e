package reconcile

import (
	"context"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/request"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
)

// watch is the bundle's subscription to an engine's watch cache.
type watch struct {
	*scope
	engine cluster.Engine
	handle *apply.Watch
	images request.ImageCache
}

// request returns a base request, with a Watch that follows its inventory. A one-shot command watches nothing.
func (w *watch) request(ctx context.Context, engine cluster.Engine) (apply.Request, error) {
	request, err := w.requests.Base()
	if err != nil || w.Env.IsOneShot || w.settings().IsDryRun() {
		return request, err
	}
	if engine != w.engine {
		w.close()
		w.engine = engine
		w.handle = engine.Watch(w.onChange)
	}
	request.Watch = w.handle
	return request, request.Watch.Follow(ctx, request)
}

// onChange runs on a goroutine of the watch cache.
func (w *watch) onChange(notice apply.Notice) {
	if notice.HealthOnly {
		w.bundle.Notify(view.HealthChanged)
	} else {
		w.bundle.Notify(view.HealthChanged | view.ObjectChanged)
	}
}

func (w *watch) close() {
	if w.handle != nil {
		w.handle.Close()
	}
	w.engine = nil
	w.handle = nil
	w.images = request.ImageCache{}
}
