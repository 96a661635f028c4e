package kube

import (
	"context"
	"net/http"
	"time"
)

// dateKey is the key of a *time.Time in a request's context.
type dateKey struct{}

// withDate returns a context whose requests store the server's time in date. They must not overlap.
func withDate(ctx context.Context, date *time.Time) context.Context {
	return context.WithValue(ctx, dateKey{}, date)
}

// dateReader passes on the Date header of a response, which client-go's results do not show.
type dateReader struct{ next http.RoundTripper }

func newDateReader(next http.RoundTripper) http.RoundTripper { return dateReader{next} }

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if target, isWanted := request.Context().Value(dateKey{}).(*time.Time); isWanted && err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			*target = date
		}
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections behind the wrapper.
func (d dateReader) WrappedRoundTripper() http.RoundTripper { return d.next }
