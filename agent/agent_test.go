package agent

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/watchdog"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

func crash(context.Context) error {
	return &apply.Error{Class: apply.Failed, Problems: []*apply.Problem{problem.New(problem.Unhealthy, "it crashes")}}
}

// running returns a site on which the bundle pos runs v1.
func running(t *testing.T) *site {
	s := newSite(t)
	s.publish("pos", "v1")
	s.start("pos")
	require.Equal(t, policy.Synced, s.do(control.Sync, "pos").State)
	require.Equal(t, []string{"pos v1 install"}, s.engine.takeSyncs())
	return s
}

func TestAPanickingOrHangingBundleStopsNoOther(t *testing.T) {
	s := newSite(t)
	s.engine.setFault("panics", func(context.Context) error { panic("injected") })
	hanging := s.engine.hangAt("hangs")
	for _, name := range []string{"panics", "hangs", "works"} {
		s.publish(name, name)
	}
	s.start("panics", "hangs", "works")
	<-hanging

	panicked := s.do(control.Sync, "panics")
	require.Equal(t, problem.InternalError, panicked.Problems[0].Code)
	require.Equal(t, status.OutOfSync, panicked.Verdict())
	require.Equal(t, policy.Synced, s.do(control.Sync, "works").State)
}

func TestANewerRevisionCancelsTheWaitForHealth(t *testing.T) {
	s := running(t)
	waiting := s.engine.hangAt("broken")
	s.publish("pos", "broken")
	s.poll("pos")
	<-waiting

	s.publish("pos", "fixed")
	require.Equal(t, policy.Synced, s.do(control.Sync, "pos").State)
	require.Equal(t, []string{"pos broken update", "pos fixed update"}, s.engine.takeSyncs())
}

func TestAFailedReleaseIsRolledBackOnceAndRemembered(t *testing.T) {
	s := running(t)
	s.engine.setFault("v2", crash)
	s.publish("pos", "v2")
	require.Equal(t, policy.RolledBack, s.do(control.Sync, "pos").State)
	require.Equal(t, []string{"pos v2 update", "pos v1 rollback"}, s.engine.takeSyncs())

	s.stop()
	s.start("pos")
	require.Equal(t, policy.RolledBack, s.do(control.Sync, "pos").State)
	require.Empty(t, s.engine.takeSyncs())

	s.engine.setFault("v2", nil)
	require.Equal(t, policy.Synced, s.do(control.Retry, "pos").State)
	require.Equal(t, []string{"pos v2 update"}, s.engine.takeSyncs())
}

func TestARollbackByHandDoesNotWaitForTheDeploy(t *testing.T) {
	s := running(t)
	waiting := s.engine.hangAt("v2")
	s.publish("pos", "v2")
	s.poll("pos")
	<-waiting

	s.do(control.Rollback, "pos")
	require.Equal(t, policy.RolledBack, s.do(control.Sync, "pos").State)
	require.Equal(t, []string{"pos v2 update", "pos v1 rollback"}, s.engine.takeSyncs())
}

func TestAHeldRevisionGoesInOfflineAfterARestart(t *testing.T) {
	s := running(t)
	s.do(control.Hold, "pos")
	s.publish("pos", "v2")
	require.Equal(t, policy.ForHold, s.do(control.Sync, "pos").Waiting.For)

	s.stop()
	s.registry.Close()
	s.start("pos")
	require.Empty(t, s.engine.takeSyncs())
	s.do(control.Resume, "pos")
	require.Equal(t, policy.Synced, s.do(control.Retry, "pos").State)
	require.Equal(t, []string{"pos v2 update"}, s.engine.takeSyncs())
}

func TestABundleWaitsForItsDependency(t *testing.T) {
	s := newSite(t)
	s.engine.setFault("broken", crash)
	s.publish("db", "broken")
	s.publish("pos", "v1")
	s.start("pos, dependsOn: db", "db")
	wait := s.do(control.Sync, "pos").Waiting
	require.Equal(t, policy.ForDependency, wait.For)
	require.True(t, wait.Blocked)
	require.NotContains(t, s.engine.takeSyncs(), "pos v1 install")

	s.publish("db", "fixed")
	require.Equal(t, policy.Synced, s.do(control.Sync, "pos").State)
	syncs := s.engine.takeSyncs()
	require.Equal(t, []string{"db fixed install", "pos v1 install"}, syncs[len(syncs)-2:])
}

func TestARevisionStillFollowsItsDependencyWhenThePollIsCancelled(t *testing.T) {
	s := newSite(t)
	s.publish("db", "v1")
	s.publish("pos", "v1")
	s.start("db", "pos, dependsOn: db")
	s.do(control.Sync, "pos")
	s.engine.takeSyncs()

	s.publish("db", "v2")
	s.publish("pos", "v2")
	arrived, unblock := s.block("db")
	fetcher := s.daemon.supervisor.Current().Workers("pos").Fetcher
	before := s.daemon.supervisor.Current().State("pos").Wanted
	fetcher.PollSoon()
	<-arrived
	fetcher.Reconnect()
	select {
	case <-arrived: // the poll has started again
	case <-time.After(time.Minute):
		t.Error("the fetcher does not ask for its dependency again")
	}
	assert.Equal(t, before, s.daemon.supervisor.Current().State("pos").Wanted)
	unblock()
	s.do(control.Sync, "pos")
	require.Equal(t, []string{"db v2 update", "pos v2 update"}, s.engine.takeSyncs())
}

func TestAReloadRestartsOnlyTheBundlesThatHaveChanged(t *testing.T) {
	s := newSite(t)
	same := s.engine.hangAt("same")
	changed := s.engine.hangAt("changed")
	s.publish("same", "same")
	s.publish("changed", "changed")
	s.start("same", "changed")
	<-same
	<-changed
	s.engine.takeSyncs()

	s.configure("same", "changed, timeout: 1m")
	_, err := s.daemon.api.Reload(s.Context(), control.Request{})
	require.NoError(t, err)
	<-changed
	require.Equal(t, []string{"changed changed install"}, s.engine.takeSyncs())
}

func TestABrokenConfigChangesNothing(t *testing.T) {
	s := running(t)
	before := s.daemon.supervisor.Current()
	s.configure("pos, timeout: soon")
	_, err := s.daemon.api.Reload(s.Context(), control.Request{})
	require.True(t, problem.IsUsage(err))
	require.Same(t, before, s.daemon.supervisor.Current())

	after, err := s.daemon.api.Site()
	require.NoError(t, err)
	require.Equal(t, problem.InvalidConfig, after.Problems[0].Code)
	require.Equal(t, policy.Synced, after.Bundles[0].State)
}

func TestARebuiltClusterIsInstalledAgainDespiteAHold(t *testing.T) {
	s := running(t)
	s.do(control.Hold, "pos")
	s.engine.mu.Lock()
	s.engine.uid = "second"
	s.engine.mu.Unlock()

	after := s.do(control.Sync, "pos")
	require.Equal(t, policy.Synced, after.State)
	require.Equal(t, problem.ClusterChanged, after.Problems[0].Code)
	require.Equal(t, []string{"pos v1 install"}, s.engine.takeSyncs())
}

func TestAOneShotCommandDoesNothingUnasked(t *testing.T) {
	s := newSite(t)
	s.setup.isOneShot = true
	s.publish("asked", "v1")
	s.publish("other", "v1")
	s.start("asked", "other")
	require.Equal(t, policy.Synced, s.do(control.Sync, "asked").State)
	require.Zero(t, s.daemon.supervisor.Current().State("other").Wanted)
	s.stop()
	require.Equal(t, []string{"asked v1 install"}, s.engine.takeSyncs())
}

func TestOnlyWorkThatHangsFailsTheProbe(t *testing.T) {
	s := newSite(t)
	s.setup.stuckAfter = 0
	reached := make(chan struct{})
	hang := make(chan struct{})
	s.engine.setFault("v1", func(ctx context.Context) error {
		resume := watchdog.Pause(ctx)
		reached <- struct{}{}
		<-hang
		resume()
		reached <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	})
	s.publish("pos", "v1")
	s.start("pos")
	healthz := func() int {
		answer := httptest.NewRecorder()
		routes(s.daemon.api).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/healthz", nil))
		return answer.Code
	}

	<-reached
	// With no time allowed, the probe also fails for any other work that is under way.
	require.Eventually(t, func() bool { return healthz() == http.StatusOK }, time.Minute, time.Millisecond)
	close(hang)
	<-reached
	require.Equal(t, http.StatusServiceUnavailable, healthz())
}
