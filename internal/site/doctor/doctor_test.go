package doctor

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/testenv"
)

func TestLowDiskSpaceWarnsAndThenFails(t *testing.T) {
	for free, want := range map[int64]Level{0: Error, 50e6: Warning, 5e9: OK} {
		require.Equal(t, want, checkSpace("/state", free, false).Level)
	}
	require.Equal(t, Error, checkSpace("/state", 5e9, true).Level)
}

func TestAClockThatStartsAt1970(t *testing.T) {
	require.Equal(t, Error, checker{Config: &config.Config{}}.checkClock(time.Unix(60, 0))[0].Level)
}

func TestACertificateThatExpires(t *testing.T) {
	pair, err := testenv.NewCertificate(t.TempDir(), "admin")
	require.NoError(t, err)
	data, err := os.ReadFile(pair.CertFile)
	require.NoError(t, err)
	require.Empty(t, checkCertificate(data, time.Now().AddDate(0, -2, 0)))
	require.Equal(t, Warning, checkCertificate(data, time.Now())[0].Level)
	require.Equal(t, Error, checkCertificate(data, time.Now().AddDate(0, 0, 3))[0].Level)
}
