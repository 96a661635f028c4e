package policy

import (
	"time"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/store"
)

// Hold is a person's request to start no new release. Its JSON names are a promise to users.
type Hold struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason,omitempty"`
}

// NewHold returns the record of a hold that begins now.
func NewHold(now clock.Reading, length time.Duration, reason string) store.Hold {
	since := now.Now.UTC().Truncate(time.Second)
	return store.Hold{Since: since, Until: since.Add(length), Reason: reason, Boot: now.Boot, Uptime: now.Uptime}
}

// ActiveHold returns the hold in force, or nil. Until a reboot, a hold goes by the uptime, so that setting the clock
// does not change its length. After a reboot that has set the clock back, it lasts from the start of this process.
func ActiveHold(hold store.Hold, now clock.Reading) *Hold {
	if hold.Until.IsZero() {
		return nil
	}
	length := hold.Until.Sub(hold.Since)
	if now.Boot != "" && now.Boot == hold.Boot {
		// While the wall clock agrees with the uptime, the time that was announced stands.
		until := now.Now.Add(length - (now.Uptime - hold.Uptime))
		if until.Sub(hold.Until).Abs() > 2*time.Second {
			hold.Until = until
		}
	} else if now.Now.Before(hold.Since) {
		hold.Until = now.Now.Add(length - now.ProcessAge)
	}
	if !now.Now.Before(hold.Until) {
		return nil
	}
	return &Hold{Until: hold.Until.UTC().Truncate(time.Second), Reason: hold.Reason}
}
