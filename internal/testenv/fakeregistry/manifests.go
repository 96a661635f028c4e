package fakeregistry

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
)

type descriptor struct{ MediaType, Digest string }

type manifest struct {
	MediaType, ArtifactType string
	Config, Subject         descriptor
	Layers, Manifests       []descriptor
}

func (m manifest) mediaTypes() []string {
	all := []string{m.MediaType, m.ArtifactType, m.Config.MediaType}
	for _, layer := range m.Layers {
		all = append(all, layer.MediaType)
	}
	return slices.DeleteFunc(all, func(mediaType string) bool { return mediaType == "" })
}

func (r *Registry) putManifest(w http.ResponseWriter, req *http.Request, p *repository, reference string) {
	raw, err := io.ReadAll(req.Body)
	var m manifest
	if err != nil || json.Unmarshal(raw, &m) != nil {
		Refusal{http.StatusBadRequest, "MANIFEST_INVALID", "manifest invalid", ""}.send(w)
		return
	}
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(raw))
	if refusal := r.validate(p, reference, digest, m); refusal != nil {
		refusal.send(w)
		return
	}
	p.exists = true
	p.manifests[digest] = m
	if !strings.HasPrefix(reference, "sha256:") {
		p.tags[reference] = digest
	}
	if r.profile.HasReferrersAPI && m.Subject.Digest != "" {
		w.Header().Set("OCI-Subject", m.Subject.Digest)
	}
	req.Body = io.NopCloser(bytes.NewReader(raw))
	r.inner.ServeHTTP(w, req)
}

// validate returns why a manifest is not stored, or nil.
func (r *Registry) validate(p *repository, reference, digest string, m manifest) *Refusal {
	r.writes++
	if every := r.profile.ThrottleEvery; every > 0 && r.writes%every == 0 {
		return &Refusal{http.StatusTooManyRequests, "TOOMANYREQUESTS", "Rate exceeded", ""}
	}
	for _, mediaType := range m.mediaTypes() {
		if r.profile.MediaTypes != nil && !slices.Contains(r.profile.MediaTypes, mediaType) {
			detail := "unknown media type: " + mediaType
			return &Refusal{http.StatusBadRequest, "MANIFEST_INVALID", "manifest invalid", detail}
		}
	}
	for _, child := range m.Manifests {
		if _, exists := p.manifests[child.Digest]; !exists {
			return &Refusal{http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN", "blob unknown to registry", child.Digest}
		}
	}
	if old, exists := p.tags[reference]; exists && old != digest && !p.isMutable {
		return r.profile.Immutable
	}
	return nil
}

func (r *Registry) sendManifest(w http.ResponseWriter, req *http.Request) {
	if limit := r.profile.PullLimit; limit > 0 && r.pulls >= limit {
		w.Header().Set("Retry-After", "21600")
		Refusal{http.StatusTooManyRequests, "TOOMANYREQUESTS", "You have reached your pull rate limit.", ""}.send(w)
		return
	}
	r.inner.ServeHTTP(w, req)
	if w.Header().Get("Docker-Content-Digest") != "" {
		r.pulls++
	}
}

// CollectGarbage deletes the manifests that no tag leads to, as a retention policy does, and counts them.
func (r *Registry) CollectGarbage() (deleted int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, p := range r.repositories {
		kept := map[string]bool{}
		for _, digest := range p.tags {
			r.mark(p, digest, kept)
		}
		for digest := range p.manifests {
			if kept[digest] {
				continue
			}
			delete(p.manifests, digest)
			req := httptest.NewRequest(http.MethodDelete, "/v2/"+name+"/manifests/"+digest, nil)
			r.inner.ServeHTTP(httptest.NewRecorder(), req)
			deleted++
		}
	}
	return deleted
}

func (r *Registry) mark(p *repository, digest string, kept map[string]bool) {
	if kept[digest] {
		return
	}
	kept[digest] = true
	for _, child := range p.manifests[digest].Manifests {
		r.mark(p, child.Digest, kept)
	}
	for referrer, m := range p.manifests {
		if r.profile.HasReferrersAPI && m.Subject.Digest == digest {
			r.mark(p, referrer, kept)
		}
	}
}
