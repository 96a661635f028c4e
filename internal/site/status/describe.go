package status

import (
	"cmp"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// clusterEventShown is long enough for somebody who looks once a week.
const clusterEventShown = 7 * 24 * time.Hour

// Problems returns stored problems as they are shown. The result is never nil, so its JSON is a list.
func Problems(stored []store.Problem) []Problem {
	shown := []Problem{}
	for _, p := range stored {
		shown = append(shown, Problem(p))
	}
	return shown
}

// describeState returns what needs no settings.
func describeState(s policy.Snapshot, name string) Bundle {
	state := s.State(name)
	b := Bundle{
		Name: name, CheckedAt: state.Check.At, Objects: state.Check.Objects, LastContact: state.Poll.LastContact,
		Provenance: Head(state.Provenance), Hold: policy.ActiveHold(state.Hold, s.Clock),
	}
	if good := state.Good; good.Release.Digest != "" {
		b.Running = &Revision{Digest: good.Release.Digest, AppliedAt: good.AppliedAt}
	}
	return b
}

func describeConfigured(s policy.Snapshot, settings *desired.Bundle) Bundle {
	state := s.State(settings.Name)
	summary := policy.Summarize(s, settings)
	b := describeState(s, settings.Name)
	b.URL = settings.Ref.String()
	b.Cluster = settings.Cluster.Name
	b.Channel = settings.Delivery.Channel
	b.Wanted = describeWanted(settings, state)
	b.State = summary.State
	b.Health = summary.Health
	b.Waiting = summary.Waiting
	b.Stalled = summary.IsStalled
	b.Problems = Problems(summary.Problems)
	if len(summary.NotReady) > 0 {
		b.NotReady = Problems(summary.NotReady)
	}
	if event := state.ClusterEvent; event.Code != "" && s.Clock.Now.Sub(event.Since).Abs() < clusterEventShown {
		b.Problems = append(b.Problems, Problem(event))
	}
	b.addRollout(s.Site.Name(), settings.Delivery, state)
	if settings.InsecureSkipVerify {
		b.Problems = append(b.Problems, Problem{
			Code:    problem.Unverified,
			Message: "insecureSkipVerify is set, so anyone who can push to the bundle's source controls this cluster",
			Hint:    "sign the bundle, and remove insecureSkipVerify from the config",
		})
	}
	return b
}

// describeWanted prefers what the source offers to what was accepted. It returns nil if there is neither.
func describeWanted(settings *desired.Bundle, state store.State) *Revision {
	wanted := policy.WantedRelease(settings, state)
	digest := cmp.Or(state.Poll.Refused, state.Poll.Deferred, wanted.Digest)
	if digest == "" {
		return nil
	}
	good := state.Good.Release
	hasNewValues := wanted.Digest == good.Digest && wanted.Values != good.Values
	return &Revision{Digest: digest, NewValues: hasNewValues && digest == wanted.Digest}
}

func describeOrphan(s policy.Snapshot, name string) Bundle {
	state := s.State(name)
	b := describeState(s, name)
	b.URL = state.Wanted.URL
	b.Cluster = state.ClusterName
	b.Channel = state.Wanted.Channel
	b.State = policy.Orphaned
	b.Health = apply.Unknown
	b.Problems = []Problem{explainOrphan(s, name)}
	if policy.IsRemoved(state) {
		b.isRemoved = true
		b.Problems = append(b.Problems, Problems(state.Check.Warnings)...)
	} else if s.Site.Removal(name) != nil {
		// Other bundles may wait for this removal, and headquarters must not take an app hold for a failure.
		if wait := policy.WaitToRemove(s, name); wait.For == policy.ForApp {
			b.Waiting = wait
		}
	}
	return b
}

func explainOrphan(s policy.Snapshot, name string) Problem {
	const unmanaged = "its objects keep running, but tender does not update or repair them"
	p := Problem{Code: problem.Orphaned}
	switch state := s.State(name); {
	case policy.IsRemoved(state):
		p.Message = "the bundle was removed, but some of its objects were not deleted or are still terminating"
		p.Hint = "run `tender remove " + name + " --dry-run` to see why; " +
			"`tender remove " + name + " --delete-data` deletes Namespaces, CRDs and volumes too, with their data"
	case s.Site.Removal(name) != nil:
		p.Message = policy.WaitToRemove(s, name).Message + "; until then, tender does not update or repair its objects"
	case state.Wanted.Channel != "":
		p.Message = "the channel no longer assigns this bundle to this site; " + unmanaged
		p.Hint = "add the bundle to the channel again; to uninstall it, set `remove: true` in the channel, " +
			"or run `tender remove " + name + "` at this site"
	default:
		p.Message = "the bundle is no longer in the config; " + unmanaged
		p.Hint = "add the bundle to the config again, or uninstall it with `tender remove " + name + "`"
	}
	return p
}
