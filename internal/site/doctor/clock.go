package doctor

import (
	"fmt"
	"time"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/store"
)

const (
	// maxClockSkew is the difference at which tokens look expired, and windows are noticeably off.
	maxClockSkew = 2 * time.Minute
	timeFormat   = "2006-01-02 15:04 MST"
	clockFix     = "set it, as with `timedatectl set-ntp true` or `date --set`; " +
		"until then TLS may fail and windows open at the wrong time"
)

// checkClock needs no network: the time cannot be earlier than the last poll in the store.
func (c checker) checkClock(now time.Time) []Finding {
	says := "the clock says " + now.Format(timeFormat)
	if clock.Unset(now) {
		return []Finding{Clock.Fail(says+", before this program was written", clockFix)}
	}
	var latest time.Time
	for _, name := range c.Names() {
		c.view(name, func(tx *store.Tx) error {
			state, err := tx.State()
			if state.Poll.LastContact.After(latest) {
				latest = state.Poll.LastContact
			}
			return err
		})
	}
	if latest.Sub(now) > maxClockSkew {
		return []Finding{Clock.Warn(says+", and has been as far as "+latest.Local().Format(timeFormat), clockFix)}
	}
	return []Finding{Clock.Pass(says)}
}

func compareClocks(host string, ours, theirs time.Time) []Finding {
	switch off := ours.Sub(theirs); {
	case theirs.IsZero():
		return nil
	case off > maxClockSkew:
		message := fmt.Sprintf("it is %s ahead of that of %s", off.Round(time.Second), host)
		return []Finding{Clock.Fail(message, clockFix)}
	case off < -maxClockSkew:
		message := fmt.Sprintf("it is %s behind that of %s", off.Abs().Round(time.Second), host)
		return []Finding{Clock.Fail(message, clockFix)}
	default:
		return []Finding{Clock.Pass("it agrees with that of " + host)}
	}
}
