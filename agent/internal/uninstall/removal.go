package uninstall

import (
	"context"
	"errors"
	"time"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
)

// errNotDue ends a try whose removal has fallen back to an earlier phase.
var errNotDue = errors.New("the removal has to wait")

// removal is one try at a channel's removal of a bundle.
type removal struct {
	supervisor *supervisor.Supervisor
	name       string
	// since is the time after which the sources must have been polled.
	since    time.Time
	noWindow bool
}

// due returns the site in force, and the removal's settings if the bundle may be deleted now, or else nil.
func (r removal) due() (*view.Site, *desired.Bundle) {
	site := r.supervisor.Current().Site
	if phase, _ := policy.RemovalPhase(site.Snapshot(r.noWindow), r.name); phase != policy.Deleting {
		return site, nil
	}
	return site, site.Desired.Removal(r.name)
}

// run returns nil if the removal has to wait, and else what the other bundles wanted when it ended.
// Each step may change the site, so the phase is asked for again after it.
func (r removal) run(ctx context.Context) (map[string]releases, error) {
	if _, settings := r.due(); settings == nil {
		return nil, nil
	}
	if err := r.refreshFacts(ctx); err != nil {
		return nil, err
	}
	site, settings := r.due()
	if settings == nil || ctx.Err() != nil {
		return nil, nil
	}
	if site.Bundle(r.name) != nil {
		if err := r.supervisor.Feeds.Poller(settings.Delivery.Channel).StopKeeping(ctx, r.name); err != nil {
			return nil, err
		}
	}
	site, settings = r.due()
	if settings == nil || site.Bundle(r.name) != nil {
		return nil, nil
	}
	others := releasesOfOthers(site, r.name)
	err := r.deleteObjects(ctx, site, settings)
	if errors.Is(err, errNotDue) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return others, r.supervisor.Resolve(ctx, func(next, _ *desired.Site) bool { return next.Removal(r.name) == nil })
}

// refreshFacts comes just before the delete, which may have waited for days. Since then the removal may have been
// taken back, another bundle may have got a new revision, a successor may have broken, and a sale may have begun.
// It also keeps the bundle configured for as long as its cluster cannot be reached.
func (r removal) refreshFacts(ctx context.Context) error {
	s := r.supervisor
	s.Feeds.PollAll(ctx, r.since)
	site := s.Current()
	if _, err := s.Clusters.Connect(ctx, site.Site, site.ClusterOf(r.name)); err != nil {
		return err
	}
	s.Peers.PollBundles(ctx, r.since, site.Desired.BundleNames())
	settings := site.Desired.Removal(r.name)
	if settings == nil {
		return nil
	}
	for _, successor := range settings.Delivery.Entry.ReplacedBy {
		if w := site.Workers(successor); w != nil {
			if err := w.Reconciler.CheckNow(ctx, r.noWindow); err != nil {
				return err
			}
		}
	}
	return r.checkApp(ctx)
}

func (r removal) deleteObjects(ctx context.Context, site *view.Site, settings *desired.Bundle) error {
	inventory, err := state.Inventory(r.supervisor.Env.Store, r.name)
	if err != nil || !site.IsOrphan(r.name) { // if it is no orphan, others have taken all that it had
		return err
	}
	command := control.Request{Verb: control.Remove, Name: r.name, Only: policy.OwnObjects(inventory)}
	d := &deletion{Parts: r.supervisor.Parts, command: command, precondition: r.checkStillDue}
	result, err := d.runOnOrphan(ctx, settings)
	if err != nil {
		return fault.ExplainUnrecorded(err)
	}
	if d.peers.IsHeldOnUnknown() {
		return problem.New(problem.PruneFailed, "cannot check yet whether another bundle needs this bundle's objects")
	}
	for _, o := range result.Objects {
		if o.Action == apply.Errored || o.Action == apply.Deleting {
			return problem.New(problem.PruneFailed, o.Object.String()+" still exists: "+o.Message)
		}
	}
	return nil
}

// checkStillDue finds a hold, or a new state of the channel, that came while the delete waited for another orphan's.
func (r removal) checkStillDue() error {
	if _, settings := r.due(); settings == nil {
		return errNotDue
	}
	return nil
}
