package registry

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tender-edge/tender/internal/base/problem"
)

// Tag points a tag to a manifest that the repository has.
func (r *Repository) Tag(ctx context.Context, digest, tag string) error {
	manifest, raw, err := r.Manifest(ctx, digest)
	if err != nil {
		return err
	}
	return r.ExplainTagging(ctx, tag, r.PutManifest(ctx, tag, Describe(manifest, raw).MediaType, raw))
}

// PutManifest stores a manifest under a tag, or under its digest.
func (r *Repository) PutManifest(ctx context.Context, reference, mediaType string, raw []byte) error {
	return r.create(ctx, r.url("manifests", reference), mediaType, raw)
}

// EnsureBlob is PutBlob, unless the repository has the blob.
func (r *Repository) EnsureBlob(ctx context.Context, blob []byte) error {
	resp, err := r.send(ctx, http.MethodHead, r.url("blobs", Digest(blob)), nil, nil)
	if err != nil {
		return r.PutBlob(ctx, blob)
	}
	drain(resp)
	return nil
}

// PutBlob uploads a small blob in one piece.
func (r *Repository) PutBlob(ctx context.Context, blob []byte) error {
	resp, err := r.send(ctx, http.MethodPost, r.url("blobs", "uploads/"), nil, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	target, err := resp.Location()
	if err != nil {
		return r.notARegistry("the URL for an upload")
	}
	query := target.Query()
	query.Set("digest", Digest(blob))
	target.RawQuery = query.Encode()
	return r.create(ctx, target, "application/octet-stream", blob)
}

// create takes nothing but 201 for success, since a captive portal answers 200 to anything.
func (r *Repository) create(ctx context.Context, target *url.URL, contentType string, body []byte) error {
	resp, err := r.send(ctx, http.MethodPut, target, http.Header{"Content-Type": {contentType}}, body)
	if err != nil {
		return err
	}
	drain(resp)
	if resp.StatusCode != http.StatusCreated {
		return r.notARegistry("a confirmation of the upload (201 Created)")
	}
	return nil
}

// ExplainTagging adds the likely cause to the error of writing a tag, if the tag exists and the write was refused.
func (r *Repository) ExplainTagging(ctx context.Context, tag string, err error) error {
	if !IsRefusal(err) {
		return err
	}
	if _, lookup := r.Resolve(ctx, tag); lookup != nil {
		return err
	}
	refusal := problem.From(err, "")
	hint := fmt.Sprintf("the tag %s already exists; if the repository has immutable tags, "+
		"allow this tag to be overwritten, or use another tag", tag)
	p := problem.New(refusal.Code, refusal.Message).WithHint(joinHints(hint, refusal.Hint))
	return &statusError{status: statusOf(err), problem: p}
}

// IsRefusal reports whether the registry has understood a write, and will not allow it.
// Registries have no common answer for an immutable tag: each of these is in use.
func IsRefusal(err error) bool {
	switch statusOf(err) {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusConflict,
		http.StatusPreconditionFailed:
		return true
	default:
		return false
	}
}
