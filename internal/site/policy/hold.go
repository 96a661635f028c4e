package policy

import (
	"time"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/fleet/channel"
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

// HoldAfter returns a bundle's hold after the action hold or resume. The sender may not have known of another
// hold. So hold never shortens one, and resume ends a hold from the site only if that hold is the older of the two.
func HoldAfter(a channel.Action, before store.Hold, now clock.Reading) store.Hold {
	var local store.Hold
	if !before.IsRemote {
		local = before
	} else if before.Local != nil {
		local = *before.Local
	}
	active := ActiveHold(local, now)
	// A clock that is behind must not make the hold longer than it was asked for.
	length := min(a.Until.Sub(now.Now), a.Until.Sub(a.IssuedAt))
	switch {
	case a.Verb == channel.Resume && (active == nil || !local.Since.After(a.IssuedAt)):
		return store.Hold{}
	case a.Verb == channel.Resume:
		return local
	}
	if longest := ActiveHold(before, now); longest != nil && longest.Until.Sub(now.Now) >= length {
		return before
	}
	hold := NewHold(now, length.Round(time.Second), a.Reason)
	hold.IsRemote = true
	if active != nil {
		hold.Local = &local
	}
	return hold
}
