package publisher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

// AdvanceOptions are the options of `channel advance`.
type AdvanceOptions struct {
	Rules overview.Rules
	// Bundle, if set, selects the batch with that bundle's rollout.
	Bundle string
	// Reports overrides the address of the reports that the channel gives.
	Reports string
	// HasSiteKeys says that Publisher.Reports has the sites' keys itself, so the channel's record is not used.
	HasSiteKeys bool
	DryRun      bool
}

// Advanced is the decision on each rollout.
type Advanced struct {
	Sequence uint64              `json:"sequence"`
	Rollouts []overview.Decision `json:"rollouts"`
	// States is nil unless the channel has rings. It then has the decision on each state in flight.
	States []overview.RingDecision `json:"states,omitzero"`
	Turns  []Turn                  `json:"turns,omitempty"`
	// Renewed says that half of the channel's maxAge has passed, so that the channel is signed again.
	Renewed bool `json:"renewed,omitempty"`
}

// Has reports whether a rollout or a state has one of the outcomes.
func (a Advanced) Has(outcomes ...overview.Outcome) bool {
	return slices.ContainsFunc(a.Rollouts, func(d overview.Decision) bool {
		return slices.Contains(outcomes, d.Outcome)
	}) || slices.ContainsFunc(a.States, func(d overview.RingDecision) bool {
		return slices.Contains(outcomes, d.Outcome)
	})
}

// InProgress reports whether another call of Advance is needed.
func (a Advanced) InProgress() bool {
	return a.Has(overview.Advanced, overview.Waiting) || len(a.Turns) > 0
}

var errNoReports = problem.Usage("the channel does not say where the sites send their reports",
	"pass --reports URL, or set reports in the channel file and push it")

// Advance moves each batch of rollouts, or each state of a channel with rings, by one step at most. It records
// the sites' keys even if there is no rollout, so that the keys are known when a rollout begins.
func (p Publisher) Advance(ctx context.Context, o AdvanceOptions) (Advanced, error) {
	state, err := p.existing(ctx)
	if err != nil {
		return Advanced{}, err
	}
	batches, err := batchesOf(state.Document, o.Bundle)
	if err != nil {
		return Advanced{}, err
	}
	step := &rolloutStep{publisher: p, options: o, state: state, batches: batches}
	return step.run(ctx)
}

// rolloutStep is one run of `channel advance`.
type rolloutStep struct {
	publisher Publisher
	options   AdvanceOptions
	state     State
	batches   [][]channel.Entry

	// readReports sets the rest. keyring is nil if the channel's record of site keys is not used.
	sites     []*overview.Site
	keyRecord State
	keyring   *overview.Keyring
}

func (s *rolloutStep) run(ctx context.Context) (Advanced, error) {
	if err := s.readReports(ctx); err != nil {
		return Advanced{}, err
	}
	if err := s.publisher.stalenessCheck().compare(ctx, s.state, s.sites); err != nil {
		return Advanced{}, err
	}
	before := s.state.Sequence()
	result, err := s.decideAndPublish(ctx)
	// A reported failure is recorded even if the halt could not be published.
	saveErr := s.saveSiteKeys(ctx)
	err = cmp.Or(err, saveErr)
	if err == nil && result.Sequence != before {
		s.publisher.siteKeys().resign(ctx, false)
	}
	return result, err
}

func (s *rolloutStep) readReports(ctx context.Context) (err error) {
	from := cmp.Or(s.options.Reports, s.state.Document.Publisher.Reports)
	rings := s.state.Document.Rings
	isStaging := len(s.batches) > 0 || (rings != nil && len(rings.InFlight()) > 0)
	if from == "" && isStaging {
		return errNoReports
	}
	if from == "" {
		return nil
	}
	if !s.options.HasSiteKeys {
		if s.keyRecord, err = s.publisher.siteKeys().read(ctx); err != nil {
			return err
		}
		s.keyring = overview.NewKeyring(siteKeysIn(s.keyRecord), true)
	}
	if s.sites, err = s.publisher.Reports(ctx, from, s.keyring); err != nil {
		return err
	}
	hasReported := func(site *overview.Site) bool { return site.Condition != overview.NeverSeen }
	if isStaging && !slices.ContainsFunc(s.sites, hasReported) {
		return problem.WithHint(fmt.Errorf("found no reports in %s", from),
			"check that the sites send their reports there (report.url in their config)")
	}
	return nil
}

// decideAndPublish publishes if a rollout has changed. It also does if the tag does not point to the newest state,
// and if the channel would otherwise go stale.
func (s *rolloutStep) decideAndPublish(ctx context.Context) (Advanced, error) {
	result := Advanced{Sequence: s.state.Sequence(), Rollouts: []overview.Decision{}}
	result.Renewed = s.state.Document.NeedsRenewal(time.Now())
	changed := result.Renewed || !s.state.isServed()
	for _, batch := range s.batches {
		for i, decision := range s.options.Rules.DecideBatch(s.publisher.Ref.String(), batch, s.sites, time.Now()) {
			result.Rollouts = append(result.Rollouts, decision)
			if applyDecision(decision, batch[i].Rollout) {
				changed = true
			}
		}
	}
	if rings := s.state.Document.Rings; rings != nil {
		if s.keyring != nil {
			s.keyring.RememberRingFailures(rings, s.sites)
		}
		changed = advanceRings(rings, s.options.Rules, s.sites, &result) || changed
	}
	if !changed {
		return result, nil
	}
	if s.options.DryRun {
		s.publisher.Note("Dry run: nothing was published.")
		return result, nil
	}
	published, err := s.publisher.writer().publish(ctx, s.state, s.state.Document)
	result.Sequence = published.Sequence()
	return result, err
}

func (s *rolloutStep) saveSiteKeys(ctx context.Context) error {
	if s.keyring == nil || s.options.DryRun {
		return nil
	}
	s.keyring.RememberFailures(s.publisher.Ref.String(), slices.Concat(s.batches...), s.sites)
	return s.publisher.siteKeys().save(ctx, s.keyRecord, s.keyring.Record())
}

func applyDecision(d overview.Decision, r *channel.Rollout) (changed bool) {
	switch {
	case d.Outcome == overview.Advanced:
		r.Raise(d.Percent)
	case d.Outcome == overview.Halted && r.Halted == "":
		r.Halted = d.Reason
	default:
		return false
	}
	return true
}
