package fakeregistry

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Registry is a running fake.
type Registry struct {
	// Host is its address.
	Host string

	profile        Profile
	inner          http.Handler
	front, storage *httptest.Server

	// mu is held for the whole of a request.
	mu           sync.Mutex
	repositories map[string]*repository
	requests     []Request
	writes       int
	pulls        int
	dropsAbove   int
}

type repository struct {
	exists, isMutable, isReadOnly bool
	// tags maps a tag to its digest, and manifests a digest to its content.
	tags      map[string]string
	manifests map[string]manifest
}

// Request is a request that the registry has answered, other than with a challenge.
type Request struct{ Method, Repository, Kind, Name string }

// Start starts a registry on loopback.
func Start(profile Profile) *Registry {
	r := &Registry{profile: profile, repositories: map[string]*repository{}}
	r.inner = registry.New(
		registry.Logger(log.New(io.Discard, "", 0)), registry.WithReferrersSupport(profile.HasReferrersAPI),
	)
	r.front = httptest.NewServer(r.locked(r.serve))
	r.storage = httptest.NewServer(r.locked(r.sendBlob))
	r.Host = r.front.Listener.Addr().String()
	return r
}

// Stop ends the registry.
func (r *Registry) Stop() {
	r.front.Close()
	r.storage.Close()
}

// AllowMoves exempts a repository from immutable tags.
func (r *Registry) AllowMoves(name string) { r.edit(name, func(p *repository) { p.isMutable = true }) }

// DenyWrites refuses every push to a repository.
func (r *Registry) DenyWrites(name string) { r.edit(name, func(p *repository) { p.isReadOnly = true }) }

// Create makes a repository, as its owner would in the registry's own interface.
func (r *Registry) Create(name string) { r.edit(name, func(p *repository) { p.exists = true }) }

// Requests returns the requests since the last call.
func (r *Registry) Requests() (all []Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all, r.requests = r.requests, nil
	return all
}

func (r *Registry) edit(name string, change func(*repository)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.repository(name))
}

func (r *Registry) repository(name string) *repository {
	if r.repositories[name] == nil {
		r.repositories[name] = &repository{tags: map[string]string{}, manifests: map[string]manifest{}}
	}
	return r.repositories[name]
}

func (r *Registry) locked(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		handler(w, req)
	}
}

var route = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags|referrers)/(.*)$`)

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	if req.URL.Path == tokenPath {
		r.issueToken(w, req)
		return
	}
	call := Request{Method: req.Method}
	if parts := route.FindStringSubmatch(req.URL.Path); parts != nil {
		call.Repository = parts[1]
		call.Kind = parts[2]
		call.Name = parts[3]
	}
	if !r.admit(w, req, call) {
		return
	}
	r.requests = append(r.requests, call)
	switch {
	case call.Kind == "tags":
		r.listTags(w, req, r.repository(call.Repository))
	case call.Kind == "manifests" && req.Method == http.MethodPut:
		r.putManifest(w, req, r.repository(call.Repository), call.Name)
	case call.Kind == "manifests" && req.Method == http.MethodGet:
		r.sendManifest(w, req)
	case call.Kind == "blobs" && req.Method == http.MethodGet && r.profile.RedirectsBlobs:
		http.Redirect(w, req, r.storage.URL+req.URL.Path+"?signature=secret", http.StatusTemporaryRedirect)
	case call.Kind == "blobs" && req.Method == http.MethodGet:
		r.sendBlob(w, req)
	default:
		r.inner.ServeHTTP(w, req)
	}
}

func (e Refusal) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.Status)
	entry := map[string]string{"code": e.Code, "message": e.Message, "detail": e.Detail}
	_ = json.NewEncoder(w).Encode(map[string][]map[string]string{"errors": {entry}}) // the client has left
}
