package status

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/rendercache"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/store"
)

// Reader answers questions about a box, inside the daemon or with none running.
type Reader struct {
	Desired *desired.Site
	// Store is nil on a box where nothing has run.
	Store *store.Store
	// SealKeys decrypt evidence. They must be set if Store is.
	SealKeys *rendercache.Dir
	// Live is nil outside the daemon.
	Live Live
}

// Live is what the daemon has in memory, where times and messages are fresher than on the disk.
type Live interface {
	// Bundle returns a configured bundle's state, and what the daemon is doing with the bundle.
	Bundle(name string) (store.State, Activity)
	// FeedPoll returns the last poll of a channel, or of the key list.
	FeedPoll(feed string) store.Poll
	// ChannelClocks returns what the daemon measures a channel's age by.
	ChannelClocks(*desired.Channel) policy.ChannelClocks
}

// Activity is what the daemon is doing with a bundle.
type Activity struct {
	Progress *Progress
	// IsChangingRelease is set until a deploy or a rollback has also pruned, and has judged health.
	IsChangingRelease bool
}

// UnknownBundle returns the error for a name that is not among names.
func UnknownBundle(name string, names []string) error {
	message := fmt.Sprintf("there is no bundle %q", name)
	if len(names) == 0 {
		return problem.Usage(message+": this site has no bundles",
			"add the bundle to the config or to a channel; `tender status` shows if a channel is not downloaded yet")
	}
	return problem.Usage(message, "use one of this site's bundles: "+strings.Join(names, ", "))
}

// Site returns the configured bundles in their order, then the orphaned ones.
func (r Reader) Site() (Site, error) {
	site := Site{
		Site: r.Desired.Name(), Daemon: Stopped, Problems: []Problem{}, Channels: []Channel{}, Bundles: []Bundle{},
	}
	if r.Live != nil {
		site.Daemon = Running
	}
	now := clock.Read()
	if err := r.addBundles(&site, now); err != nil {
		return site, err
	}
	err := errors.Join(r.addBox(&site, now.Now), r.addFeeds(&site), r.addImports(&site))
	return site, err
}

func (r Reader) addBundles(site *Site, now clock.Reading) error {
	names, err := r.names()
	if err != nil {
		return err
	}
	states := map[string]store.State{}
	activities := map[string]Activity{}
	for _, name := range names {
		if states[name], activities[name], err = r.state(name); err != nil {
			return err
		}
	}
	snapshot := policy.Snapshot{Site: r.Desired, Clock: now, State: func(n string) store.State { return states[n] }}
	for _, name := range names {
		b, isShown := describe(snapshot, name, activities[name])
		if !isShown {
			continue
		}
		err := r.view(name, func(tx *store.Tx) error {
			return errors.Join(addStored(tx, b.Running), addStored(tx, b.Wanted))
		})
		if err != nil {
			return err
		}
		site.Bundles = append(site.Bundles, b)
	}
	return nil
}

// describe does not show an orphan that has nothing in the cluster.
func describe(s policy.Snapshot, name string, activity Activity) (b Bundle, isShown bool) {
	refusal := s.Site.Refusal(name)
	switch settings := s.Site.Bundle(name); {
	case settings != nil:
		b = describeConfigured(s, settings)
	case refusal != nil, s.State(name).Check.Objects > 0, len(s.State(name).Images.DaemonSets) > 0:
		b = describeOrphan(s, name)
	default:
		return b, false
	}
	if refusal != nil {
		b.addRefusal(refusal)
	}
	b.Progress = activity.Progress
	if activity.IsChangingRelease && (b.State == policy.Synced || b.State == policy.RolledBack) {
		b.State = policy.Syncing
	}
	return b, true
}

// addBox adds what is about the disk, the clock and the link.
func (r Reader) addBox(site *Site, now time.Time) error {
	if clock.Unset(now) {
		message := clock.Says(now) + ", so TLS connections fail and update windows stay closed"
		site.Problems = append(site.Problems, Problem{Code: problem.ClockUnset, Message: message, Hint: clock.Hint})
	}
	if r.Store == nil {
		return nil
	}
	site.Problems = append(site.Problems, Problems(r.Store.Problems())...)
	// A disk can have room for the store, and none for a download.
	isFull := func(p Problem) bool { return p.Reason == problem.ReasonDiskFull }
	for _, b := range site.Bundles {
		if i := slices.IndexFunc(b.Problems, isFull); i >= 0 && !slices.ContainsFunc(site.Problems, isFull) {
			site.Problems = append(site.Problems, b.Problems[i])
		}
	}
	traffic, err := r.Store.Traffic()
	site.Traffic = Traffic(traffic)
	return err
}

// names returns the configured bundles, then the other stored ones, then the refused entries of channels.
func (r Reader) names() ([]string, error) {
	names := r.Desired.BundleNames()
	if r.Store == nil {
		return names, nil
	}
	others, err := r.Store.Bundles()
	for _, refusal := range r.Desired.Refusals {
		others = append(others, refusal.Name)
	}
	for _, name := range others {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, err
}

func (r Reader) view(name string, fn func(*store.Tx) error) error {
	if r.Store == nil {
		return nil
	}
	return r.Store.View(name, fn)
}

func (r Reader) state(name string) (store.State, Activity, error) {
	switch {
	case r.Live != nil && r.Desired.Bundle(name) != nil:
		state, activity := r.Live.Bundle(name)
		return state, activity, nil
	case r.Store == nil:
		return store.State{}, Activity{}, nil
	default:
		state, err := r.Store.State(name)
		return state, Activity{}, err
	}
}

// addStored adds what the store knows of a revision, which may be nil. It knows nothing of a refused revision.
func addStored(tx *store.Tx, revision *Revision) error {
	if revision == nil {
		return nil
	}
	stored, err := tx.Revision(revision.Digest)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	revision.Version = stored.Version
	revision.CreatedAt = stored.Created
	revision.Source = stored.Source
	revision.Revision = stored.Commit
	revision.Signer = cmp.Or(stored.Signers...)
	return err
}
