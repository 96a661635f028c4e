package status

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/config"
	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/store"
)

// Reader answers questions about a box, inside the daemon or with none running.
type Reader struct {
	Config *config.Config
	// Store is nil on a box where nothing has run.
	Store *store.Store
	// Live, in the daemon, returns a configured bundle's state from memory,
	// where times and messages are fresher than on disk.
	Live func(name string) (store.State, *Progress)
}

// UsageError is a question about something that does not exist.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// UnknownBundle returns the error for a name that is not among names.
func UnknownBundle(name string, names []string) error {
	return UsageError(fmt.Sprintf("there is no bundle %q; hint: the bundles are: %s", name, cmp.Or(strings.Join(names, ", "), "none")))
}

// Site returns the configured bundles in their order, then the orphaned ones.
func (r Reader) Site() (Site, error) {
	site := Site{Site: r.Config.Site, Daemon: Stopped, Problems: []Problem{}, Channels: []Channel{}, Bundles: []Bundle{}}
	if r.Live != nil {
		site.Daemon = Running
	}
	names, err := r.names()
	if err != nil {
		return site, err
	}
	for i, name := range names {
		var settings *config.Bundle
		if i < len(r.Config.Bundles) {
			settings = &r.Config.Bundles[i]
		}
		b, err := r.bundle(name, settings)
		if err != nil {
			return site, err
		}
		// A name that never put anything in the cluster leaves no orphan.
		if settings != nil || b.Objects > 0 {
			site.Bundles = append(site.Bundles, b)
		}
	}
	return site, nil
}

func (r Reader) names() ([]string, error) {
	var names []string
	for _, b := range r.Config.Bundles {
		names = append(names, b.Name)
	}
	if r.Store == nil {
		return names, nil
	}
	stored, err := r.Store.Bundles()
	for _, name := range stored {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, err
}

func (r Reader) bundle(name string, settings *config.Bundle) (Bundle, error) {
	if r.Store == nil {
		return describe(name, settings, store.State{}), nil
	}
	var state store.State
	var progress *Progress
	live := r.Live != nil && settings != nil
	if live {
		state, progress = r.Live(name)
	}
	var b Bundle
	err := r.Store.View(name, func(tx *store.Tx) (err error) {
		if !live {
			if state, err = tx.State(); err != nil {
				return err
			}
		}
		b = describe(name, settings, state)
		return errors.Join(complete(tx, b.Running), complete(tx, b.Wanted))
	})
	b.Progress = progress
	return b, err
}

// complete adds what the store knows of a revision. It knows nothing of a refused one.
func complete(tx *store.Tx, revision *Revision) error {
	if revision == nil {
		return nil
	}
	stored, err := tx.Revision(revision.Digest)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	revision.Version, revision.CreatedAt = stored.Version, stored.Created
	revision.Source, revision.Revision = stored.Source, stored.Commit
	if len(stored.Signers) > 0 {
		revision.Signer = stored.Signers[0]
	}
	return err
}

// WantedRelease returns the release that a bundle should run, or the zero value.
// A revision from a source that is no longer configured is never paired with
// today's path and namespace: they were written for other content.
func WantedRelease(settings *config.Bundle, state store.State) store.Release {
	if state.Wanted.URL != settings.Ref.String() || state.Wanted.Semver != settings.Semver {
		return store.Release{}
	}
	return store.Release{Digest: state.Wanted.Digest, Path: settings.Path, Namespace: settings.Namespace}
}

// describe is pure. settings is nil for a bundle that has left the config.
func describe(name string, settings *config.Bundle, state store.State) Bundle {
	b := Bundle{
		Name: name, URL: state.Wanted.URL, Health: cmp.Or(apply.Health(state.Check.Health), apply.Unknown),
		CheckedAt: state.Check.At, Objects: state.Check.Objects, LastContact: state.Poll.LastContact, Problems: []Problem{},
	}
	if good := state.Good; good.Release.Digest != "" {
		b.Running = &Revision{Digest: good.Release.Digest, AppliedAt: good.AppliedAt}
	}
	if settings == nil {
		b.State, b.Health = Orphaned, apply.Unknown
		b.Problems = []Problem{{
			Code: problem.Orphaned, Message: "it is no longer in the config; its objects stay, and are not looked after",
			Hint: "put it back in the config, or delete them by their label tender/bundle=" + name,
		}}
		return b
	}
	b.URL = settings.Ref.String()
	wanted := WantedRelease(settings, state)
	if digest := cmp.Or(state.Poll.Refused, wanted.Digest); digest != "" {
		b.Wanted = &Revision{Digest: digest}
	}
	if state.Rejected.Release != wanted {
		state.Rejected = store.Verdict{}
	}
	b.State = stateOf(state, wanted)
	b.addProblems(state)
	if settings.InsecureSkipVerify {
		b.Problems = append(b.Problems, Problem{
			Code: problem.Unverified, Message: "insecureSkipVerify is set: whoever can write to the registry controls this cluster",
			Hint: "sign the bundle, and remove the setting",
		})
	}
	return b
}

func stateOf(state store.State, wanted store.Release) State {
	attempting := state.Attempt.Release.Digest != ""
	switch {
	case state.Attempt.Failed:
		return Failed
	case attempting:
		return Syncing
	case state.Poll.Refused != "", state.Rejected.Failed:
		return Refused
	case wanted.Digest == "":
		return Pending
	case wanted != state.Good.Release:
		return Syncing
	case slices.ContainsFunc(state.Check.Unrepaired, func(p store.Problem) bool { return p.Code != problem.ApplyFailed }):
		return Failed
	default:
		return Synced
	}
}

func (b *Bundle) addProblems(state store.State) {
	check := state.Check
	told := map[string]bool{}
	for _, p := range slices.Concat(check.Outage, state.Poll.Problems, state.Rejected.Problems, state.Attempt.Problems, check.Unrepaired) {
		b.Problems = append(b.Problems, Problem(p))
		told[p.Object] = true
	}
	for _, p := range check.Unhealthy {
		switch {
		case told[p.Object]:
		case p.Code == problem.NotReady:
			b.NotReady = append(b.NotReady, Problem(p))
		default:
			b.Problems = append(b.Problems, Problem(p))
		}
	}
	for _, p := range check.Warnings {
		b.Problems = append(b.Problems, Problem(p))
	}
}
