package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/internal/versions"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// firstPollRetry is short because a signature often lands just after its tag.
const firstPollRetry = 5 * time.Second

// fetcher sets a bundle's Wanted from its source.
type fetcher struct {
	*ledger
	sources  *source.Client
	sweeper  *sweeper
	onNews   func()
	turn     chan struct{} // held for a poll
	progress atomic.Pointer[status.Progress]
}

func newFetcher(l *ledger, sources *source.Client, sweeper *sweeper, onNews func()) *fetcher {
	return &fetcher{ledger: l, sources: sources, sweeper: sweeper, onNews: onNews, turn: make(chan struct{}, 1)}
}

func (f *fetcher) loop(ctx context.Context) {
	var next timer
	for {
		if f.poll(ctx) {
			next.after(f.settings.Interval)
		} else {
			next.backOff(firstPollRetry, f.settings.Interval)
		}
		if !sleep(ctx, time.Until(next.due)) {
			return
		}
	}
}

// poll looks at the source once, records the outcome, and reports success.
// Nothing is remembered against a digest: what is unsigned now may be signed later.
func (f *fetcher) poll(ctx context.Context) bool {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return false
	}
	defer f.sweeper.pause()()
	defer f.progress.Store(nil)
	var ref source.Ref
	err := contain(f.log, func() (err error) {
		if ref, err = f.sources.Resolve(ctx, f.settings.Ref, f.settings.Semver); err != nil {
			return err
		}
		return f.take(ctx, ref)
	})
	if ctx.Err() == nil {
		f.note(func(state *store.State) { f.record(&state.Poll, ref, err) })
	}
	return err == nil
}

var refusals = []string{
	problem.Unsigned, problem.Untrusted, problem.WrongName, problem.DigestMismatch, problem.InvalidArtifact, problem.Downgrade,
}

func (f *fetcher) record(poll *store.Poll, ref source.Ref, err error) {
	found := problemsOf(err)
	if err == nil && len(poll.Problems) > 0 {
		f.log.Info("the source is in order again")
	}
	poll.Refused = ""
	_, behind := errors.AsType[behindError](err)
	refused := err != nil && !behind && ref.Digest != "" && slices.Contains(refusals, found[0].Code)
	if refused {
		poll.Refused = ref.Digest
		found[0].Message = fmt.Sprintf("%.19s is refused: %s", ref.Digest, found[0].Message)
	}
	if err == nil || refused || behind {
		poll.LastContact = now()
	}
	update(f.log, &poll.Problems, "no new revision", found)
}

// take makes the revision at ref the wanted one.
func (f *fetcher) take(ctx context.Context, ref source.Ref) error {
	policy, err := f.settings.Policy()
	if err != nil {
		return err
	}
	state := f.current()
	wanted := store.Wanted{Digest: ref.Digest, URL: f.settings.Ref.String(), Semver: f.settings.Semver}
	known, _ := f.revision(ref.Digest) // what cannot be read is fetched
	artifact, err := source.Load(f.store.Blobs(), ref.Digest, known.Signatures, policy)
	intact := err == nil && known.Digest != "" && !damaged(state)
	if intact && state.Wanted == wanted && slices.Equal(known.Signers, artifact.Signers()) {
		return nil
	}
	running, _ := f.revision(state.Good.Release.Digest)
	if err := checkTag(f.settings, running, ref.Tag); err != nil {
		return err
	}
	if !intact {
		artifact, err = f.sources.Fetch(ctx, ref, policy, f.store.Blobs(), func(done, total int64) {
			f.progress.Store(&status.Progress{Phase: status.Pulling, Done: done, Total: total})
		})
		if err != nil {
			return err
		}
	}
	revision := describeArtifact(artifact, ref.Tag)
	if state.Wanted != wanted {
		if err := checkGoingBack(f.settings, running, revision, state.Wanted.URL != wanted.URL); err != nil {
			return err
		}
	}
	return f.accept(wanted, revision)
}

// damaged reports whether the worker could not read something from the store.
func damaged(state store.State) bool {
	return slices.ContainsFunc(slices.Concat(state.Rejected.Problems, state.Attempt.Problems, state.Check.Unrepaired),
		func(p store.Problem) bool { return p.Code == problem.StoreFailed })
}

func (f *fetcher) accept(wanted store.Wanted, revision store.Revision) error {
	err := f.commit(func(tx *store.Tx, state *store.State) error {
		state.Wanted = wanted
		return tx.PutRevision(revision)
	})
	if err != nil {
		return err
	}
	f.log.Info("fetched", "digest", revision.Digest, "version", revision.Version)
	f.sweeper.request() // for downloads that this one has overtaken
	f.onNews()
	return nil
}

func describeArtifact(artifact *source.Artifact, tag string) store.Revision {
	if versions.Parse(tag) == nil {
		tag = ""
	}
	m := artifact.Metadata()
	return store.Revision{
		Digest: artifact.Digest(), Tag: tag, Version: cmp.Or(m.Version, tag), Created: m.Created, Source: m.Source, Commit: m.Revision,
		Signers: artifact.Signers(), Signatures: artifact.Signatures(), Blobs: artifact.Blobs(),
	}
}
