package registry

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

// Between two polls it does what a quarter of an hour would: the token
// expires, and the connections close. Registry and token service are two servers.
func TestADayOfPollsCostsAboutAMegabyte(t *testing.T) {
	usual := costOfADay(t, Link{})
	metered := costOfADay(t, Link{NoPostQuantum: true})
	t.Logf("a day: %d bytes, and %d without the post-quantum key exchange", usual, metered)
	require.Less(t, usual, int64(1.3e6))
	require.Less(t, metered, int64(0.8e6))
	require.Greater(t, usual, metered+300e3)
}

func costOfADay(t *testing.T, settings Link) int64 {
	testenv.Need(t, testenv.Distribution)
	dir := t.TempDir()
	certificate, err := testenv.NewCertificate(dir, "server")
	require.NoError(t, err)
	tokens, err := testenv.StartTokens(certificate, "shop", "hunter2")
	require.NoError(t, err)
	defer tokens.Stop()
	server, err := testenv.StartRegistry(dir, testenv.RegistryOptions{Server: certificate, Tokens: tokens})
	require.NoError(t, err)
	defer server.Stop()
	link, err := testenv.NewLink(server.Host)
	require.NoError(t, err)
	defer link.Close()
	config := Config{CAFile: certificate.CertFile, Username: "shop", PasswordFile: filepath.Join(dir, "password")}
	require.NoError(t, os.WriteFile(config.PasswordFile, []byte("hunter2"), 0o600))
	tag, err := name.NewTag(server.Host + "/apps/pos:stable")
	require.NoError(t, err)
	pusher := NewHost(server.Host, config, Link{StallTimeout: time.Minute})
	require.NoError(t, remote.Write(tag, empty.Image, remote.WithTransport(pusher.Writable("apps/pos").Transport())))
	tokens.Link.Set(testenv.Faults{})
	before := tokens.Link.Usage().OnTheWire()
	issued := tokens.Issued.Load()

	const polls = 24 * 4
	settings.StallTimeout = time.Minute
	settings.UserAgent = "tender/1.0.0"
	r := NewHost(link.Host, config, settings).Repository("apps/pos", "")
	for i := range polls {
		resp, err := r.request(t.Context(), http.MethodHead, r.url("manifests", "stable"), acceptManifests)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		require.True(t, resp.TLS.DidResume || i == 0)
		r.client.Transport.(*login).session.Load().expires = time.Now()
		r.host.base.reset()
	}
	link.Set(testenv.Faults{})
	tokens.Link.Set(testenv.Faults{})
	cost := link.Usage().OnTheWire() + tokens.Link.Usage().OnTheWire() - before
	require.EqualValues(t, polls, tokens.Issued.Load()-issued)
	require.EqualValues(t, polls, link.Usage().Connections)
	return cost
}
