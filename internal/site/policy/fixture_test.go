package policy

import (
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/window"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

const channelURL = "oci://registry.invalid/channel:stable"

var (
	noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	// nightly is closed at noon, and opens at nightfall.
	nightly   = mustParseWindow("20:00-08:00 UTC")
	nightfall = noon.Add(8 * time.Hour)

	v1 = rendered("v1")
	v2 = rendered("v2")
	v3 = rendered("v3")
)

func mustParseWindow(text string) window.Window {
	span, err := window.Parse(text)
	if err != nil {
		panic(err)
	}
	return window.Window{span}
}

// newBundle returns default settings.
func newBundle(name string) *desired.Bundle {
	b := desired.Unconfigured(name)
	b.Ref = source.Ref{Host: "registry.invalid", Repository: name, Tag: "stable"}
	return b
}

// newChannel returns a channel whose newest state is in force.
func newChannel(name string) desired.Channel {
	return desired.Channel{Source: *newBundle(name), InForce: desired.ChannelState{Sequence: 1}}
}

// rendered returns the release of a revision that reads none of the site's values.
func rendered(digest string) store.Release {
	return NewRelease(digest, newBundle("app").Rendering(), "")
}

// unrendered returns the release of a revision that is not on record yet.
func unrendered(digest string) store.Release {
	return NewRelease(digest, newBundle("app").Rendering(), render.All)
}

// syncedState returns the state of a bundle in which v1 is wanted, in place and healthy.
func syncedState(settings *desired.Bundle) store.State {
	return store.State{
		Wanted:  store.Wanted{Digest: "v1", URL: settings.Ref.String(), Channel: settings.Delivery.Channel},
		Good:    store.Running{Release: v1},
		Check:   store.Check{Health: string(apply.Healthy)},
		Cluster: "uid-1",
	}
}

func found(codes ...string) (problems []*problem.Problem) {
	for _, code := range codes {
		problems = append(problems, problem.New(code, "a message"))
	}
	return problems
}

// recorded returns what found becomes in a state at noon.
func recorded(codes ...string) (problems []store.Problem) {
	for _, code := range codes {
		problems = append(problems, store.Problem{Code: code, Message: "a message", Since: noon})
	}
	return problems
}

func codesOf(problems []store.Problem) (codes []string) {
	for _, p := range problems {
		codes = append(codes, p.Code)
	}
	return codes
}

func holdForAnHour() store.Hold { return NewHold(clock.Reading{Now: noon}, time.Hour, "") }

// testBundle is a bundle's settings with its state.
type testBundle struct {
	*desired.Bundle
	state store.State
}

// testSite is a site at noon. Its channel gives two bundles, which are synced at v1: db, and app, which depends on db.
// A test row changes what it is about.
type testSite struct {
	Snapshot
	db, app *testBundle
	channel *desired.Channel
}

func newTestSite() *testSite {
	site := &desired.Site{
		Config:   &config.Config{},
		Bundles:  []desired.Bundle{*newBundle("db"), *newBundle("app")},
		Channels: []desired.Channel{newChannel("channel"), newChannel("other")},
	}
	bundles := map[string]*testBundle{}
	for i := range site.Bundles {
		settings := &site.Bundles[i]
		settings.Delivery.Channel = channelURL
		bundles[settings.Name] = &testBundle{settings, syncedState(settings)}
	}
	bundles["app"].DependsOn = []string{"db"}
	stateOf := func(name string) store.State {
		if b := bundles[name]; b != nil {
			return b.state
		}
		return store.State{}
	}
	return &testSite{
		Snapshot: Snapshot{Site: site, State: stateOf, Clock: clock.Reading{Now: noon}},
		db:       bundles["db"], app: bundles["app"], channel: &site.Channels[0],
	}
}

// removalOf returns the settings under which a channel removes a bundle.
func removalOf(settings desired.Bundle, successors []string) desired.Bundle {
	settings.DependsOn = nil
	settings.BlockedReason = ""
	settings.Delivery.Entry.Remove = true
	settings.Delivery.Entry.ReplacedBy = successors
	return settings
}

// remove has the channel remove a bundle.
func (s *testSite) remove(b *testBundle, successors []string) {
	s.channel.Removals = append(s.channel.Removals, removalOf(*b.Bundle, successors))
	b.BlockedReason = "the channel removes it"
}
