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

	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	maxRetries     = 4
	initialBackoff = 250 * time.Millisecond
	// maxRetryAfter caps Retry-After.
	maxRetryAfter = time.Hour
)

// retrier is the only layer that repeats a request. All its waits together fit
// within stallTimeout, so that the caller gets the real cause and not "stalled".
type retrier struct {
	next         http.RoundTripper
	stallTimeout time.Duration
}

func (r retrier) RoundTrip(req *http.Request) (*http.Response, error) {
	deadline := time.Now().Add(r.stallTimeout * 4 / 5)
	return (&retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: r.next,
			// Redirects belong above authentication, which must see the new host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax:     maxRetries,
		RetryWaitMin: min(initialBackoff, r.stallTimeout/20),
		RetryWaitMax: r.stallTimeout / (maxRetries + 1),
		CheckRetry: func(ctx context.Context, resp *http.Response, err error) (bool, error) {
			// A longer wait is not cut short, but left to the caller; see Host.Pause.
			if asked := retryAfter(resp); asked > 0 && asked > time.Until(deadline) {
				return false, nil
			}
			return shouldRetry(ctx, resp, err)
		},
		Backoff:      backoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}).RoundTrip(req)
}

func shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if err != nil {
		return !isPermanent(err), nil
	}
	switch code := resp.StatusCode; code {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true, nil
	default:
		return code >= 500 && code != http.StatusNotImplemented && code != http.StatusNetworkAuthenticationRequired, nil
	}
}

// isPermanent reports whether an error will still be there in a few seconds.
func isPermanent(err error) bool {
	_, isProblem := errors.AsType[*problem.Problem](err)
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	return isProblem || certificate || isTLSAlert(err)
}

func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

// backoff doubles up to limit, or follows Retry-After. Jitter keeps a fleet
// that failed together from coming back together.
func backoff(first, limit time.Duration, attempt int, resp *http.Response) time.Duration {
	if asked := retryAfter(resp); asked > 0 {
		return asked + rand.N(first+1)
	}
	wait := min(first<<attempt, limit)
	return wait/2 + rand.N(wait/2+1)
}

// retryAfter returns the wait that a refusal asks for, up to maxRetryAfter.
func retryAfter(resp *http.Response) time.Duration {
	if resp == nil || resp.StatusCode < http.StatusBadRequest {
		return 0
	}
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// A date is by the server's clock, and ours may say 1970.
	now, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(at.Sub(now), 0), maxRetryAfter)
}

// waitToRetry backs off after a response's body broke off. It returns an error if the request should not be repeated.
func (r *Repository) waitToRetry(ctx context.Context, cause error, try int) error {
	if statusOf(cause) == 0 {
		r.host.base.reset()
	}
	if _, stalled := errors.AsType[stallError](cause); stalled || try >= maxRetries {
		return r.Explain(cause)
	}
	return r.sleep(ctx, try)
}

func (r *Repository) sleep(ctx context.Context, try int) error {
	select {
	case <-time.After(backoff(initialBackoff, r.host.stallTimeout/(maxRetries+1), try, nil)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
