package agent

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// follower is a site that follows a signed channel.
type follower struct {
	*site
	key       crypto.Signer
	publisher publisher.Publisher
}

func newKey(seed byte) crypto.Signer {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

// newFollower returns a site whose channel gives it the bundle pos.
func newFollower(t *testing.T) *follower {
	f := &follower{site: newSite(t), key: newKey(1)}
	db, err := store.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	ref := f.ref("shops")
	f.publisher = publisher.Publisher{
		Ref: ref, Keys: []crypto.Signer{f.key}, Blobs: db.Blobs(), Note: func(string) {},
		Client: source.NewClient(source.Options{}),
		Host:   registry.NewHost(ref.Host, registry.Config{}, registry.Link{StallTimeout: time.Minute}),
	}
	f.push(f.entry("pos", "v1"))

	text := fmt.Sprintf("site: a\nstateDir: state\nkubeconfig: kubeconfig\nkeys: key.pub\nchannels: [url: %q]", ref)
	keyFile := filepath.Join(filepath.Dir(f.setup.ConfigFile), "key.pub")
	require.NoError(t, os.WriteFile(keyFile, keys.EncodePublic(f.key.Public()), 0o600))
	require.NoError(t, os.WriteFile(f.setup.ConfigFile, []byte(text), 0o600))
	f.startDaemon()
	require.Equal(t, []string{"pos v1 install"}, f.sync())
	return f
}

func (f *follower) entry(bundle, version string) channel.Entry {
	return channel.Entry{Name: bundle, URL: f.publish(bundle, version, f.key).String()}
}

func (f *follower) push(entries ...channel.Entry) {
	_, err := f.publisher.Push(f.Context(), &channel.Document{Bundles: entries}, publisher.PushOptions{})
	require.NoError(f, err)
}

// sync runs `tender sync`, and returns what the engine has been asked since the last call.
func (f *follower) sync() []string {
	_, err := f.daemon.api.Do(f.Context(), control.Request{Verb: control.Sync})
	require.NoError(f, err)
	return f.engine.takeSyncs()
}

func TestAChannelThatAnotherKeyHasSignedChangesNothing(t *testing.T) {
	f := newFollower(t)
	f.publisher.Keys = []crypto.Signer{newKey(2)}
	f.publisher.Trusted = []crypto.PublicKey{f.key.Public()}
	f.push(channel.Entry{Name: "pos", Remove: true, ReplacedBy: []string{}})
	require.Empty(t, f.sync())

	after, err := f.daemon.api.Site()
	require.NoError(t, err)
	require.Equal(t, problem.Untrusted, after.Problems[0].Code)
}

func TestARemovalComesOnlyAfterItsSuccessorIsHealthy(t *testing.T) {
	f := newFollower(t)
	removal := channel.Entry{Name: "pos", Remove: true, ReplacedBy: []string{"till"}}
	f.engine.setFault("broken", crash)
	f.push(removal, f.entry("till", "broken"))
	require.NotContains(t, f.sync(), "pos delete")

	f.push(removal, f.entry("till", "fixed"))
	syncs := f.sync()
	require.Equal(t, []string{"till fixed install", "pos delete"}, syncs[len(syncs)-2:])
}

func TestARemovalSeesAHoldThatCameWhileItWaitedForItsTurn(t *testing.T) {
	f := newFollower(t)
	s := f.daemon.supervisor
	// This stands for the removal of another orphan, behind which a hold and then the removal of pos queue up.
	isBusy := make(chan struct{})
	held := make(chan error, 1)
	go func() {
		held <- s.Orphans.Do(t.Context(), func(context.Context) error {
			close(isBusy)
			assert.Eventually(t, isRemovalQueued, time.Minute, time.Millisecond)
			hold := policy.HoldChanged{Hold: policy.NewHold(clock.Read(), time.Hour, "")}
			return s.Env.Store.Update("pos", func(tx *store.Tx) error {
				return state.ApplyStored(tx, hold, policy.IsHoldable)
			})
		})
	}()
	<-isBusy
	f.push(channel.Entry{Name: "pos", Remove: true, ReplacedBy: []string{}})
	require.Empty(t, f.sync())
	require.NoError(t, <-held)

	_, err := f.daemon.api.Do(t.Context(), control.Request{Verb: control.Resume})
	require.NoError(t, err)
	require.Equal(t, []string{"pos delete"}, f.sync())
}

// isRemovalQueued looks at the goroutines, since nothing else shows a request that waits in an inbox.
// It may also see another test's removal, which only makes this test check less.
func isRemovalQueued() bool {
	stacks := make([]byte, 1<<20)
	return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("runOnOrphan"))
}
