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

// baseTransport sends one request once, and alone decides between HTTPS and plain HTTP.
type baseTransport struct {
	host   string
	config Config
	link   Link
	// foundPlain is set once a loopback registry has answered TLS in plain text.
	foundPlain atomic.Bool
	// lastDate is the registry's time in its last answer.
	lastDate atomic.Pointer[dateReading]
	// retryAt is the end of the wait that the last answer asked for.
	retryAt atomic.Pointer[time.Time]

	mu sync.Mutex
	// TLS sessions are cached by host name alone, and a token service often differs from the registry only by
	// its port. So each has its own pool.
	registry, others pool
}

// pool is connections, and the TLS sessions that outlive them.
type pool struct {
	// bulk is for layers, and speaks HTTP/1.1. Over HTTP/2 a dropped connection wastes several
	// times as many bytes, and a download holds up the polls that share its connection.
	small, bulk *http.Transport
	sessions    tls.ClientSessionCache
}

// isRegistry allows for the default port, which a redirect or a link may spell out.
func (t *baseTransport) isRegistry(target *url.URL) bool {
	port := map[string]string{"http": ":80", "https": ":443"}[target.Scheme]
	return strings.EqualFold(strings.TrimSuffix(target.Host, port), strings.TrimSuffix(t.host, port))
}

func (t *baseTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", t.link.UserAgent)
	if !t.isRegistry(req.URL) {
		if err := t.checkOtherHost(req.URL); err != nil {
			return nil, err
		}
		return t.send(req)
	}
	req.URL.Scheme = "https"
	req.URL.Host = t.host
	if t.plain() {
		req.URL.Scheme = "http"
	}
	resp, err := t.send(req)
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS && t.mayFallBack() {
		t.foundPlain.Store(true)
		// A request with a body cannot be replayed here; the retry layer does that.
		if req.Body == nil {
			req.URL.Scheme = "http"
			return t.send(req)
		}
	}
	return resp, err
}

func (t *baseTransport) plain() bool { return t.config.PlainHTTP || t.foundPlain.Load() }

func (t *baseTransport) mayFallBack() bool {
	return IsLoopback(&url.URL{Host: t.host}) && t.config.CAFile == "" && t.config.CertFile == ""
}

// checkOtherHost checks the address of a token service or of redirected storage,
// which the registry chose and the user did not.
func (t *baseTransport) checkOtherHost(target *url.URL) error {
	if addr, err := netip.ParseAddr(target.Hostname()); err == nil && addr.Unmap().IsLinkLocalUnicast() {
		message := fmt.Sprintf("%s referred tender to the link-local address %s, which is not allowed", t.host, addr)
		return problem.New(problem.SourceUnreachable, message).
			WithHint("check the URLs that the registry gives for its token service and its storage")
	}
	if target.Scheme == "https" || t.config.PlainHTTP || (t.plain() && IsLoopback(target)) {
		return nil
	}
	message := fmt.Sprintf("%s referred tender to %s://%s, which is not HTTPS", t.host, target.Scheme, target.Host)
	// plainHTTP turns TLS off for the registry itself, so it does not help with a registry that has TLS.
	hint := "configure the registry and its reverse proxy to give out https URLs, or " + portalHint
	if t.plain() {
		hint = "to allow that, set plainHTTP under registries in the config, or pass --plain-http"
	}
	return problem.New(problem.SourceUnreachable, message).WithHint(hint)
}

// IsLoopback reports whether an address is this machine's own.
func IsLoopback(target *url.URL) bool {
	addr, err := netip.ParseAddr(target.Hostname())
	return target.Hostname() == "localhost" || (err == nil && addr.IsLoopback())
}

func (t *baseTransport) send(req *http.Request) (*http.Response, error) {
	transport, err := t.transportFor(req)
	if err != nil {
		return nil, problem.New(problem.InvalidConfig, fmt.Sprintf("cannot load the TLS files for %s: %v", t.host, err))
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		if isPermanent(err) {
			t.resetSessions()
		} else {
			t.reset()
		}
		return nil, err
	}
	t.retryAt.Store(new(time.Now().Add(retryAfter(resp))))
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil && t.isRegistry(req.URL) {
		t.lastDate.Store(&dateReading{date: date, receivedAt: time.Now()})
	}
	return resp, nil
}

// reset drops pooled connections, which a dead link leaves looking alive, and
// makes the next request read the certificate files again.
func (t *baseTransport) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range []*pool{&t.registry, &t.others} {
		if p.small != nil {
			p.small.CloseIdleConnections()
			p.bulk.CloseIdleConnections()
			p.small, p.bulk = nil, nil
		}
	}
}

// resetSessions is reset that also drops the TLS sessions. A resumed session would keep using the old certificates.
func (t *baseTransport) resetSessions() {
	t.mu.Lock()
	t.registry.sessions, t.others.sessions = nil, nil
	t.mu.Unlock()
	t.reset()
}

// bulkKey marks the context of a layer's download.
type bulkKey struct{}

func (t *baseTransport) transportFor(req *http.Request) (*http.Transport, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &t.others
	if t.isRegistry(req.URL) {
		p = &t.registry
	}
	if p.small == nil {
		secure, err := tlsConfig(t.config, t.link)
		if err != nil {
			return nil, err
		}
		if p.sessions == nil {
			p.sessions = tls.NewLRUClientSessionCache(4)
		}
		secure.ClientSessionCache = p.sessions
		p.small = t.newTransport(secure.Clone(), true)
		p.bulk = t.newTransport(secure, false)
	}
	if req.Context().Value(bulkKey{}) != nil && req.URL.Scheme == "https" {
		return p.bulk, nil
	}
	return p.small, nil
}

func (t *baseTransport) newTransport(secure *tls.Config, http2 bool) *http.Transport {
	return &http.Transport{
		Proxy:                 proxy.FromEnvironment,
		DialContext:           t.dial,
		TLSClientConfig:       secure,
		TLSHandshakeTimeout:   time.Minute,
		ResponseHeaderTimeout: busyFactor * time.Minute, // for pushes; stallWatch ends the rest sooner
		// Routers on cellular and satellite links drop an idle connection within minutes, and tell neither end.
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: max(t.link.Connections, 4),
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
			return nil, fmt.Errorf("%s contains no PEM certificate", config.CAFile)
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
