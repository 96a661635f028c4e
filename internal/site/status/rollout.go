package status

import (
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
)

// HasFailed reports whether the revision has failed at this site by a fault of its own.
// Only that speaks against a rollout.
func (b Bundle) HasFailed(digest string) bool {
	is := func(r *Revision) bool { return r != nil && r.Digest == digest }
	switch {
	case is(b.Wanted) && (b.State == policy.RolledBack || b.State == policy.Failed) && !b.Stalled:
		return true
	case is(b.Running) && b.Health == apply.Degraded:
		return b.has(problem.Unhealthy) || !b.has(problem.NodeUnavailable, problem.ImageUnavailable)
	default:
		return false
	}
}

// HasStalled reports whether the revision did not get in at this site, for a cause that may pass.
func (b Bundle) HasStalled(digest string) bool {
	return b.Stalled && b.Wanted != nil && b.Wanted.Digest == digest
}
