package store

import (
	"errors"
	"time"
)

// State is where one bundle stands. The zero value is a bundle never seen.
type State struct {
	// Wanted is the newest verified revision that the source offered.
	Wanted Wanted `json:"wanted,omitzero"`
	// Good is the last release that was applied whole and passed its gate.
	Good Running `json:"good,omitzero"`
	// Attempt is a release that may have written to the cluster and is not yet good.
	Attempt Verdict `json:"attempt,omitzero"`
	// Rejected is the last release that was refused before any write.
	Rejected Verdict `json:"rejected,omitzero"`

	Poll  Poll  `json:"poll,omitzero"`
	Check Check `json:"check,omitzero"`
}

// Release is a revision with the settings that turn it into objects. It is
// comparable, and equal releases give equal objects.
type Release struct {
	Digest    string `json:"digest"`
	Path      string `json:"path"`
	Namespace string `json:"namespace"`
}

// Wanted is a revision and the source that offered it.
type Wanted struct {
	Digest string `json:"digest"`
	URL    string `json:"url"`
	Semver string `json:"semver,omitempty"`
}

// Running is a release that is in place.
type Running struct {
	Release   Release   `json:"release"`
	AppliedAt time.Time `json:"appliedAt"`
}

// Verdict is a release with what stands in its way.
type Verdict struct {
	Release Release `json:"release"`
	// Failed is set when the release itself is at fault, and not an outage.
	Failed   bool      `json:"failed,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
}

// Poll is the outcome of the last look at the source.
type Poll struct {
	LastContact time.Time `json:"lastContact,omitzero"`
	// Refused is the digest on offer, when it must not be taken.
	Refused  string    `json:"refused,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
}

// Check is the outcome of the last look at the cluster.
type Check struct {
	At      time.Time `json:"at,omitzero"`
	Objects int       `json:"objects,omitempty"`
	Health  string    `json:"health,omitempty"`
	// Unhealthy names the objects behind a Health other than healthy.
	Unhealthy []Problem `json:"unhealthy,omitempty"`
	// Warnings are deletes that were held back or have not ended.
	Warnings []Problem `json:"warnings,omitempty"`
	// Unrepaired is what kept the good release from being put back in place.
	Unrepaired []Problem `json:"unrepaired,omitempty"`
	// Outage is what kept the agent from working at all.
	Outage []Problem `json:"outage,omitempty"`
}

// Problem is a fault, with the time since which it has held.
type Problem struct {
	Code    string    `json:"code"`
	Object  string    `json:"object,omitempty"`
	Message string    `json:"message"`
	Hint    string    `json:"hint,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

var stateKey = []byte("state")

// State returns the bundle's state.
func (tx *Tx) State() (State, error) {
	state, err := load[State](table{tx, "head"}, stateKey)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return state, err
}

// SetState replaces the bundle's state.
func (tx *Tx) SetState(state State) error {
	return save(table{tx, "head"}, stateKey, state)
}
