package apply_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/testenv"
)

// The API server keeps running, so its watches stay open and tell nothing.
func TestAProbeFindsARestoredDatastore(t *testing.T) {
	testenv.Need(t, testenv.ControlPlane)
	t.Parallel()
	own, err := testenv.StartCluster(t.TempDir())
	require.NoError(t, err)
	defer own.Stop()
	b := newTestBundleIn(t, "default", "-restored")
	b.useUser(own.NewAgent())
	var gaps atomic.Int32
	b.Watch = b.engine.Watch(func(notice apply.Notice) {
		if notice.Object == (apply.ID{}) {
			gaps.Add(1)
		}
	})
	defer b.Watch.Close()

	for name, later := range map[string][]string{
		"a change": {configMap("a", "2"), configMap("b", "1")},
		"a prune":  {configMap("a", "1")},
	} {
		b.eventually(func() error { return b.trySync(configMap("a", "1"), configMap("b", "1")) })
		require.NoError(t, own.BackUp())
		b.eventually(func() error { return errors.Join(b.Watch.Follow(t.Context(), b.Request), isInSync(b.engine)) })
		b.sync(later...)

		before := gaps.Load()
		requests := b.requests()
		require.NoError(t, b.engine.Probe(t.Context()))
		require.Equal(t, before, gaps.Load(), name)
		b.awaitRequests(requests + 1)
		require.Equal(t, requests+1, b.requests(), name)

		require.NoError(t, own.Restore())
		// A probe that fails resets the watches too, so this waits for the datastore by other means.
		b.eventually(func() error {
			_, err := own.Objects().Get(t.Context(), "Namespace/default")
			return err
		})
		before = gaps.Load()
		require.NoError(t, b.engine.Probe(t.Context()))
		require.Greater(t, gaps.Load(), before, name)

		own.StopServer()
		require.NoError(t, own.StartServer())
	}
}

func isInSync(engine *apply.Engine) error {
	if engine.Epoch() == 0 {
		return errors.New("no watch is in sync")
	}
	return nil
}
