package registry

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Link is what all the hosts of a client share.
type Link struct {
	UserAgent string
	// StallTimeout is how long a request may make no progress.
	StallTimeout time.Duration
	// Connections is how many are kept open to a host. Default: 4.
	Connections int
	// Limit, if set, limits the rate at which bytes are received.
	Limit *rate.Limiter
	// NoPostQuantum leaves the post-quantum key share out of each TLS handshake, which saves 2.3 kB.
	NoPostQuantum bool
	// Count, if set, is told of all bytes, those of token services and of redirects too.
	Count func(host string, sent, received int)
}

// NewLimit returns a Link's Limit, or nil for 0.
func NewLimit(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(bytesPerSecond/10, minProgressBytes), 64<<10)))
}

// dial counts and rate-limits below TLS, since that is what a metered link charges for.
func (t *baseTransport) dial(ctx context.Context, network, address string) (net.Conn, error) {
	// Keep-alive probes cost bytes too; stallWatch does their job.
	conn, err := (&net.Dialer{Timeout: time.Minute, KeepAlive: -1}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if tcp, ok := conn.(*net.TCPConn); ok && t.link.Limit != nil {
		// The kernel would otherwise receive megabytes ahead of the limit. Two seconds' worth is enough for a
		// satellite's latency.
		_ = tcp.SetReadBuffer(int(min(max(t.link.Limit.Limit(), 4<<10), 4<<20))) // Linux doubles it
	}
	return &countedConn{Conn: conn, base: t}, nil
}

type countedConn struct {
	net.Conn
	base     *baseTransport
	received atomic.Int64
}

func (c *countedConn) Read(p []byte) (int, error) {
	limit := c.base.link.Limit
	if limit != nil {
		p = p[:min(len(p), limit.Burst())]
	}
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	c.count(0, n)
	if limit != nil {
		time.Sleep(limit.ReserveN(time.Now(), n).Delay())
	}
	return n, err
}

func (c *countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.count(n, 0)
	return n, err
}

func (c *countedConn) count(sent, received int) {
	if count := c.base.link.Count; count != nil {
		count(c.base.host, sent, received)
	}
}

// dateReading is a Date header. receivedAt has a monotonic time, so the reading stays right if our clock is set.
type dateReading struct{ date, receivedAt time.Time }

// Clock returns the current time according to the registry's last answer, or the zero time.
func (h *Host) Clock() time.Time {
	if last := h.base.lastDate.Load(); last != nil {
		return last.date.Add(time.Since(last.receivedAt))
	}
	return time.Time{}
}

// Pause returns what is left of the wait that the registry's last answer asked for.
func (h *Host) Pause() time.Duration {
	if until := h.base.retryAt.Load(); until != nil {
		return max(time.Until(*until), 0)
	}
	return 0
}
