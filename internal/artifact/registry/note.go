package registry

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tender-edge/tender/internal/base/problem"
)

// NoteAnnotation holds a note: a small document inside a manifest, so that one request reads or writes it.
const NoteAnnotation = "tender/envelope"

// EnvelopeType is DSSE's own media type. It is the artifact type of a signed note,
// since GitLab refuses any type that is not on its list.
const EnvelopeType = "application/vnd.dsse.envelope.v1+json"

// PutNote tags a note. Only the first in a repository takes more than one request.
// layers are blobs that the repository has, and that must stay for as long as the note does.
func (r *Repository) PutNote(ctx context.Context, tag, artifactType string, note []byte, layers ...Descriptor) error {
	manifest, _ := Artifact{
		ArtifactType: artifactType, Config: Empty(), Layers: append([]Descriptor{Empty()}, layers...),
		Annotations: map[string]string{NoteAnnotation: string(note)},
	}.Encode()
	put := func() error { return r.PutManifest(ctx, tag, manifestType, manifest) }
	err := put()
	if status := statusOf(err); status != http.StatusBadRequest && status != http.StatusNotFound {
		return r.ExplainTagging(ctx, tag, err)
	}
	if err := r.PutBlob(ctx, []byte(NoContent)); err != nil {
		return err
	}
	return r.ExplainTagging(ctx, tag, put())
}

// Post sends a document to a webhook on the host. Its path may be a secret, so no error has it.
func (h *Host) Post(ctx context.Context, target *url.URL, contentType, token string, body []byte) error {
	header := http.Header{"Content-Type": {contentType}}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	// A redirected POST becomes a GET, whose success would say nothing.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	hook := &Repository{host: h, path: "…", client: &http.Client{Transport: h.retrying, CheckRedirect: noRedirect}}
	resp, err := hook.send(ctx, http.MethodPost, target, header, body)
	if status := statusOf(err); status != 0 {
		message := fmt.Sprintf("the webhook at %s answered %d %s", h.name, status, http.StatusText(status))
		return problem.New(problem.SourceUnreachable, message).
			WithHint("check the webhook's log, and the settings url and tokenFile under report in the config; " +
				"tender does not follow redirects")
	} else if err != nil {
		return err
	}
	drain(resp)
	return nil
}
