package apply_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/testenv"
)

func (b *testBundle) loseState() {
	b.Inventory = nil
	b.Previous = ""
	b.Mode = apply.Install
	b.writes()
}

// hasRead fails until the user has made count requests for a path. It skips as many requests as after says.
func (b *testBundle) hasRead(path string, after, count int) error {
	all, err := b.user.Requests()
	if err != nil {
		return err
	}
	isOther := func(r testenv.Request) bool { return !strings.Contains(r.URI, path) }
	if len(slices.DeleteFunc(all[after:], isOther)) < count {
		return errors.New("too few reads so far")
	}
	return nil
}

func withInstallHook(name string) []string {
	return []string{stays, helmHook(job(name, ""), "post-install", ""), helmHook(job("up", ""), "post-upgrade", "")}
}

func TestAFailedInstallHookRunsAgainAfterALostInventory(t *testing.T) {
	b := newTestBundle(t)
	b.Mode = apply.Install
	b.runJobs("init")
	b.syncFails(apply.Failed, "PostSync", withInstallHook("init")...)

	b.loseState()
	b.syncFails(apply.Failed, "PostSync", withInstallHook("init")...)
	b.requireWrites("patch stays, delete init, patch init")

	b.Log("from now on the inventory shows it, also with no hook left")
	b.remove("Job/$NS/init")
	b.runJobs("")
	b.sync(withInstallHook("init")...)
	b.requireWrites("patch init")

	b.loseState()
	b.sync(withInstallHook("init")...)
	b.requireWrites("patch stays, patch up")
}

func TestARunningInstallHookMayEndAfterALostInventory(t *testing.T) {
	b := newTestBundle(t)
	b.Mode = apply.Install
	b.Timeout = time.Hour
	b.interruptAt("init", withInstallHook("init")...)

	b.loseState()
	b.runJobs("")
	done := make(chan error)
	reads := b.requests()
	go func() { done <- b.trySync(withInstallHook("init")...) }()
	b.eventually(func() error { return b.hasRead("/jobs/init", reads, 5) })
	b.requireWrites("")
	b.patch("controller", "Job/$NS/init", jobFailed, "status")
	require.NoError(t, <-done)
	b.requireWrites("patch stays, delete init, patch init")
}

func TestAFailedHookShowsNothingOnceAReleaseWasInPlace(t *testing.T) {
	t.Parallel()
	t.Run("a later install has succeeded", func(t *testing.T) {
		b := newTestBundle(t)
		b.Mode = apply.Install
		b.runJobs("init-1")
		b.syncFails(apply.Failed, "PostSync", withInstallHook("init-1")...)
		b.sync(withInstallHook("init-2")...)

		b.loseState()
		b.sync(withInstallHook("init-1")...)
		b.requireWrites("patch stays, patch up")
	})
	t.Run("the hook has failed in an upgrade", func(t *testing.T) {
		b := newTestBundle(t)
		both := helmHook(job("both", ""), "pre-install,pre-upgrade", "")
		b.Mode = apply.Install
		b.runJobs("")
		b.sync(append(withInstallHook("init"), both)...)
		next := append(withInstallHook("init"), both, configMap("more", "1"))
		b.Mode = apply.Update
		b.runJobs("both")
		b.syncFails(apply.Failed, "PreSync", next...)

		b.loseState()
		b.runJobs("")
		b.sync(next...)
		require.NotContains(t, b.writes(), "patch init")
	})
}

// yieldingPeers give up every object, as a bundle does that has left the config.
type yieldingPeers struct{ fixedPeers }

func (yieldingPeers) Claim(context.Context, string, apply.ID) apply.Claim { return apply.Unclaimed }

func TestARenameReachesObjectsThatAreNotApplied(t *testing.T) {
	t.Parallel()
	for name, rename := range map[string]func(*testBundle){
		"site": func(b *testBundle) { b.Owner.Site = "renamed" },
		"bundle": func(b *testBundle) {
			b.Owner.Bundle = b.ns + "-renamed"
			b.Inventory = nil
			b.Peers = yieldingPeers{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBundle(t)
			b.runJobs("")
			b.sync(withInstallHook("init")...)
			uid := b.uid("Job/$NS/up")

			rename(b)
			b.Mode = apply.Repair
			b.sync(withInstallHook("init")...)
			require.Equal(t, uid, b.uid("Job/$NS/up"))
			require.Equal(t, b.Owner.Bundle, b.get("Job/$NS/up").GetLabels()["tender/bundle"])
			b.writes()
			b.sync(withInstallHook("init")...)
			b.requireWrites("")

			b.loseState()
			b.Peers = nil
			b.sync(withInstallHook("init")...)
			b.requireAction(apply.Ran, "Job/$NS/up")
		})
	}
}

func TestARenamedSiteMarksHeldAndCreateOnlyObjects(t *testing.T) {
	b := newTestBundle(t)
	once := annotated(configMap("once", "1"), "kustomize.toolkit.fluxcd.io/ssa: IfNotPresent")
	b.sync(stays, once, claim("held", ""))
	b.sync(stays, once)
	b.Owner.Site = "renamed"
	b.sync(stays, once)
	for _, id := range []string{"ConfigMap/$NS/once", "PersistentVolumeClaim/$NS/held"} {
		require.Equal(t, "renamed/"+b.ns, b.get(id).GetAnnotations()["config.k8s.io/owning-inventory"], id)
	}
	b.requireHeld(1)
}
