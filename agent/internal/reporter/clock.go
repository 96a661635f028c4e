package reporter

import (
	"cmp"
	"time"
)

// clockOffset returns how many whole seconds this machine's clock is ahead of the destination's, or nil.
// If the site polls the same registry, the last poll is more recent than the last report.
func (r *Reporter) clockOffset() *int64 {
	theirs := r.courier.Clock()
	if to := r.config.Report; to.Webhook == nil {
		theirs = cmp.Or(r.site.Current().FeedSources.Clock(to.Repository), theirs)
	}
	if theirs.IsZero() {
		return nil
	}
	return new(int64(time.Since(theirs) / time.Second))
}
