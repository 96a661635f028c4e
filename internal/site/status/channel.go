package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// Channel is the status of a channel that the site follows. Until its first state has come, only the URL is set.
type Channel struct {
	URL         string    `json:"url"`
	Sequence    uint64    `json:"sequence"`
	Digest      string    `json:"digest,omitempty"`
	Signer      string    `json:"signer,omitempty"`
	PublishedAt time.Time `json:"publishedAt,omitzero"`
	LastContact time.Time `json:"lastContact,omitzero"`
	// Ring is set if the channel has rings.
	Ring *Ring `json:"ring,omitempty"`
	// Actions is left out until the site takes actions from the channel.
	Actions []Action `json:"actions,omitzero"`
}

// KeyList is the status of the list of keys. Its number is 0 while the config's own are in force.
type KeyList struct {
	URL         string    `json:"url"`
	Number      uint64    `json:"number"`
	LastContact time.Time `json:"lastContact,omitzero"`
}

// Rollout is a revision that a bundle's channel gives to some of its sites.
type Rollout struct {
	Digest  string  `json:"digest"`
	Version string  `json:"version,omitempty"`
	Percent float64 `json:"percent"`
	// Included says that this site is among them.
	Included bool   `json:"included"`
	Halted   string `json:"halted,omitempty"`
}

// addFeeds adds the channels and the key list, whose problems are the site's.
func (r Reader) addFeeds(site *Site) error {
	if list := r.Desired.KeyList; list != nil {
		poll, err := r.feedPoll(store.KeyList)
		if err != nil {
			return err
		}
		site.KeyList = &KeyList{URL: list.Ref.String(), Number: list.Number, LastContact: poll.LastContact}
		site.addFeedProblems(list.Ref.String(), poll, list.Problem)
	}
	for i := range r.Desired.Channels {
		c := &r.Desired.Channels[i]
		poll, err := r.feedPoll(c.URL())
		if err != nil {
			return err
		}
		site.addChannel(c, poll)
		site.addFeedProblems(c.URL(), store.Poll{}, policy.StaleWarning(c, r.channelClocks(c)))
	}
	return nil
}

func (r Reader) feedPoll(feed string) (store.Poll, error) {
	switch {
	case r.Live != nil:
		return r.Live.FeedPoll(feed), nil
	case r.Store == nil:
		return store.Poll{}, nil
	default:
		record, err := r.Store.Feed(feed)
		return record.Poll, err
	}
}

func (r Reader) channelClocks(c *desired.Channel) policy.ChannelClocks {
	if r.Live != nil {
		return r.Live.ChannelClocks(c)
	}
	return policy.ChannelClocks{Machine: time.Now()}
}

func (s *Site) addChannel(c *desired.Channel, poll store.Poll) {
	s.addFeedProblems(c.URL(), poll, c.Warnings...)
	s.Channels = append(s.Channels, Channel{
		URL: c.URL(), Sequence: c.InForce.Sequence, Digest: c.InForce.Digest, Signer: cmp.Or(c.InForce.Signers...),
		PublishedAt: c.InForce.PublishedAt, LastContact: poll.LastContact, Ring: s.describeRing(c),
		Actions: describeActions(c),
	})
	// A channel pins its bundles to digests, so they make no requests of their own.
	for i := range s.Bundles {
		b := &s.Bundles[i]
		if b.Channel == c.URL() && b.State != policy.Orphaned && poll.LastContact.After(b.LastContact) {
			b.LastContact = poll.LastContact
		}
	}
}

// addFeedProblems skips the warnings that are nil.
func (s *Site) addFeedProblems(url string, poll store.Poll, warnings ...*problem.Problem) {
	for _, p := range poll.Problems {
		s.Problems = append(s.Problems, Problem{
			Code: p.Code, Object: url, Message: p.Message, Hint: p.Hint, Since: p.Since,
		})
	}
	for _, p := range warnings {
		if p != nil {
			s.Problems = append(s.Problems, Problem{Code: p.Code, Object: url, Message: p.Message, Hint: p.Hint})
		}
	}
}

// addRollout tells of the rollout in the bundle's entry, if it has one.
func (b *Bundle) addRollout(site string, delivery desired.Delivery, state store.State) {
	r := delivery.Entry.Rollout
	if r == nil {
		return
	}
	b.Rollout = &Rollout{r.Digest(), r.Version, r.Percent, r.Includes(site), r.Halted}
	if delivery.InRollout || r.Halted == "" {
		return
	}
	// A halt sends the site back to the entry's url. Why the rollout failed here is then needed most.
	for _, rejection := range []store.Rejection{state.FinalRejection, state.Rejected} {
		// A stall is left out: RolloutHalted counts as a failure, and would halt the rollout again once it is resumed.
		hasFailed := policy.WasRolledBack(rejection.Reason) && rejection.Reason != store.Stalled
		if hasFailed && rejection.Release.Digest == r.Digest() && len(rejection.Problems) > 0 {
			halted := Problem(rejection.Problems[0])
			halted.Code = problem.RolloutHalted
			halted.Message = cmp.Or(r.Version, "the halted revision") + " was rolled back at this site: " +
				halted.Message
			b.AddProblem(halted)
		}
	}
}

// addRefusal marks a bundle whose entry in a channel cannot be used.
func (b *Bundle) addRefusal(refusal *desired.Refusal) {
	p := refusal.Problem
	b.State = policy.Refused
	b.Waiting = nil
	b.Channel = refusal.Channel
	b.Problems = slices.DeleteFunc(b.Problems, func(p Problem) bool { return p.Code == problem.Orphaned })
	b.Problems = slices.Insert(b.Problems, 0, Problem{Code: p.Code, Message: p.Message, Hint: p.Hint})
}
