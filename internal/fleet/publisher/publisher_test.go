package publisher

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv/fakeregistry"
	"github.com/tender-edge/tender/internal/trust/cosign"
)

// protocolSteps is how many steps an undisturbed publisher takes: a read, and then the protocol's writes and lists.
const protocolSteps = 8

func (b *fixture) halt(p Publisher) error {
	_, err := p.Halt(b.Context(), "", "stop")
	return err
}

// widener is a command that would take the rollout to more sites.
type widener func(b *fixture, p Publisher) error

func pushWider(b *fixture, p Publisher) error {
	_, err := p.Push(b.Context(), b.file(50), PushOptions{})
	return err
}

func advance(b *fixture, p Publisher) error {
	_, digest, _ := strings.Cut(b.next, "@")
	healthy := &overview.Site{Condition: overview.OK, Site: status.Site{
		Site:     "shop",
		Channels: []status.Channel{{URL: p.Ref.String(), Sequence: 1}},
		Bundles: []status.Bundle{{
			Name: "pos", Channel: p.Ref.String(), State: policy.Synced, Health: apply.Healthy,
			Running: &status.Revision{Digest: digest},
		}},
	}}
	p.Reports = func(context.Context, string, *overview.Keyring) ([]*overview.Site, error) {
		return []*overview.Site{healthy}, nil
	}
	rules := overview.Rules{Steps: []float64{50}, Healthy: 100, MinSites: 1}
	_, err := p.Advance(b.Context(), AdvanceOptions{Rules: rules, HasSiteKeys: true})
	return err
}

func resume(b *fixture, p Publisher) error {
	_, err := p.Resume(b.Context(), "")
	return err
}

func rolloutOf(state State) *channel.Rollout { return state.Document.Entry("pos").Rollout }

// requireNoSpread checks what a site that polls now would get: a halted rollout, or a state that it refuses.
func (b *fixture) requireNoSpread(p Publisher, schedule string) {
	b.Helper()
	served, err := p.Served(b.Context())
	if !problem.Is(err, problem.Untrusted) {
		require.NoError(b, err, schedule)
		require.NotEmpty(b, rolloutOf(served).Halted, schedule)
	}
}

func (b *fixture) requireHalted(p Publisher, schedule string) State {
	b.Helper()
	served, err := p.Served(b.Context())
	require.NoError(b, err, schedule)
	require.NotEmpty(b, rolloutOf(served).Halted, schedule)
	return served
}

func TestAWidenerAloneTakesTheRolloutFurther(t *testing.T) {
	b := newFixture(t)
	for _, widen := range []widener{pushWider, advance} {
		p := b.newChannel()
		b.push(p, b.file(1))
		alone := b.start("rival", p, func(p Publisher) error { return widen(b, p) })
		require.True(t, alone.run(protocolSteps))
		require.False(t, alone.run(1), "the schedules below would leave steps out")
		require.NoError(t, alone.err)
		served, err := p.Served(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, 50, rolloutOf(served).Percent)
	}
}

// The rival stalls before each of its steps in turn, for as long as a whole halt takes, and then goes on.
func TestNoStalledPublisherUndoesAHalt(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	for name, widen := range map[string]widener{"push": pushWider, "advance": advance, "resume": resume} {
		// With no step taken, a resume begins after the halt.
		for stall := 1; stall < protocolSteps; stall++ {
			schedule := fmt.Sprintf("%s stalls after %d steps", name, stall)
			p := b.newChannel()
			b.push(p, b.file(1))
			if name == "resume" {
				require.NoError(t, b.halt(p))
			}
			rival := b.start("rival", p, func(p Publisher) error { return widen(b, p) })
			require.True(t, rival.run(stall), schedule)
			require.NoError(t, b.halt(p), schedule)
			b.requireHalted(p, schedule)
			for rival.run(1) {
				b.requireNoSpread(p, schedule)
			}
			if rival.err != nil {
				require.ErrorIs(t, rival.err, ErrMoved, schedule)
			}
			b.requireHalted(p, schedule)
		}
	}
}

// Each takes some steps, then the push ends, and then the halt.
func TestAHaltAndAPushInEveryOrder(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	for pushSteps := range protocolSteps {
		for haltSteps := 1; haltSteps < protocolSteps; haltSteps++ {
			schedule := fmt.Sprintf("the push takes %d steps, and the halt %d", pushSteps, haltSteps)
			p := b.newChannel()
			b.push(p, b.file(1))
			push := b.start("push", p, func(p Publisher) error { return pushWider(b, p) })
			halt := b.start("halt", p, b.halt)
			push.run(pushSteps)
			halt.run(haltSteps)
			pushErr := push.finish()
			require.NoError(t, halt.finish(), schedule)
			served := b.requireHalted(p, schedule)
			if !errors.Is(pushErr, ErrMoved) {
				require.NoError(t, pushErr, schedule)
				require.EqualValues(t, 50, rolloutOf(served).Percent, "a push that succeeds is kept too: %s", schedule)
			}
		}
	}
}

// The push stalls while the halt runs, takes one more step, and dies.
func TestAPublisherThatDiesBlocksNobody(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	for stall := range protocolSteps {
		schedule := fmt.Sprintf("the push dies after %d steps and one more", stall)
		p := b.newChannel()
		b.push(p, b.file(1))
		push := b.start("push", p, func(p Publisher) error { return pushWider(b, p) })
		push.run(stall)
		require.NoError(t, b.halt(p), schedule)
		push.run(1)
		push.kill()
		b.requireNoSpread(p, schedule)
		require.NoError(t, advance(b, p), schedule)
		b.requireHalted(p, schedule)
	}
}

func TestOfTwoPushesOnOneStateOneFails(t *testing.T) {
	b := newFixture(t)
	p := b.newChannel()
	publish := func(last State, who string) error {
		_, err := p.writer().publish(t.Context(), last, &channel.Document{Variables: variables.Set{"by": who}})
		return err
	}
	require.NoError(t, publish(State{}, "first"))
	require.ErrorIs(t, publish(State{}, "late"), ErrMoved)
	state, err := p.reader().current(t.Context())
	require.NoError(t, err)
	require.Equal(t, "first", state.Document.Variables["by"])
}

func TestATagThatWasMovedBackDoesNotUndoAHalt(t *testing.T) {
	b := newFixture(t)
	p := b.newChannel()
	running := b.push(p, b.file(1))
	require.NoError(t, b.halt(p))
	b.retag(p, running.Digest)
	require.EqualValues(t, 3, b.push(p, b.file(50)).Sequence())
	b.requireHalted(p, "")
}

func TestAStateWithNoMarksIsBuiltOn(t *testing.T) {
	b := newFixture(t)
	p := b.newChannel()
	b.push(p, b.file(1))
	halted := b.file(1)
	halted.HaltAll()
	digest, err := p.writer().upload(t.Context(), halted, 2)
	require.NoError(t, err)
	b.retag(p, digest)
	require.EqualValues(t, 3, b.push(p, b.file(50)).Sequence())
	b.requireHalted(p, "")
}

func TestAStolenKeysStatesAreReplaced(t *testing.T) {
	b := newFixture(t)
	thief := b.newChannel()
	_, err := thief.Push(t.Context(), b.file(100), PushOptions{Sequence: channel.MaxSequence})
	require.NoError(t, err)

	p := thief
	p.Keys = []crypto.Signer{newKey(1)}
	require.True(t, problem.Is(pushWider(b, p), problem.Untrusted))
	_, err = p.Push(t.Context(), b.file(1), PushOptions{Sequence: 5})
	require.NoError(t, err)
	require.EqualValues(t, 6, b.push(p, b.file(1)).Sequence())
	b.requireHalted(p, "")
}

func TestARestoredRegistryIsNotBuiltOn(t *testing.T) {
	b := newFixture(t)
	p := b.newChannel()
	b.push(p, b.file(1))
	signer := cosign.Fingerprints(p.Keys[0].Public())[0]
	later := status.Channel{URL: p.Ref.String(), Sequence: 9, Digest: "lost", Signer: signer}
	p.Reports = func(context.Context, string, *overview.Keyring) ([]*overview.Site, error) {
		return []*overview.Site{{Site: status.Site{Site: "shop", Channels: []status.Channel{later}}}}, nil
	}
	require.ErrorIs(t, pushWider(b, p), ErrBehind)
	require.ErrorIs(t, b.halt(p), ErrBehind)
	b.requireHalted(p, "no report can prevent a halt")
	require.ErrorIs(t, resume(b, p), ErrBehind)

	p.Reports = func(context.Context, string, *overview.Keyring) ([]*overview.Site, error) {
		return nil, problem.New(problem.SourceDenied, "no")
	}
	require.True(t, problem.Is(pushWider(b, p), problem.SourceDenied), "unknown is not no")
	require.NoError(t, b.halt(p))
	p.IfSequence = new(uint64(3))
	require.NoError(t, pushWider(b, p))
}

func TestAStolenKeysRecordOfSitesIsNotTakenOver(t *testing.T) {
	b := newFixture(t)
	thief := b.newChannel()
	b.push(thief, b.file(1))
	_, err := thief.Accept(t.Context(), "shop", "the thief's", "")
	require.NoError(t, err)

	p := thief
	p.Keys = []crypto.Signer{newKey(1)}
	_, err = p.Keyring(t.Context())
	require.True(t, problem.Is(err, problem.Untrusted))
	_, err = p.Push(t.Context(), b.file(1), PushOptions{Sequence: 2})
	require.NoError(t, err)
	keyring, err := p.Keyring(t.Context())
	require.NoError(t, err)
	require.Empty(t, keyring.Names())
}

// The state of a publisher that has died after its commit must be withdrawn, in a form that the registry takes.
func TestAnUnfinishedStateIsWithdrawnAtEachRegistry(t *testing.T) {
	t.Parallel()
	for _, profile := range fakeregistry.Profiles {
		fake := fakeregistry.Start(profile)
		defer fake.Stop()
		fake.AllowMoves("shops")
		p := newFixture(t).newChannel()
		p.Ref.Host = fake.Host
		p.Ref.Repository = "shops"
		p = as("tender", p)
		digest, err := p.writer().upload(t.Context(), &channel.Document{}, 1)
		require.NoError(t, err, profile.Name)
		dead := transaction{reader: p.reader(), repository: p.Host.Writable("shops"), own: attempt{1, digest}}
		require.NoError(t, dead.commit(t.Context()), profile.Name)

		_, err = p.Push(t.Context(), &channel.Document{}, PushOptions{})
		require.NoError(t, err, profile.Name)
		require.NoError(t, dead.moveTag(t.Context()), profile.Name)
		_, err = p.Served(t.Context())
		require.True(t, problem.Is(err, problem.Untrusted), "%s: %v", profile.Name, err)
	}
}
