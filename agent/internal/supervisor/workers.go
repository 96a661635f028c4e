package supervisor

import (
	"context"

	"github.com/tender-edge/tender/agent/internal/fetch"
	"github.com/tender-edge/tender/agent/internal/reconcile"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/site/policy"
)

// Workers are the two goroutines of one bundle.
type Workers struct {
	Fetcher    *fetch.Fetcher
	Reconciler *reconcile.Reconciler

	bundle *view.Bundle
	stop   context.CancelCauseFunc
}

func (w *Workers) start() {
	w.Fetcher.Start()
	w.Reconciler.Start()
}

// close waits for goroutines whose life has ended, and writes what only memory has.
func (w *Workers) close() {
	w.Fetcher.Wait()
	w.Reconciler.Close()
	w.bundle.Close()
}

// follow tells a bundle that goes on what has changed around it.
func (w *Workers) follow(site, old *view.Site) {
	b := w.bundle
	hasNewWindow := site.Desired.Link.DownloadWindow.String() != old.Desired.Link.DownloadWindow.String()
	if site.Sources != old.Sources || hasNewWindow {
		w.Fetcher.Reconnect()
	}
	if b.Settings().Delivery.IsUrgent() && b.State().Poll.Deferred != "" {
		w.Fetcher.PollSoon()
	}
	hasNewKeys := !site.Desired.SameKeys(old.Desired, b.Name)
	if hasNewKeys {
		fetch.VerifyStored(b)
		w.Fetcher.PollSoon()
	}
	state := b.State()
	switch {
	case policy.WantedRelease(b.Settings(), state) != policy.WantedRelease(old.Desired.Bundle(b.Name), state):
		site.NotifyNewRelease(b.Name)
	case hasNewKeys, !site.Desired.SameRenderSettings(old.Desired, b.Name):
		b.Notify(view.InputsChanged)
	default:
		b.Notify(view.Recheck) // its window may be another
	}
}
