package uninstall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/apphold"
	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/feed"
	"github.com/tender-edge/tender/agent/internal/live"
	"github.com/tender-edge/tender/agent/internal/peers"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/agent/internal/view"
	"github.com/tender-edge/tender/internal/base/backoff"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

const (
	// removalDebounce lets a burst of changes to the status count as one.
	removalDebounce     = 200 * time.Millisecond
	longestRemovalRetry = 10 * time.Minute
)

// Remover is the goroutine that uninstalls the bundles which a channel removes. Until policy.RemovalPhase
// says Deleting, such a bundle is reconciled as any other. Then it becomes an orphan, and goes as by `tender remove`.
type Remover struct {
	supervisor *supervisor.Supervisor
	status     *live.Status
	inbox      *sched.Inbox

	// The remover's goroutine owns this.
	tasks map[string]*task
}

// task is how far one removal has come.
type task struct {
	// isHandingOver says that the other bundles have been told that they may take the bundle's objects.
	isHandingOver bool
	// endedWith is set once only objects that were held back are left. Another bundle may be the reason,
	// so the removal is tried again when the other bundles no longer want these releases.
	endedWith map[string]releases
	retry     backoff.Timer
	// failure is why the last try has failed, or nil.
	failure *problem.Problem
	// appCheckedAt is when the remover last looked whether an app hold has ended.
	appCheckedAt time.Time
}

// releases are those whose objects a bundle wants.
type releases struct{ good, next store.Release }

// SyncRequest is a person's request to try removals now.
type SyncRequest struct {
	// Name is the bundle, or "" for all.
	Name        string
	RequestedAt time.Time
	NoWindow    bool
}

// StartRemover starts the goroutine, which in a daemon looks again at each change of the status.
func StartRemover(s *supervisor.Supervisor, status *live.Status) *Remover {
	env := s.Env
	r := &Remover{
		supervisor: s, status: status, tasks: map[string]*task{},
		inbox: env.Group.NewInbox(env.Life, "the removal of a bundle"),
	}
	r.inbox.Start(nil)
	if !env.IsOneShot {
		step := func(ctx context.Context) time.Time { return r.work(ctx, time.Now(), nil) }
		env.Group.Go(func() { env.StatusChanges.OnChange(env.Life, removalDebounce, step) })
	}
	return r
}

// Sync tries removals now, whatever their backoffs say.
func (r *Remover) Sync(ctx context.Context, request SyncRequest) {
	r.work(ctx, request.RequestedAt, &request)
}

// work returns when to look again, or zero if no removal is left. Deletes need polls from after since.
func (r *Remover) work(ctx context.Context, since time.Time, request *SyncRequest) (next time.Time) {
	_ = r.inbox.Do(ctx, func(ctx context.Context) error { // it fails only if ctx has ended
		r.recordExclusions()
		apphold.Checker{Env: r.supervisor.Env, Site: r.supervisor.Site}.ForgetOrphans()
		// A removal that ends may free objects which an earlier one has held back for it, so there are two rounds.
		for range 2 {
			for _, name := range r.supervisor.Current().Desired.RemovalNames() {
				r.advance(ctx, name, since, request)
			}
		}
		next = r.publish()
		return nil
	})
	return next
}

// recordExclusions stores which removals leave the site out, so that a local change cannot set one off.
func (r *Remover) recordExclusions() {
	env := r.supervisor.Env
	for _, c := range r.supervisor.Current().Desired.Channels {
		record, err := env.Store.Feed(c.URL())
		if err != nil || c.InForce.Digest != record.Digest || maps.Equal(c.Excluded, record.Excluded) {
			continue
		}
		if err := feed.Edit(env.Store, c.URL(), func(record *store.Feed) { record.Excluded = c.Excluded }); err != nil {
			env.Log.Error("cannot write to the state folder", "feed", c.URL(), "error", err)
		}
	}
}

func (r *Remover) advance(ctx context.Context, name string, since time.Time, request *SyncRequest) {
	site := r.supervisor.Current().Site
	t := cmp.Or(r.tasks[name], &task{})
	r.tasks[name] = t
	isRequested := request != nil && (request.Name == "" || request.Name == name)
	removal := removal{supervisor: r.supervisor, name: name, since: since, noWindow: isRequested && request.NoWindow}
	// A successor may have found an app hold since the last look, and then waits to be told of its end.
	wasHandingOver := t.isHandingOver && policy.MayHandOver(site.Snapshot(false), name)
	t.appCheckedAt = removal.recheckApp(ctx, t.appCheckedAt, isRequested)
	t.isHandingOver = policy.MayHandOver(site.Snapshot(false), name)
	if t.isHandingOver && !wasHandingOver {
		site.NotifyPeers(name)
	}

	havePeersChanged := t.endedWith != nil && !maps.Equal(t.endedWith, releasesOfOthers(site, name))
	if havePeersChanged || (isRequested && t.retry.SetAt.Before(since)) {
		t.endedWith = nil
		t.retry = backoff.Timer{}
	}
	if t.endedWith != nil || !t.retry.IsDue(time.Now()) {
		return
	}
	endedWith, err := removal.run(ctx)
	if ctx.Err() == nil {
		r.record(name, t, endedWith, err)
	}
}

func (r *Remover) record(name string, t *task, endedWith map[string]releases, err error) {
	switch {
	case err != nil:
		t.retry.Fail(backoff.Now(), policy.FirstRetry, longestRemovalRetry)
		if t.failure == nil {
			r.supervisor.Env.Log.Warn("cannot remove the bundle",
				"code", problem.PruneFailed, "bundle", name, "error", err)
		}
		t.failure = fault.First(err)
	case endedWith != nil:
		t.endedWith = endedWith
		t.retry = backoff.Timer{SetAt: time.Now()}
		t.failure = nil
	}
}

// publish forgets the removals that are over, shows the failures of the others, and returns when to look again.
func (r *Remover) publish() (next time.Time) {
	site := r.supervisor.Current().Desired
	maps.DeleteFunc(r.tasks, func(name string, _ *task) bool { return site.Removal(name) == nil })
	var problems []status.Problem
	for _, name := range slices.Sorted(maps.Keys(r.tasks)) {
		t := r.tasks[name]
		if t.endedWith != nil {
			continue
		}
		if t.failure != nil {
			message := "the channel's removal of " + name + " has not finished: " + t.failure.Message
			failed := status.Problem{Code: problem.PruneFailed, Message: message, Hint: t.failure.Hint}
			problems = append(problems, failed)
		}
		at := time.Now().Add(min(policy.GateRecheck, max(time.Until(t.retry.Due), policy.FirstRetry)))
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	r.status.SetProblems(live.Remover, problems...)
	return next
}

func releasesOfOthers(site *view.Site, own string) map[string]releases {
	all := map[string]releases{}
	for _, name := range site.Orphans() {
		all[name] = releases{}
	}
	for _, b := range site.Bundles {
		state := b.State()
		next, _ := peers.NextRelease(b.Settings(), state)
		all[b.Name] = releases{state.Good.Release, next}
	}
	delete(all, own)
	return all
}
