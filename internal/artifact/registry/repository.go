// Package registry speaks the OCI distribution protocol to one repository.
//
// Every request goes through one stack, so credentials, CA and proxy apply to
// signatures and tokens as they do to layers:
//
//	redirects → authentication → retries → choice of scheme → TLS
//
// Its errors are *problem.Problem values that hold no credential or signed link.
package registry

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/tender-edge/tender/internal/base/watchdog"
)

// Config is how to reach a registry. Files are read again after any failure.
type Config struct {
	PlainHTTP              bool
	CAFile                 string
	CertFile, KeyFile      string
	Username, PasswordFile string
	// Login, if set, is asked before Docker's config. It returns nil if it has no login for the registry.
	Login func() (*authn.AuthConfig, error)
}

// Host is a registry, with the connections that its repositories share.
type Host struct {
	name         string
	config       Config
	stallTimeout time.Duration
	base         *baseTransport
	retrying     http.RoundTripper
	cache        contentCache
	// ignoresHead is set once a HEAD request has not given a manifest's digest.
	ignoresHead atomic.Bool

	mu           sync.Mutex
	repositories map[[2]string]*Repository
}

// NewHost returns the registry at name, a host with an optional port.
func NewHost(name string, config Config, link Link) *Host {
	base := &baseTransport{host: name, config: config, link: link}
	return &Host{
		name: name, config: config, stallTimeout: link.StallTimeout,
		base: base, retrying: retrier{base, link.StallTimeout},
		repositories: map[[2]string]*Repository{},
	}
}

// Repository is one repository of a Host, with its login.
type Repository struct {
	host *Host
	path string
	// origin is the registry that a mirror is asked to stand in for.
	origin string
	client *http.Client
	login  *login
	// isWritable is set if the login asks to push.
	isWritable bool
	// listStyle is the cheapest way to list tags that Tags has found so far.
	listStyle atomic.Int32
}

// Repository returns the repository at path. Its token is kept between calls.
// origin is empty unless the host is to act as another's proxy.
func (h *Host) Repository(path, origin string) *Repository {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := [2]string{path, origin}
	if h.repositories[key] == nil {
		h.repositories[key] = h.newRepository(path, "pull")
		h.repositories[key].origin = origin
	}
	return h.repositories[key]
}

// Writable returns the repository at path, with a login that asks to push.
func (h *Host) Writable(path string) *Repository {
	r := h.newRepository(path, "pull,push")
	r.isWritable = true
	return r
}

func (h *Host) newRepository(path, actions string) *Repository {
	login := &login{host: h, path: path, scope: "repository:" + path + ":" + actions}
	return &Repository{host: h, path: path, client: &http.Client{Transport: login}, login: login}
}

// Host returns the repository's registry.
func (r *Repository) Host() *Host { return r.host }

// Transport returns the repository's stack, for libraries that make their own requests.
func (r *Repository) Transport() http.RoundTripper { return r.client.Transport }

func (r *Repository) String() string { return r.host.name + "/" + r.path }

func (r *Repository) url(kind, name string) *url.URL {
	target := &url.URL{Scheme: "https", Host: r.host.name, Path: "/v2/" + r.path + "/" + kind + "/" + name}
	if r.origin != "" {
		target.RawQuery = url.Values{"ns": {r.origin}}.Encode()
	}
	return target
}

// request returns a 2xx response, whose body fails once it stalls.
func (r *Repository) request(
	ctx context.Context, method string, target *url.URL, header http.Header,
) (*http.Response, error) {
	return r.send(ctx, method, target, header, nil)
}

// send is request with a body.
func (r *Repository) send(
	ctx context.Context, method string, target *url.URL, header http.Header, body []byte,
) (*http.Response, error) {
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(body)
	}
	defer watchdog.Heartbeat(ctx)
	ctx, watch := watchForStall(ctx, r.host.stallTimeout)
	req, err := http.NewRequestWithContext(ctx, method, target.String(), content)
	if err != nil {
		watch.stop()
		return nil, err
	}
	for key, values := range header {
		req.Header[key] = values
	}
	resp, err := r.client.Do(req)
	if err != nil {
		watch.stop()
		return nil, r.Explain(err)
	}
	watch.body = resp.Body
	resp.Body = watch
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, r.responseError(resp)
	}
	return resp, nil
}

// APIHost returns the address of a registry's API. Only Docker Hub's differs from its name.
func APIHost(host string) string {
	if host == "docker.io" {
		return "index.docker.io"
	}
	return host
}
