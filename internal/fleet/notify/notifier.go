package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

const (
	// The outbox keeps maxOutbox messages, each for maxAge.
	maxOutbox = 100
	maxAge    = 7 * 24 * time.Hour
	// pace is Slack's limit for a webhook.
	pace = time.Second
)

// Options configure a Notifier.
type Options struct {
	Rules
	Webhook *Webhook
	// Fleet is the address of the reports.
	Fleet string
	// StateFile, if set, keeps the state between runs.
	StateFile string
	// Note receives messages for the user.
	Note func(text string)
}

// Notifier carries out what Rules decide.
type Notifier struct {
	options Options
	file    *stateFile
	state   State
}

// Open returns a notifier, which the caller must close.
func Open(o Options) (n *Notifier, err error) {
	n = &Notifier{options: o}
	if o.StateFile != "" {
		if n.file, n.state, err = openStateFile(o.StateFile, o.Fleet); err != nil {
			return nil, err
		}
	}
	if n.state.Seen == nil {
		n.state.Seen = map[string]overview.SeenReport{}
	}
	return n, nil
}

// Close unlocks the state file.
func (n *Notifier) Close() { n.file.close() }

// Seen returns the map for overview.Reader, which is saved with the state.
func (n *Notifier) Seen() map[string]overview.SeenReport { return n.state.Seen }

// Unsent returns the number of messages that the webhook has not accepted yet.
func (n *Notifier) Unsent() int { return len(n.state.Outbox) }

// Update takes a reading, or nil if the read has failed, and sends what is due or was not accepted before.
// A message is saved before it is sent, so a crash cannot lose it.
func (n *Notifier) Update(ctx context.Context, reading *Reading) error {
	var messages []Message
	if reading == nil {
		n.state, messages = decideBlind(n.state, time.Now())
	} else {
		n.state, messages = n.options.Decide(n.state, *reading)
	}
	n.state.Outbox = append(n.state.Outbox, messages...)
	for len(n.state.Outbox) > maxOutbox || (len(n.state.Outbox) > 0 && time.Since(n.state.Outbox[0].At) > maxAge) {
		n.options.Note("Gave up on a notification: " + n.state.Outbox[0].Title)
		n.state.Outbox = slices.Delete(n.state.Outbox, 0, 1)
	}
	// With a full disk, a watcher still knows what it has sent. So it goes on, and only a restart repeats messages.
	_ = n.file.save(n.state) // The last save below reports the error.
	if err := n.deliver(ctx); err != nil {
		return problem.WithHint(fmt.Errorf("cannot send %s: %w", term.Plural(n.Unsent(), "notification"), err),
			"check the URL in --notify, and --notify-format; tender tries again after its next read")
	}
	return n.file.save(n.state)
}

// deliver keeps the order, except that a message which the webhook refuses does not block the others.
// Otherwise a site could silence the watcher, with a text that a firewall in front of the webhook dislikes.
func (n *Notifier) deliver(ctx context.Context) (failure error) {
	for i, m := range slices.Clone(n.state.Outbox) {
		if i > 0 {
			select {
			case <-time.After(pace):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		// A post that is cut off may have arrived, so an interrupt waits for the answer.
		if err := n.options.Webhook.post(context.WithoutCancel(ctx), m, n.options.Fleet); err != nil {
			failure = err
			if answer, _ := errors.AsType[refusal](err); answer.mayBeAboutMessage() {
				continue
			}
			break
		}
		n.options.Note("Sent: " + m.Title)
		n.state.Outbox = slices.DeleteFunc(n.state.Outbox, func(other Message) bool { return other.ID == m.ID })
		_ = n.file.save(n.state) // Update saves again, and reports the error.
	}
	return failure
}
