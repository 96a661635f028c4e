package policy

import (
	"slices"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// NoRelease is the zero release. It stands for "none".
var NoRelease store.Release

// WantedRelease returns the release that a bundle should run, or NoRelease.
// A revision from a source that is no longer configured is never paired with
// today's path and namespace: they were written for other content.
func WantedRelease(settings *desired.Bundle, state store.State) store.Release {
	if state.Wanted.URL != settings.Ref.String() || state.Wanted.Semver != settings.Semver {
		return NoRelease
	}
	wanted := ReleaseOf(settings, state, state.Wanted.Digest)
	if settings.IsDryRun() {
		return wanted
	}
	for _, rejection := range []store.Rejection{state.Rejected, state.FinalRejection} {
		// A person has turned down the revision itself, so other values must not bring it back.
		isTurnedDown := rejection.Reason == store.Removed ||
			(rejection.Reason == store.ByHand && state.Good.Release.Digest != wanted.Digest)
		if isTurnedDown && differOnlyInValues(rejection.Release, wanted) {
			return rejection.Release
		}
	}
	return wanted
}

func differOnlyInValues(a, b store.Release) bool {
	return a.Digest == b.Digest && a.Path == b.Path && a.Namespace == b.Namespace
}

// ReleaseOf returns a revision under today's settings. That is a release on record for as long as the
// values that the release uses have not changed. Which values a new release uses, only its render tells.
func ReleaseOf(settings *desired.Bundle, state store.State, digest string) store.Release {
	rendering := settings.Rendering()
	onRecord := []store.Release{
		state.Attempt.Release, state.Good.Release, state.FinalRejection.Release, state.Rejected.Release,
		state.DryRunPassed,
	}
	for _, known := range onRecord {
		uses := render.Uses(known.Uses)
		if known.Digest == digest && uses != render.All && known == NewRelease(digest, rendering, uses) {
			return known
		}
	}
	return NewRelease(digest, rendering, render.All)
}

// NewRelease returns the release of a render that has read the values named by uses.
func NewRelease(digest string, rendering render.Settings, uses render.Uses) store.Release {
	return store.Release{
		Digest: digest, Path: rendering.Path, Namespace: rendering.Namespace,
		Uses: string(uses), Values: rendering.Sum(uses),
	}
}

// BegunReleases returns the releases that are in the cluster, or that a rollback may bring back.
func BegunReleases(state store.State) []store.Release {
	all := []store.Release{state.Attempt.Release, state.Good.Release}
	for _, past := range state.Past {
		all = append(all, past.Release)
	}
	return slices.DeleteFunc(all, func(r store.Release) bool { return r == NoRelease })
}

// PrefetchSet has the releases whose images belong on the nodes.
type PrefetchSet struct {
	// Next is a release that has not begun, and Previous is the one that a rollback by hand would go to.
	Next, Attempt, Good, Previous store.Release
}

// PrefetchSetOf returns the zero value for a bundle that prefetches no images.
func PrefetchSetOf(settings *desired.Bundle, state store.State) PrefetchSet {
	if !settings.PrefetchImages {
		return PrefetchSet{}
	}
	set := PrefetchSet{Attempt: state.Attempt.Release, Good: state.Good.Release}
	if len(state.Past) > 0 {
		set.Previous = state.Past[0].Release
	}
	wanted := WantedRelease(settings, state)
	mayStart := !state.RejectionOf(wanted).Reason.Final() && settings.BlockedReason == ""
	if mayStart && wanted != set.Good && wanted != set.Attempt {
		set.Next = wanted
	}
	return set
}

// ForwardMode tells a first install from an update. To take over a chart that the cluster already has is an update.
func ForwardMode(state store.State, isChartUpgrade bool) apply.Mode {
	if IsInstalled(state) || (isChartUpgrade && !state.IsReinstalling) {
		return apply.Update
	}
	return apply.Install
}
