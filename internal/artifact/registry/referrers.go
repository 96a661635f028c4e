package registry

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/base/problem"
)

// ReferrersTag is where a registry with no referrers API keeps an index of what refers to digest.
func ReferrersTag(digest string) string { return strings.Replace(digest, ":", "-", 1) }

// Referrers lists what the referrers API says refers to digest. It is empty for a registry without that API.
func (r *Repository) Referrers(ctx context.Context, digest string) ([]Descriptor, error) {
	all, _, err := r.referrers(ctx, digest)
	return all, err
}

// HasReferrersAPI finds out by asking for the referrers of a manifest.
func (r *Repository) HasReferrersAPI(ctx context.Context, digest string) (bool, error) {
	_, hasAPI, err := r.referrers(ctx, digest)
	return hasAPI, err
}

func (r *Repository) referrers(ctx context.Context, digest string) (all []Descriptor, hasAPI bool, err error) {
	p := &pager{repository: r, limits: siteLimits}
	for next := r.url("referrers", digest); next != nil && err == nil; {
		var data []byte
		data, next, err = p.read(ctx, next)
		page, isIndex := ParseManifest(data)
		all = append(all, page.Manifests...)
		hasAPI = hasAPI || isIndex
	}
	// Registries without the API answer with many different statuses.
	switch status := statusOf(err); {
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return nil, false, err
	case status/100 == 4, status == http.StatusNotImplemented:
		return nil, false, nil
	}
	return all, hasAPI, err
}

// referrersIndex leaves its entries as other tools have written them.
type referrersIndex struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     string            `json:"mediaType"`
	Manifests     []json.RawMessage `json:"manifests"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

// ListReferrers adds manifests that the repository has to the index under the ReferrersTag of subject.
func (r *Repository) ListReferrers(ctx context.Context, subject string, added []Descriptor) error {
	tag := ReferrersTag(subject)
	listed, raw, err := r.Manifest(ctx, tag)
	if err != nil && !problem.Is(err, problem.SourceNotFound) {
		return err
	}
	var old referrersIndex
	_ = json.Unmarshal(raw, &old) // it has been parsed once, or is absent
	index := referrersIndex{SchemaVersion: 2, MediaType: indexType, Annotations: old.Annotations}
	for i, entry := range listed.Manifests {
		// A registry refuses an index that names a manifest which it has collected.
		exists, err := r.has(ctx, entry.Digest)
		if err != nil {
			return err
		}
		if exists {
			index.Manifests = append(index.Manifests, old.Manifests[i])
		}
	}
	for _, entry := range added {
		data, _ := json.Marshal(entry) // text and numbers always encode
		index.Manifests = append(index.Manifests, data)
	}
	data, _ := json.Marshal(index)
	return r.PutManifest(ctx, tag, indexType, data)
}

func (r *Repository) has(ctx context.Context, digest string) (bool, error) {
	if !ociname.IsDigest(digest) {
		return true, nil // another tool's entry that tender cannot check must stay
	}
	_, err := r.Resolve(ctx, digest)
	if problem.Is(err, problem.SourceNotFound) {
		return false, nil
	}
	return err == nil, err
}
