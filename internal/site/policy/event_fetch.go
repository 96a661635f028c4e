package policy

import (
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// Polled is the end of a poll of the bundle's source.
type Polled struct {
	observation
	// Offered is the digest on offer, or "" if the source did not tell.
	Offered string
	// IsPinned says that the bundle's address names a digest, so that a stored revision needed no contact.
	IsPinned bool
	// IsDeferred says that the offer waits for the download window.
	IsDeferred bool
	// Problems are why the offer was not accepted. IsBehind says that the source only lags.
	Problems []*problem.Problem
	IsBehind bool
}

func (e Polled) applyTo(state *store.State, now time.Time) {
	poll := &state.Poll
	found := e.Problems
	switch {
	case e.IsDeferred:
		poll.Deferred = e.Offered
	case e.Offered != "":
		poll.Deferred = ""
	}
	if len(found) == 0 && !e.IsDeferred {
		poll.Fetching = nil
	}
	poll.Refused = ""
	if len(found) > 0 && !e.IsBehind && e.Offered != "" && IsRefusal(found[0].Code) {
		poll.Refused = e.Offered
		found = refusedProblem(e.Offered, found)
	}
	if (len(found) == 0 && !e.IsPinned) || poll.Refused != "" || e.IsBehind {
		poll.LastContact = now
	}
	poll.Problems = MergeProblems(poll.Problems, found, now)
}

// IsAnswer reports whether a poll that failed with a code has still shown what was last published.
func IsAnswer(state store.State, code, offered string) bool {
	switch code {
	case problem.Downgrade:
		// A source that lags is no answer, unless an import has put the site ahead of it.
		return state.Imported != ""
	case problem.SourceNotFound:
		// From a source that has served before, a 404 may mean an incomplete mirror or an expired login.
		return offered == "" && state.Wanted.Digest == ""
	default:
		return IsRefusal(code)
	}
}

// Downloaded is a revision that has arrived whole from the source.
type Downloaded struct{ observation }

func (Downloaded) applyTo(state *store.State, now time.Time) { state.Poll.LastContact = now }

// SourceCaughtUp is a source that offers the revision which a file has brought earlier.
type SourceCaughtUp struct{ observation }

func (SourceCaughtUp) applyTo(state *store.State, _ time.Time) { state.Imported = "" }

// RevisionArriving names the blobs of a revision that is not on record yet, or none.
// Garbage collection spares them, and other bundles delete nothing until the revision has been read.
type RevisionArriving struct {
	observation
	Blobs []string
}

func (e RevisionArriving) applyTo(state *store.State, _ time.Time) {
	state.Poll.Fetching = slices.Clone(e.Blobs)
}

// RevisionAccepted is a revision that Admit has passed, and whose blobs are on the disk.
type RevisionAccepted struct {
	durable
	Settings *desired.Bundle
	Digest   string
	// History is the result of Accept.
	History []store.AcceptedRevision
	// IsImported says that a file has brought the revision, and not the source.
	IsImported bool
}

func (e RevisionAccepted) applyTo(state *store.State, _ time.Time) {
	switch {
	case !e.IsImported:
		state.Imported = ""
	case WantedRelease(e.Settings, *state).Digest != e.Digest:
		state.Imported = e.Digest
	}
	if e.IsImported && state.Poll.Refused != "" {
		state.Poll.Refused = ""
		state.Poll.Problems = nil
	}
	state.Wanted = WantedOf(e.Settings, *state, e.Digest)
	state.Accepted = e.History
	state.Poll.Fetching = nil
	state.Poll.Deferred = ""
}

// RevisionPreviewed makes a revision the wanted one in a copy of the state that is never stored.
type RevisionPreviewed struct {
	observation
	Settings *desired.Bundle
	Digest   string
}

func (e RevisionPreviewed) applyTo(state *store.State, _ time.Time) {
	state.Wanted = WantedOf(e.Settings, *state, e.Digest)
	state.Poll = store.Poll{}
}

// WantedOf returns the state's Wanted once a revision is accepted.
//
// Wanted.Channel gives a channel the right to remove the bundle. A channel earns that with a release that begins,
// or by naming the revision that runs. A bundle that is new to the box has nothing to lose but its download.
func WantedOf(settings *desired.Bundle, state store.State, digest string) store.Wanted {
	wanted := store.Wanted{
		Digest: digest, URL: settings.Ref.String(), Semver: settings.Semver, Channel: settings.Delivery.Channel,
	}
	isNew := state.Wanted.Digest == "" && state.Good.Release == NoRelease && !state.InventoryLost
	namesRunning := !settings.IsDryRun() && digest == state.Good.Release.Digest
	if wanted.Channel != "" && !isNew && !namesRunning {
		wanted.Channel = state.Wanted.Channel
	}
	return wanted
}

// SignaturesVerified is a check of the stored revisions under today's keys.
type SignaturesVerified struct {
	observation
	Problems []*problem.Problem
}

func (e SignaturesVerified) applyTo(state *store.State, now time.Time) {
	state.Poll.Distrusted = MergeProblems(state.Poll.Distrusted, e.Problems, now)
}

// SignaturesAdded is a stored revision that has been signed again.
type SignaturesAdded struct {
	bestEffort
	Digest       string
	Publications []source.Publication
}

func (e SignaturesAdded) applyTo(state *store.State, _ time.Time) {
	state.Accepted = WithSeen(state.Accepted, e.Digest, e.Publications)
}
