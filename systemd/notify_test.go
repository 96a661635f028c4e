package systemd_test

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/systemd"
)

func TestNotificationsReachTheSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notify")
	manager, err := net.ListenPacket("unixgram", path)
	require.NoError(t, err)
	defer manager.Close()
	t.Setenv("NOTIFY_SOCKET", path)

	for want, send := range map[string]func() error{"READY=1": systemd.Ready, "STOPPING=1": systemd.Stopping} {
		require.NoError(t, send())
		message := make([]byte, 64)
		n, _, err := manager.ReadFrom(message)
		require.NoError(t, err)
		require.Equal(t, want, string(message[:n]))
	}
}
