package registry

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/proxy"
)

// wire sends one request once, and alone decides between HTTPS and plain HTTP.
type wire struct {
	host   string
	config Config
	link   Link
	// foundPlain is set once a loopback registry has answered TLS in plain text.
	foundPlain atomic.Bool
	// ahead is how far the registry's clock is ahead of ours.
	ahead atomic.Pointer[time.Duration]
	// quietUntil is the end of the wait that the last answer asked for.
	quietUntil atomic.Pointer[time.Time]

	mu sync.Mutex
	// Sessions are filed by host name alone, and a token service often differs only by its port.
	registry, others pool
}

// pool is connections, and the TLS sessions that outlive them.
type pool struct {
	// bulk is for layers, and speaks HTTP/1.1. Over HTTP/2 each drop wastes several
	// times as much, and a download holds up the polls that share its connection.
	small, bulk *http.Transport
	sessions    tls.ClientSessionCache
}

// isRegistry allows for the default port, which a redirect or a link may spell out.
func (w *wire) isRegistry(target *url.URL) bool {
	port := map[string]string{"http": ":80", "https": ":443"}[target.Scheme]
	return strings.EqualFold(strings.TrimSuffix(target.Host, port), strings.TrimSuffix(w.host, port))
}

func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", w.link.UserAgent)
	if !w.isRegistry(req.URL) {
		if err := w.allowOther(req.URL); err != nil {
			return nil, err
		}
		return w.send(req)
	}
	req.URL.Scheme, req.URL.Host = "https", w.host
	if w.plain() {
		req.URL.Scheme = "http"
	}
	resp, err := w.send(req)
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS && w.mayFallBack() {
		w.foundPlain.Store(true)
		// A request with a body cannot be replayed here; the retry layer does that.
		if req.Body == nil {
			req.URL.Scheme = "http"
			return w.send(req)
		}
	}
	return resp, err
}

func (w *wire) plain() bool { return w.config.PlainHTTP || w.foundPlain.Load() }

func (w *wire) mayFallBack() bool {
	return IsLoopback(&url.URL{Host: w.host}) && w.config.CAFile == "" && w.config.CertFile == ""
}

// allowOther judges the address of a token service or of redirected storage,
// which the registry chose and the user did not.
func (w *wire) allowOther(target *url.URL) error {
	if addr, err := netip.ParseAddr(target.Hostname()); err == nil && addr.Unmap().IsLinkLocalUnicast() {
		return problem.New(problem.SourceUnreachable, fmt.Sprintf("%s points to the link-local address %s, which is never followed", w.host, addr))
	}
	if target.Scheme == "https" || w.config.PlainHTTP || (w.plain() && IsLoopback(target)) {
		return nil
	}
	return problem.New(problem.SourceUnreachable, fmt.Sprintf("%s points to %s://%s, which is not HTTPS", w.host, target.Scheme, target.Host)).
		WithHint("a captive portal may be in the way; if the registry means it, set plainHTTP for it")
}

// IsLoopback reports whether an address is this machine's own.
func IsLoopback(target *url.URL) bool {
	addr, err := netip.ParseAddr(target.Hostname())
	return target.Hostname() == "localhost" || (err == nil && addr.IsLoopback())
}

func (w *wire) send(req *http.Request) (*http.Response, error) {
	transport, err := w.current(req)
	if err != nil {
		return nil, problem.New(problem.InvalidConfig, fmt.Sprintf("registry %s: %v", w.host, err))
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		if lasting(err) {
			w.forget()
		} else {
			w.reset()
		}
		return nil, err
	}
	w.quietUntil.Store(new(time.Now().Add(retryAfter(resp))))
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil && w.isRegistry(req.URL) {
		w.ahead.Store(new(time.Until(date)))
	}
	return resp, nil
}

// reset drops pooled connections, which a dead link leaves looking alive, and
// makes the next request read the certificate files again.
func (w *wire) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range []*pool{&w.registry, &w.others} {
		if p.small != nil {
			p.small.CloseIdleConnections()
			p.bulk.CloseIdleConnections()
			p.small, p.bulk = nil, nil
		}
	}
}

// forget also drops the sessions, which stand for the certificates that began them.
func (w *wire) forget() {
	w.mu.Lock()
	w.registry.sessions, w.others.sessions = nil, nil
	w.mu.Unlock()
	w.reset()
}

// bulkKey marks the context of a layer's download.
type bulkKey struct{}

func (w *wire) current(req *http.Request) (*http.Transport, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &w.others
	if w.isRegistry(req.URL) {
		p = &w.registry
	}
	if p.small == nil {
		secure, err := tlsConfig(w.config, w.link)
		if err != nil {
			return nil, err
		}
		if p.sessions == nil {
			p.sessions = tls.NewLRUClientSessionCache(4)
		}
		secure.ClientSessionCache = p.sessions
		p.small = w.newTransport(secure.Clone(), true)
		p.bulk = w.newTransport(secure, false)
	}
	if req.Context().Value(bulkKey{}) != nil && req.URL.Scheme == "https" {
		return p.bulk, nil
	}
	return p.small, nil
}

func (w *wire) newTransport(secure *tls.Config, http2 bool) *http.Transport {
	return &http.Transport{
		Proxy:                 proxy.FromEnvironment,
		DialContext:           w.dial,
		TLSClientConfig:       secure,
		TLSHandshakeTimeout:   time.Minute,
		ResponseHeaderTimeout: crowding * time.Minute, // for pushes; stallWatch ends the rest sooner
		// Routers on such links forget a connection within minutes, and say nothing.
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: max(w.link.Connections, 4),
		ForceAttemptHTTP2:   http2,
	}
}

func tlsConfig(config Config, link Link) (*tls.Config, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if link.NoPostQuantum {
		secure.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}
	}
	if config.CAFile != "" {
		pem, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, err
		}
		// The system's roots stay, for a registry that redirects to public storage.
		if secure.RootCAs, err = x509.SystemCertPool(); err != nil {
			secure.RootCAs = x509.NewCertPool()
		}
		if !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", config.CAFile)
		}
	}
	if config.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(config.CertFile, config.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("client certificate %s: %w", config.CertFile, err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}
