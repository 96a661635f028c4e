package request

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/source"
)

func TestOnlyA404ProvesThatAnImageIsMissing(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	// The repository's name is the status with which to answer.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(strings.Split(r.URL.Path, "/")[2])
		w.Header().Set("Docker-Content-Digest", digest)
		w.WriteHeader(code)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	ask := func(image string) (bool, error) {
		settings := map[string]source.Registry{host: {PlainHTTP: true}}
		return askForImage(t.Context(), image, settings, registry.Link{StallTimeout: time.Second})
	}
	for image, want := range map[string]bool{"/200": true, "/404:1": false, "/404:1@" + digest: false} {
		exists, err := ask(host + image)
		require.NoError(t, err, image)
		require.Equal(t, want, exists, image)
	}
	for _, image := range []string{"/401:1", "/403:1", "/429:1", "/503:1", "/Not a name"} {
		_, err := ask(host + image)
		require.Error(t, err, image)
	}
}

func TestAReservedNameIsNotAskedFor(t *testing.T) {
	// With an ended context, a request would give that context's error and reach nobody.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := askForImage(ctx, "example.invalid:5000/app:1", nil, registry.Link{StallTimeout: time.Second})
	require.Error(t, err)
	require.NotErrorIs(t, err, context.Canceled)
}

func TestHealthChecksAskARegistryOnlyNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache ImageCache
		asked := 0
		for range 10 {
			_, err := cache.Wrap(func(context.Context, string) (bool, error) {
				asked++
				return false, context.DeadlineExceeded
			})(t.Context(), "app")
			require.Error(t, err)
			time.Sleep(time.Minute)
		}
		require.Equal(t, 2, asked)
	})
}
