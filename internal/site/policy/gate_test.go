package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// withoutMessage leaves what a test may assert on.
func withoutMessage(wait *Wait) *Wait {
	if wait == nil {
		return nil
	}
	return &Wait{For: wait.For, Until: wait.Until, Blocked: wait.Blocked, Images: wait.Images}
}

// In each row, app runs v1 and wants v2. A new gate needs a row in which it is closed, and one in which it is open.
func TestGates(t *testing.T) {
	inAnHour := noon.Add(time.Hour)
	image := []string{"registry.invalid/image"}
	prefetch := func(s *testSite, images store.Images) {
		s.app.PrefetchImages = true
		images.For = unrendered("v2")
		s.app.state.Images = images
	}
	for name, c := range map[string]struct {
		change func(*testSite)
		want   *Wait
	}{
		"all gates are open": {func(*testSite) {}, nil},

		"a hold": {func(s *testSite) { s.app.state.Hold = holdForAnHour() }, &Wait{For: ForHold, Until: inAnHour}},
		"a hold that has ended": {func(s *testSite) {
			s.app.state.Hold = holdForAnHour()
			s.Clock.Now = inAnHour
		}, nil},
		"a hold stops even an urgent first install with sync --now": {func(s *testSite) {
			s.app.state.Hold = holdForAnHour()
			s.app.state.IsFirstInstall = true
			s.app.Delivery.Entry.Urgent = true
			s.NoWindow = true
		}, &Wait{For: ForHold, Until: inAnHour}},

		"a hold from headquarters that is not set yet": {func(s *testSite) {
			s.channel.ActionLog = &store.ActionLog{}
			s.channel.Actions = make([]desired.Action, 1)
			s.channel.Actions[0].Verb = channel.Hold
		}, &Wait{For: ForHold}},

		"a blocked channel": {
			func(s *testSite) { s.app.BlockedReason = "a key was withdrawn" }, &Wait{For: ForChannel, Blocked: true},
		},

		"a closed window": {func(s *testSite) { s.app.Window = nightly }, &Wait{For: ForWindow, Until: nightfall}},
		"an open window": {func(s *testSite) {
			s.app.Window = nightly
			s.Clock.Now = nightfall
		}, nil},
		"sync --now skips the window": {func(s *testSite) {
			s.app.Window = nightly
			s.NoWindow = true
		}, nil},
		"a first install skips the window": {func(s *testSite) {
			s.app.Window = nightly
			s.app.state.IsFirstInstall = true
		}, nil},
		"an urgent entry skips the window": {func(s *testSite) {
			s.app.Window = nightly
			s.app.Delivery.Entry.Urgent = true
		}, nil},
		"an urgent rollout that has not reached the site does not": {func(s *testSite) {
			s.app.Window = nightly
			s.app.Delivery.Entry.Rollout = &channel.Rollout{Urgent: true}
		}, &Wait{For: ForWindow, Until: nightfall}},
		"no window opens by a clock that was never set": {func(s *testSite) {
			s.app.Window = nightly
			s.Clock.Now = time.Unix(60, 0)
		}, &Wait{For: ForWindow}},
		"sync --now needs no clock": {func(s *testSite) {
			s.app.Window = nightly
			s.Clock.Now = time.Unix(60, 0)
			s.NoWindow = true
		}, nil},
		"a bundle with no window needs no clock": {func(s *testSite) { s.Clock.Now = time.Unix(60, 0) }, nil},

		"a dependency that the site does not have": {
			func(s *testSite) { s.app.DependsOn = []string{"db", "cache"} }, &Wait{For: ForDependency, Blocked: true},
		},
		"a dependency that the channel removes": {
			func(s *testSite) { s.remove(s.db, nil) }, &Wait{For: ForDependency, Blocked: true},
		},
		"a dependency with a newer revision": {
			func(s *testSite) { s.db.state.Wanted.Digest = "v2" }, &Wait{For: ForDependency, Blocked: true},
		},
		"a dependency that waits for its window": {func(s *testSite) {
			s.db.state.Wanted.Digest = "v2"
			s.db.Window = nightly
		}, &Wait{For: ForDependency, Until: nightfall}},
		"a degraded dependency": {
			func(s *testSite) { s.db.state.Check.Health = string(apply.Degraded) },
			&Wait{For: ForDependency, Blocked: true},
		},
		"a progressing dependency": {
			func(s *testSite) { s.db.state.Check.Health = string(apply.Progressing) }, &Wait{For: ForDependency},
		},
		"a progressing dependency with wait: false": {func(s *testSite) {
			s.db.state.Check.Health = string(apply.Progressing)
			s.db.Wait = false
		}, nil},
		"a dependency whose source offers an unsigned revision": {func(s *testSite) {
			s.db.state.Poll = store.Poll{Refused: "v2", Problems: recorded(problem.Unsigned)}
		}, nil},

		"images that have not been checked": {
			func(s *testSite) { s.app.PrefetchImages = true }, &Wait{For: ForImages},
		},
		"images that are all there": {func(s *testSite) { prefetch(s, store.Images{}) }, nil},
		"a missing image": {
			func(s *testSite) { prefetch(s, store.Images{Missing: image}) }, &Wait{For: ForImages, Images: image},
		},
		"an image that needs a person": {
			func(s *testSite) { prefetch(s, store.Images{Missing: image, Blocked: true}) },
			&Wait{For: ForImages, Images: image, Blocked: true},
		},
		"an image that waits for the download window": {func(s *testSite) {
			prefetch(s, store.Images{Missing: image, Deferred: true})
			s.Site.Link.DownloadWindow = nightly
		}, &Wait{For: ForImages, Images: image, Until: nightfall}},
		"missing images show beside another gate": {func(s *testSite) {
			prefetch(s, store.Images{Missing: image})
			s.app.Window = nightly
		}, &Wait{For: ForWindow, Images: image, Until: nightfall}},
		"the good release needs no check of its images": {func(s *testSite) {
			s.app.PrefetchImages = true
			s.app.state.Wanted.Digest = "v1"
		}, nil},

		"a hold is named before a window": {func(s *testSite) {
			s.app.state.Hold = holdForAnHour()
			s.app.Window = nightly
		}, &Wait{For: ForHold, Until: inAnHour}},
	} {
		s := newTestSite()
		s.app.state.Wanted.Digest = "v2"
		c.change(s)
		assert.Equal(t, c.want, withoutMessage(WaitToStart(s.Snapshot, s.app.Bundle)), name)
	}
}

func TestOnlyAFirstInstallOutsideItsWindowSkipsIt(t *testing.T) {
	s := newTestSite()
	s.app.Window = nightly
	assert.False(t, SkipsWindow(s.Snapshot, s.app.Bundle))
	s.app.state.IsFirstInstall = true
	assert.True(t, SkipsWindow(s.Snapshot, s.app.Bundle))
	s.Clock.Now = nightfall
	assert.False(t, SkipsWindow(s.Snapshot, s.app.Bundle))
}

func TestOnlyAnUrgentEntryDownloadsOutsideTheDownloadWindow(t *testing.T) {
	s := newTestSite()
	s.Site.Link.DownloadWindow = nightly
	assert.False(t, MayDownload(s.Site, s.app.Bundle, noon))
	assert.True(t, MayDownload(s.Site, s.app.Bundle, nightfall))
	s.app.Delivery.Entry.Urgent = true
	assert.True(t, MayDownload(s.Site, s.app.Bundle, noon))
}
