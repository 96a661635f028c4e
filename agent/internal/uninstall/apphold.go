package uninstall

import (
	"context"
	"time"

	"github.com/tender-edge/tender/agent/internal/apphold"
	"github.com/tender-edge/tender/internal/site/policy"
)

// checkApp records whether the app holds the bundle, which closes or opens a gate of the removal.
func (r removal) checkApp(ctx context.Context) error {
	s := r.supervisor
	site := s.Current().Site
	settings := site.Desired.Removal(r.name)
	if settings == nil {
		return nil
	}
	engine, err := s.Clusters.Connect(ctx, site, site.ClusterOf(r.name))
	if err == nil {
		_, err = apphold.Checker{Env: s.Env, Site: s.Site, Engine: engine}.Check(ctx, settings, policy.NoRelease)
	}
	return err
}

// recheckApp looks whether an app hold has ended, if it is time to. The last check was at checkedAt.
// It returns the time of the last check after that.
func (r removal) recheckApp(ctx context.Context, checkedAt time.Time, isRequested bool) time.Time {
	snapshot := r.supervisor.Current().Snapshot(r.noWindow)
	if !snapshot.State(r.name).AppHold.IsHeld() {
		return checkedAt
	}
	isDue := time.Since(checkedAt) >= policy.AppHoldRecheck(policy.WaitToRemove(snapshot, r.name))
	if !isDue && (!isRequested || checkedAt.After(r.since)) {
		return checkedAt
	}
	_ = r.checkApp(ctx) // the hold then stands, and maxAppHold still ends it
	return time.Now()
}
