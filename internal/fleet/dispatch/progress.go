package dispatch

import (
	"crypto"
	"errors"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

const (
	// Every site downloads the channel's actions with each new version of the channel, so their number is limited.
	maxPending = 200
	pastKept   = 50
)

// State sums up an action for all of its sites. Its values are a promise to users.
type State string

// The states.
const (
	// Pending is an action that a site may still run. With a selector, that lasts while any site lacks the action.
	Pending   State = "Pending"
	Done      State = "Done"
	Expired   State = "Expired"
	Cancelled State = "Cancelled"
	// Unreported is an action for a site that has no report, such as a retired one. It may be pending or done.
	Unreported State = "Unreported"
)

// Progress is how far an action has come. Its JSON names are a promise to users.
type Progress struct {
	ID string `json:"id"`
	channel.Action
	// Verified says that the reader's keys confirm each of the action's Signers.
	Verified bool  `json:"verified"`
	State    State `json:"state"`
	// Results has the sites that have reported the action.
	Results []Result `json:"results"`
	// Awaited has the sites that have yet to report whether the action is for them, without the silent ones.
	Awaited []string `json:"awaited,omitempty"`
	// Ignored has the sites that the action may be for, and whose tender has received it and knows no actions.
	Ignored []string `json:"ignored,omitempty"`
}

// Result is what one site has reported of an action.
type Result struct {
	Site    string               `json:"site"`
	Outcome policy.ActionOutcome `json:"outcome"`
	Message string               `json:"message,omitempty"`
	At      time.Time            `json:"at,omitzero"`
}

// IsSettled reports whether there is no use in waiting longer for the sites that are online.
func (p Progress) IsSettled() bool {
	isUnderWay := func(r Result) bool { return !r.Outcome.IsFinal() }
	return !slices.ContainsFunc(p.Results, isUnderWay) && (!p.isOpen() || (p.Selector != "" && len(p.Awaited) == 0))
}

// HasSucceeded reports whether a site has run the action, and none has reported anything else.
func (p Progress) HasSucceeded() bool {
	isBad := func(r Result) bool { return r.Outcome != policy.ActionSucceeded && r.Outcome != policy.ActionDeferred }
	return len(p.Results) > 0 && len(p.Ignored) == 0 && !slices.ContainsFunc(p.Results, isBad)
}

// Progress returns the progress of each of the channel's actions, the oldest first.
func (f Fleet) Progress(keys []crypto.PublicKey, now time.Time) []Progress {
	all := []Progress{}
	for i, open := range f.Document.Operations.OpenActions() {
		p := Progress{ID: open.ID, Action: open.Action, Results: []Result{}, State: Pending}
		signers := open.SignersAmong(keys)
		isUnconfirmed := func(claimed string) bool { return !slices.Contains(signers, claimed) }
		p.Verified = len(p.Signers) > 0 && !slices.ContainsFunc(p.Signers, isUnconfirmed)
		isComplete := f.addResults(&p, f.Document.Operations.Actions[i].Sequence)
		switch {
		case open.IsCancelled:
			p.State = Cancelled
		case isComplete:
			p.State = Done
		case now.After(p.ExpiresAt):
			p.State = Expired
		case p.Site != "" && !f.hasReport(p.Site):
			p.State = Unreported
		}
		all = append(all, p)
	}
	return all
}

func (f Fleet) hasReport(name string) bool {
	site := f.Site(name)
	return site != nil && !site.ReportedAt.IsZero()
}

// isOpen reports whether a site may still run the action.
func (p Progress) isOpen() bool { return p.State == Pending || p.State == Unreported }

// addResults reports whether the action has ended at every site that it may be for.
// sequence is the first version of the channel that can have had the action.
func (f Fleet) addResults(p *Progress, sequence uint64) (isComplete bool) {
	isComplete = true
	isFor := mayBeFor(p.Action)
	hasCandidate := false
	for _, site := range f.Sites {
		if !isFor(site.Name()) {
			continue
		}
		c := site.Channel(f.Document.Address)
		if c == nil {
			// A site whose report cannot be trusted may follow the channel.
			isComplete = isComplete && !site.ReportedAt.IsZero()
			continue
		}
		hasCandidate = true
		i := slices.IndexFunc(c.Actions, func(a status.Action) bool { return a.ID == p.ID })
		switch {
		case i >= 0:
			ack := c.Actions[i]
			p.Results = append(p.Results, Result{site.Name(), ack.Outcome, ack.Message, ack.At})
			isComplete = isComplete && ack.Outcome.IsFinal()
		case c.Sequence < sequence:
			isComplete = false
			if !site.Silent {
				p.Awaited = append(p.Awaited, site.Name())
			}
		case c.Actions == nil:
			p.Ignored = append(p.Ignored, site.Name())
		}
	}
	// Without a candidate, the action is for a site that does not report.
	return isComplete && (len(p.Results)+len(p.Ignored) > 0 || (p.Selector != "" && hasCandidate))
}

// Add returns the channel's actions with one more, and without the oldest of those that are over.
func (f Fleet) Add(action channel.SignedAction, now time.Time) ([]channel.SignedAction, error) {
	kept := []channel.SignedAction{action}
	var pending, past int
	for i, p := range slices.Backward(f.Progress(nil, now)) {
		if p.isOpen() {
			pending++
		} else {
			past++
		}
		if p.isOpen() || past <= pastKept {
			kept = append(kept, f.Document.Operations.Actions[i])
		}
	}
	if pending >= maxPending {
		return nil, problem.WithHint(errors.New("the channel already has 200 pending actions"),
			"cancel some with `tender site cancel`; to reach many sites with one action, use --selector")
	}
	slices.Reverse(kept)
	return kept, nil
}
