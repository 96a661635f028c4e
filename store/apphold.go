package store

import "time"

// AppHold records that an app's Lease has kept a new release or a removal from starting.
// The zero value is a bundle whose app has delayed nothing since the last release began.
type AppHold struct {
	// Lease, as NAMESPACE/NAME, and Holder say who held the bundle at the last check.
	Lease  string `json:"lease,omitempty"`
	Holder string `json:"holder,omitempty"`
	// Unreadable says why the last check could not read the Leases.
	Unreadable string `json:"unreadable,omitempty"`
	// Predecessors are the bundles from which the release takes objects. Their Leases hold it too.
	Predecessors []string `json:"predecessors,omitempty"`

	// Waited is how long the wait had lasted at At. Boot and Uptime are the machine's boot ID and uptime at At.
	// They measure the rest of the wait even if the wall clock is changed.
	Waited time.Duration `json:"waited,omitempty"`
	At     time.Time     `json:"at"`
	Boot   string        `json:"boot,omitempty"`
	Uptime time.Duration `json:"uptime,omitempty"`
}

// IsHeld reports whether the last check has found a Lease, or could not rule one out.
func (h AppHold) IsHeld() bool { return h.Lease != "" || h.Unreadable != "" }
