package kube

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// pathServer is a transport that answers by the request's path.
type pathServer struct{}

func (pathServer) RoundTrip(req *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
	switch req.URL.Path {
	case "/overloaded":
		response.StatusCode = http.StatusTooManyRequests
		response.Header.Set("Retry-After", "3600")
	case "/slow-webhook":
		time.Sleep(time.Minute)
	}
	return response, nil
}

// timeRequest returns how long a request takes by the clock of the synctest bubble.
func timeRequest(transport http.RoundTripper, method, path string) time.Duration {
	start := time.Now()
	response, _ := transport.RoundTrip(httptest.NewRequest(method, path, nil))
	defer response.Body.Close()
	return time.Since(start)
}

func TestOnlyA429ToAWritePausesOtherRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newLimiter(pathServer{})
		timeRequest(limiter, http.MethodGet, "/overloaded")
		require.Zero(t, timeRequest(limiter, http.MethodGet, "/"))

		timeRequest(limiter, http.MethodPatch, "/overloaded")
		require.Zero(t, timeRequest(limiter, http.MethodGet, "/readyz"))
		require.Equal(t, maxRetryAfter, timeRequest(limiter, http.MethodGet, "/"))
	})
}

func TestSlowRequestsHoldUpOthersOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newLimiter(pathServer{})
		var slow sync.WaitGroup
		defer slow.Wait()
		for range InFlight {
			slow.Go(func() { timeRequest(limiter, http.MethodPatch, "/slow-webhook") })
		}
		synctest.Wait()
		require.Equal(t, slowAfter, timeRequest(limiter, http.MethodGet, "/"))
	})
}
