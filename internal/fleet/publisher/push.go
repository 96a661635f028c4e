package publisher

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

// PushOptions are the options of `channel push`.
type PushOptions struct {
	DryRun bool
	// Split puts each rollout that begins or changes in a batch of its own.
	Split bool
	// AllRings gives the push to every ring at once.
	AllRings bool
	// Sequence, if not 0, replaces even a channel that cannot be verified.
	Sequence uint64
	// Check, if set, sees the completed change before anything is published. Its error stops the push.
	Check func(context.Context, channel.Change) error
}

// Pushed is the outcome of a push. The state of a dry run has no digest.
type Pushed struct {
	State
	// Values is empty for the first state.
	Values   []channel.ValueChange
	Settings []channel.SettingChange
}

// Push publishes the document of a channel file as the channel's next state.
func (p Publisher) Push(ctx context.Context, next *channel.Document, o PushOptions) (Pushed, error) {
	w := p.writer()
	if !o.DryRun {
		// Quay denies a read of a repository that does not exist, but creates it for a login that asks to push.
		w.reader.repository = p.Host.Writable(p.Ref.Repository)
	}
	return push{publisher: p, options: o, writer: w}.run(ctx, next)
}

// push is one run of `channel push`.
type push struct {
	publisher Publisher
	options   PushOptions
	writer    writer
}

// replaces reports whether the push may replace a state that it cannot verify.
func (p push) replaces() bool { return p.options.Sequence != 0 }

func (p push) run(ctx context.Context, next *channel.Document) (Pushed, error) {
	last, sites, err := p.predecessor(ctx)
	if p.options.DryRun && last.observed.history == nil && problem.Is(err, problem.SourceDenied) {
		return Pushed{}, fmt.Errorf("%w; some registries also deny access to a repository that does not exist yet", err)
	}
	if err != nil {
		return Pushed{}, err
	}
	if err := p.complete(ctx, next, last); err != nil {
		return Pushed{}, err
	}
	for _, note := range encryptionNotes(p.publisher.Ref.String(), next, sites) {
		p.publisher.Note(note)
	}
	pushed := Pushed{State: State{Document: next}}
	pushed.Settings = channel.Change{Last: last.Document, Next: next}.SettingChanges()
	if last.Document != nil {
		for _, note := range downgradeNotes(p.publisher.Ref.String(), last.Document, next, sites) {
			p.publisher.Note(note)
		}
		pushed.Values = channel.Change{Last: last.Document, Next: next}.ValueChanges()
	}
	if p.options.Check != nil {
		if err := p.options.Check(ctx, channel.Change{Last: last.Document, Next: next}); err != nil {
			return Pushed{}, err
		}
	}
	if p.options.DryRun {
		next.Sequence = cmp.Or(p.options.Sequence, last.nextSequence())
		return pushed, nil
	}
	pushed.State, err = p.publish(ctx, last, next)
	return pushed, err
}

// predecessor returns the state that the push follows. Its document may be nil if the push replaces it.
// It also returns the sites, if it has read their reports.
func (p push) predecessor(ctx context.Context) (State, []*overview.Site, error) {
	last, err := p.writer.reader.current(ctx)
	if err != nil && (!p.replaces() || !isReplaceable(last, err)) {
		return last, nil, err
	}
	if p.replaces() && p.options.Sequence <= last.Sequence() {
		message := fmt.Sprintf("sites would refuse --sequence %d, because the channel is already at sequence %d",
			p.options.Sequence, last.Sequence())
		return last, nil, problem.Usage(message, "pass a higher number, or leave out --sequence")
	}
	err = last.checkSequence(p.publisher.IfSequence)
	if err != nil || p.replaces() {
		return last, nil, err
	}
	staleness := p.publisher.stalenessCheck()
	staleness.reader = p.writer.reader
	sites, err := staleness.run(ctx, last)
	return last, sites, err
}

// complete adds to next what a channel file does not say: digests, the progress of rollouts, batches, and states.
func (p push) complete(ctx context.Context, next *channel.Document, last State) error {
	pins, err := p.publisher.pinner().pin(ctx, next, last.Document)
	if err != nil {
		return err
	}
	change := channel.Change{Last: last.Document, Next: next}
	successionNotes, err := change.Inherit()
	if err != nil {
		return err
	}
	batchNotes, err := change.FormBatches(p.options.Split)
	if err != nil {
		return err
	}
	ringNotes, err := change.Stage(channel.Staging{
		ID:       cmp.Or(p.options.Sequence, last.nextSequence()),
		AllRings: p.options.AllRings, IsReplacement: p.replaces(), ForwardOnly: pins.forwardOnly,
	})
	if err != nil {
		return err
	}
	// A replacement may follow a stolen key, or a registry that has lost a cancellation.
	if last.Document != nil && !p.replaces() {
		next.Operations.Actions = last.Document.Operations.Actions
	}
	notes := slices.Concat(pins.notes, successionNotes, batchNotes, ringNotes)
	if last.Digest != "" && p.replaces() {
		notes = append(notes, next.HaltAll()...)
	}
	for _, note := range slices.Compact(notes) {
		p.publisher.Note(note)
	}
	return nil
}

func (p push) publish(ctx context.Context, last State, next *channel.Document) (state State, err error) {
	if err := p.publisher.pinner().keep(ctx, next, p.publisher.Note); err != nil {
		return State{}, err
	}
	if p.replaces() {
		state, err = p.writer.publishAs(ctx, last, next, p.options.Sequence)
	} else {
		state, err = p.writer.publish(ctx, last, next)
	}
	if err == nil {
		newSiteKeyStore(p.writer, p.publisher.Note).resign(ctx, p.replaces())
	}
	return state, err
}
