package status

import (
	"slices"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// Verdict sums a site up for an exit code.
type Verdict int

// The verdicts, from best to worst.
const (
	// InSync is every configured bundle as it should be.
	InSync Verdict = iota
	// Offline is InSync on what is stored, with a source that gave no answer.
	Offline
	// OutOfSync is anything else.
	OutOfSync
)

// siteWarnings are the site's own problems that leave it InSync.
var siteWarnings = []string{
	problem.ListenFailed, problem.StoreRebuilt, problem.ClockUnset, problem.ReportFailed, problem.Overridden,
	problem.KeyWithdrawn, problem.PruneFailed, problem.ImportRefused, problem.ChannelStale,
}

// Verdict returns the worst verdict of the site's channels and bundles.
func (s Site) Verdict() Verdict {
	if slices.ContainsFunc(s.Channels, func(c Channel) bool { return c.Sequence == 0 }) {
		return OutOfSync
	}
	worst := InSync
	for _, p := range s.Problems {
		worst = max(worst, p.Verdict())
	}
	for _, b := range s.Bundles {
		worst = max(worst, b.Verdict())
	}
	return worst
}

// Verdict returns what one of the site's own problems makes of the site.
func (p Problem) Verdict() Verdict {
	switch {
	case slices.Contains(siteWarnings, p.Code):
		return InSync
	case policy.IsNoAnswer(p.Code):
		return Offline
	default:
		return OutOfSync
	}
}

// Verdict returns the bundle's own verdict.
func (b Bundle) Verdict() Verdict {
	summary := policy.Summary{State: b.State, Health: b.Health, Waiting: b.Waiting}
	isOffline := false
	for _, p := range b.Problems {
		summary.Problems = append(summary.Problems, store.Problem(p))
		isOffline = isOffline || policy.IsNoAnswer(p.Code)
	}
	switch {
	case summary.IsOutOfSync():
		return OutOfSync
	case isOffline && b.State != policy.Orphaned:
		return Offline
	default:
		return InSync
	}
}

// NotReadyReason says what keeps the daemon from its work, or returns "".
// A link that is down or a bad revision does not count: to deal with those is its work.
func NotReadyReason(s Site) string {
	if slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Code == problem.StoreFailed }) {
		return problem.StoreFailed
	}
	codes := []string{problem.ClusterUnreachable, problem.WrongCluster, problem.InvalidConfig, problem.StoreFailed}
	for _, b := range s.Bundles {
		for _, code := range codes {
			if b.has(code) {
				return b.Name + ": " + code
			}
		}
	}
	return ""
}

func (b Bundle) has(codes ...string) bool {
	return slices.ContainsFunc(b.Problems, func(p Problem) bool { return slices.Contains(codes, p.Code) })
}
