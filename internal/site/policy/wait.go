package policy

import "time"

// Wait is what keeps a new release from starting. Its JSON names are a promise to users.
type Wait struct {
	For Cause `json:"for"`
	// Message is printed after the bundle's name and "waits:", as in "pos is on hold".
	Message string    `json:"message"`
	Until   time.Time `json:"until,omitzero"`
	// Blocked says that what is waited for is itself out of sync or in trouble, as a degraded dependency is.
	// The bundle then counts as out of sync, and `tender status --check` fails. A hold or a window does not set it.
	Blocked bool `json:"blocked,omitempty"`
	// Images are those that some node does not have yet, also while the release waits for something else.
	Images []string `json:"images,omitempty"`
	// Holder and Lease, as NAMESPACE/NAME, are set for an app hold, unless the Leases cannot be read.
	Holder string `json:"holder,omitempty"`
	Lease  string `json:"lease,omitempty"`

	// isEndless marks a removal that waits for a successor which the channel does not give to this site.
	isEndless bool
}

// Cause is the kind of a Wait. Its values are a promise to users. docs/reference/status.md lists them under "Waits".
type Cause string

// The causes.
const (
	ForHold       Cause = "hold"
	ForWindow     Cause = "window"
	ForDependency Cause = "dependency"
	ForDownload   Cause = "download"
	ForImages     Cause = "images"
	ForDisk       Cause = "disk"
	// ForApp is an app hold.
	ForApp Cause = "app"
	// ForChannel is a channel that is blocked, or is about to remove the bundle.
	ForChannel Cause = "channel"
	// ForPause is a release that has skipped a changed object, on which reconciling is turned off.
	ForPause Cause = "pause"
	// ForConfirmation is a change to a local file that would delete objects.
	ForConfirmation Cause = "confirmation"
	// ForRevision is a bundle that was removed by hand and is still configured.
	ForRevision Cause = "revision"
)
