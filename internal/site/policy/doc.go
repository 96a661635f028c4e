// Package policy is the state machine of a site. It is pure: no I/O, no clock and no random numbers.
//
//   - What a bundle does next: Next (next.go), with the timers of Schedule.
//   - How an event changes a bundle's state: Transition, and the files named event*.go.
//   - What a new release waits for: the gates (gate.go).
//   - How far a channel's removal of a bundle has come: RemovalPhase (removal.go).
//   - Whether a revision or a state of a channel may be accepted: Admit (admit.go) and feed.go.
//
// Package agent gathers the facts and carries out the answers. Package status shows the same answers.
package policy
