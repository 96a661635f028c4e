package policy

import (
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// The waits between a reconciler's actions.
const (
	// FirstRetry is the first wait after an action has failed.
	FirstRetry = 5 * time.Second
	// The API server is on the same box or its network, so asking it often costs nothing.
	FirstOutageRetry   = 500 * time.Millisecond
	longestOutageRetry = 5 * time.Second
	// A release that stalls, or whose render runs away, disturbs the site each time that it is tried.
	firstStalledRetry   = time.Minute
	longestStalledRetry = 2 * time.Hour
	// FirstImageCheck is the first wait for images that are missing.
	FirstImageCheck   = 500 * time.Millisecond
	longestImageCheck = 30 * time.Second

	// HealthDebounce bounds the cost of objects whose health keeps changing.
	HealthDebounce = time.Second
	// DriftDebounce lets a burst of changes be repaired as one.
	DriftDebounce = 20 * time.Millisecond
	// repairDebounce bounds the cost of an inventory that keeps falling behind the cluster.
	repairDebounce = 10 * time.Second
)

// Schedule has a bundle's timers. It lives in memory: in the zero value, and so after a restart, everything is due.
type Schedule struct {
	// Outage holds all actions back after the cluster could not be used.
	Outage                    backoff.Timer
	Repair, Inspect, Prefetch backoff.Timer
	// Prefetched has the releases that the Prefetch timer was set for.
	Prefetched PrefetchSet
	// AppCheckedAt is when the app's Leases were last read.
	AppCheckedAt time.Time
	// Retries has the backoff of each release that did not get in.
	Retries map[store.Release]backoff.Timer
}

// longestRetry follows the interval, since a retry is also what repairs drift meanwhile.
func longestRetry(settings *desired.Bundle) time.Duration {
	return min(max(settings.Interval, 30*time.Second), 10*time.Minute)
}

// ResetBackoffs is for a change of the bundle's inputs: the errors behind the backoffs may no longer apply.
func (s *Schedule) ResetBackoffs() {
	clear(s.Retries)
	s.Prefetch = backoff.Timer{}
	if s.Repair.Failures > 0 {
		s.Repair = backoff.Timer{}
	}
}

// Expedite makes due what backoffs and intervals would put off, unless it has been done since a person's request.
func (s *Schedule) Expedite(requested time.Time) {
	s.Outage.Expire()
	s.Prefetch.ExpireIfSetBefore(requested)
	s.Repair.ExpireIfSetBefore(requested)
	if s.AppCheckedAt.Before(requested) {
		s.AppCheckedAt = time.Time{}
	}
	for release, retry := range s.Retries {
		retry.ExpireIfSetBefore(requested)
		s.Retries[release] = retry
	}
}

// RetrySoon shortens the backoff of a release whose obstacle has gone.
func (s *Schedule) RetrySoon(release store.Release) {
	if retry, isSet := s.Retries[release]; isSet {
		retry.Shorten(HealthDebounce)
		s.Retries[release] = retry
	}
}

// AfterOutage is for an error that says nothing about the release.
func (s *Schedule) AfterOutage(now backoff.Instant, settings *desired.Bundle, err error) {
	if problem.Is(err, problem.ClusterUnreachable) {
		s.Outage.Fail(now, FirstOutageRetry, longestOutageRetry)
	} else {
		s.Outage.Fail(now, FirstRetry, longestRetry(settings))
	}
	s.Inspect = backoff.Timer{} // health is unknown from here on
}

// AfterSync sets the timer of a sync that began at startedAt.
func (s *Schedule) AfterSync(now backoff.Instant, settings *desired.Bundle, end SyncEnded, startedAt time.Time) {
	isRepair := end.Action.Verb == Repair
	hasFailed := end.Outcome != OutcomeSucceeded
	isRunaway := hasFailed && end.Problems[0].Code == problem.RenderLimit
	switch {
	case !isRepair && (end.Outcome == OutcomeStalled || isRunaway):
		first := min(firstStalledRetry, max(settings.Interval, FirstRetry))
		s.backOff(now, end.Action.Release, first, longestStalledRetry)
	case hasFailed && !isRepair:
		s.backOff(now, end.Action.Release, FirstRetry, longestRetry(settings))
	case hasFailed || end.hasFailedToPrune():
		s.backOffRepair(now, settings)
	default:
		s.Repair.Succeed(now, settings.ResyncInterval)
		// A sync that began before `tender sync` may have missed what prompted that command.
		s.Repair.SetAt = startedAt
	}
}

func (s *Schedule) backOff(now backoff.Instant, release store.Release, first, limit time.Duration) {
	if s.Retries == nil {
		s.Retries = map[store.Release]backoff.Timer{}
	}
	retry := s.Retries[release]
	retry.Fail(now, first, limit)
	s.Retries[release] = retry
}

func (s *Schedule) backOffRepair(now backoff.Instant, settings *desired.Bundle) {
	s.Repair.Fail(now, FirstRetry, min(settings.ResyncInterval, longestRetry(settings)))
}

// AfterDriftRepair leaves what has failed to the full repair, which has the backoff and sees all objects.
func (s *Schedule) AfterDriftRepair(now backoff.Instant, settings *desired.Bundle, hasFailed, hasWritten bool) {
	switch {
	case hasFailed && s.Repair.Failures == 0:
		s.backOffRepair(now, settings)
	case !hasFailed && hasWritten && s.Repair.Failures > 0:
		s.Repair.Shorten(HealthDebounce) // the Namespace or CRD that other objects lacked may be back
	}
}

// AfterHealthCheck looks again sooner while health is bad: no watch tells of a pod that goes from one
// failure to another.
func (s *Schedule) AfterHealthCheck(now backoff.Instant, settings *desired.Bundle, health apply.Health) {
	if health == apply.Healthy || health == apply.Unknown {
		s.Inspect.Succeed(now, settings.Interval)
	} else {
		s.Inspect.Fail(now, FirstRetry, min(settings.Interval, time.Minute))
	}
}

// AfterOutdatedInventory brings forward the full repair that brings the inventory up to date.
func (s *Schedule) AfterOutdatedInventory(settings *desired.Bundle) {
	if s.Repair.Failures == 0 {
		s.Repair.Shorten(min(repairDebounce, settings.Interval))
	}
}

// BeforePrefetch sets the timer as if images were missing. The caller sets it again if they are all there.
func (s *Schedule) BeforePrefetch(now backoff.Instant, settings *desired.Bundle, set PrefetchSet) {
	if set != s.Prefetched {
		s.Prefetched = set
		s.Prefetch = backoff.Timer{}
	}
	s.Prefetch.Fail(now, FirstImageCheck, min(max(settings.Interval, 2*FirstImageCheck), longestImageCheck))
}
