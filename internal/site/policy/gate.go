package policy

import (
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// Snapshot is a site at one moment: all that the rules across bundles depend on.
// The reconciler and the status ask the same rules, so the status cannot name another reason than the real one.
type Snapshot struct {
	Site *desired.Site
	// State returns any bundle's state.
	State func(name string) store.State
	Clock clock.Reading
	// NoWindow is `sync --now`.
	NoWindow bool
}

// A gate returns what a new release of a bundle waits for, or nil if the gate is open.
// It never delays a repair or a rollback. The "health gate", which follows an apply, is not one of these.
type gate func(Snapshot, *desired.Bundle) *Wait

// gates lists all gates. The status shows only the first that is closed.
// A closed gate also delays a channel's removal of the bundle.
//
// To add a gate:
//
//  1. Write its function, and list it here. What is known of the cluster is in the Check of the bundle's state.
//  2. Give it a Cause in wait.go. `tender status` prints its Wait with no further change.
//  3. Add two rows to TestGates: one in which it is closed, and one in which it is open.
//  4. Add it under "Waits" in docs/reference/status.md and under "Gates" in docs/reference/sync.md.
//  5. Run `make docs`.
func gates() []gate {
	return []gate{holdGate, channelGate, windowGate, dependencyGate, WaitForApp}
}

// firstClosedGate returns nil if all gates are open.
func firstClosedGate(s Snapshot, settings *desired.Bundle) *Wait {
	for _, waitAt := range gates() {
		if wait := waitAt(s, settings); wait != nil {
			return wait
		}
	}
	return nil
}

// WaitToStart returns what the bundle's wanted release waits for, or nil: a gate, or its images.
func WaitToStart(s Snapshot, settings *desired.Bundle) *Wait {
	return addImageWait(s, settings, firstClosedGate(s, settings))
}

func holdGate(s Snapshot, settings *desired.Bundle) *Wait {
	hold := ActiveHold(s.State(settings.Name).Hold, s.Clock)
	// A revision must not start before a hold that has come in the same version of the channel.
	if hold == nil && s.Site.Channel(settings.Delivery.Channel).AwaitsHold(settings.Name) {
		return &Wait{For: ForHold, Message: "headquarters is putting " + settings.Name + " on hold"}
	}
	if hold == nil {
		return nil
	}
	wait := &Wait{For: ForHold, Message: settings.Name + " is on hold", Until: hold.Until}
	if hold.Reason != "" {
		wait.Message += ": " + hold.Reason
	}
	return wait
}

func channelGate(_ Snapshot, settings *desired.Bundle) *Wait {
	if settings.BlockedReason == "" {
		return nil
	}
	return &Wait{For: ForChannel, Message: settings.BlockedReason, Blocked: true}
}

// windowGate lets a first install pass, since it has nothing to disturb. The sync checks that no object of it exists.
func windowGate(s Snapshot, settings *desired.Bundle) *Wait {
	if s.State(settings.Name).IsFirstInstall {
		return nil
	}
	return waitForWindow(s, settings)
}

// SkipsWindow reports whether a release may start only because it is a first install.
func SkipsWindow(s Snapshot, settings *desired.Bundle) bool {
	return s.State(settings.Name).IsFirstInstall && waitForWindow(s, settings) != nil
}

func waitForWindow(s Snapshot, settings *desired.Bundle) *Wait {
	now := s.Clock.Now
	if s.NoWindow || settings.Delivery.IsUrgent() {
		return nil
	}
	if len(settings.Window) > 0 && clock.Unset(now) {
		message := "cannot evaluate the update window: the clock is not set (" + clock.Says(now) + ")"
		return &Wait{For: ForWindow, Message: message}
	}
	if opens := settings.Window.Next(now); opens.After(now) {
		message := "the update window (" + settings.Window.String() + ") is closed"
		return &Wait{For: ForWindow, Message: message, Until: opens.UTC()}
	}
	return nil
}

func dependencyGate(s Snapshot, settings *desired.Bundle) *Wait {
	for _, name := range settings.DependsOn {
		if wait := waitForDependency(s, name); wait != nil {
			return wait
		}
	}
	return nil
}

// waitForDependency wants the dependency's newest verified revision in place,
// because a release may need what was published just before it.
func waitForDependency(s Snapshot, name string) *Wait {
	wait := &Wait{For: ForDependency, Message: "the dependency " + name + " ", Blocked: true}
	dependency := s.Site.Bundle(name)
	switch {
	case dependency == nil:
		wait.Message += "is not in the config, and no channel assigns it to this site"
		return wait
	case s.Site.Removal(name) != nil:
		wait.Message += "is being removed by its channel"
		return wait
	}

	state := s.State(name)
	state.Poll.Refused = "" // an offer that failed verification is not waited for
	summary := summarize(s, dependency, state)
	switch {
	case summary.State != Synced:
		wait.Message += "is " + string(summary.State)
	case summary.Health == apply.Degraded, summary.Health == apply.Progressing && dependency.Wait:
		wait.Message += "is " + string(summary.Health)
	default:
		return nil
	}
	wait.Blocked = summary.IsOutOfSync()
	if summary.Waiting != nil {
		wait.Until = summary.Waiting.Until
		wait.Message += ": " + summary.Waiting.Message
	}
	return wait
}

// WaitToReinstall returns what a bundle waits for in a rebuilt cluster, or nil. No gate applies there,
// since the release is not new. The bundle waits only for the first try of each dependency.
func WaitToReinstall(s Snapshot, settings *desired.Bundle) *Wait {
	state := s.State(settings.Name)
	if !state.IsReinstalling {
		return nil
	}
	for _, name := range settings.DependsOn {
		dependency := s.Site.Bundle(name)
		if dependency == nil || dependency.Cluster != settings.Cluster || dependency.IsDryRun() {
			continue
		}
		other := s.State(name)
		hasNotNoticed := other.Good.Release != NoRelease && other.Cluster != "" && other.Cluster != state.Cluster
		if hasNotNoticed || (other.IsReinstalling && !other.Attempt.Failed) {
			message := "the cluster was rebuilt, and the dependency " + name + " must be installed first"
			return &Wait{For: ForDependency, Message: message, Blocked: true}
		}
	}
	return nil
}
