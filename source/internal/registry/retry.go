package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/tender-edge/tender/internal/problem"
)

const (
	retries   = 4
	firstWait = 250 * time.Millisecond
)

// withRetries is the only layer that repeats a request. All its waits together
// fit within patience, so that the caller hears the real cause and not "stalled".
func withRetries(next http.RoundTripper, patience time.Duration) http.RoundTripper {
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: next,
			// Redirects belong above authentication, which must see the new host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax:     retries,
		RetryWaitMin: firstWait,
		RetryWaitMax: patience / (retries + 1),
		CheckRetry:   shouldRetry,
		Backoff:      backoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

func shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if err != nil {
		return !lasting(err), nil
	}
	switch code := resp.StatusCode; code {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true, nil
	default:
		return code >= 500 && code != http.StatusNotImplemented, nil
	}
}

// lasting reports whether an error will still be there in a few seconds.
func lasting(err error) bool {
	_, ours := errors.AsType[*problem.Problem](err)
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	return ours || certificate || isTLSAlert(err)
}

func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

// backoff doubles, or follows Retry-After up to the cap. Jitter keeps a fleet
// that failed together from coming back together.
func backoff(first, limit time.Duration, attempt int, resp *http.Response) time.Duration {
	if asked := retryAfter(resp); asked > 0 {
		return min(min(asked, limit)+rand.N(first), limit)
	}
	wait := min(first<<attempt, limit)
	return wait/2 + rand.N(wait/2+1)
}

func retryAfter(resp *http.Response) time.Duration {
	if resp == nil {
		return 0
	}
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}
