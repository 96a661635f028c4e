package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

func dryRun(request *rest.Request) *rest.Request { return request.Param("dryRun", metav1.DryRunAll) }

// DryRun returns the metadata and the warnings that Apply would give. It changes nothing.
func (c *Client) DryRun(ctx context.Context, p Payload) (*Live, []string, error) {
	answer, warnings, err := c.do(ctx, dryRun(c.applyRequest(p)))
	if err != nil {
		return nil, warnings, err
	}
	live, err := decodeMetadata(p.Ref, answer)
	return live, warnings, err
}

// Preview returns the JSON that Apply would give. It changes nothing.
func (c *Client) Preview(ctx context.Context, p Payload) ([]byte, error) {
	answer, _, err := c.do(ctx, dryRun(c.applyRequest(p)).SetHeader("Accept", acceptWhole))
	return answer, err
}

// PreviewUpdate returns the JSON that a PUT of the whole object would give. It changes nothing.
func (c *Client) PreviewUpdate(ctx context.Context, ref Ref, object []byte) ([]byte, error) {
	request := c.rest.Put().AbsPath(ref.path()).Body(object).
		SetHeader("Content-Type", "application/json").
		SetHeader("Accept", acceptWhole)
	answer, _, err := c.do(ctx, dryRun(request))
	return answer, err
}

// DryRunReplace returns the error that the server would give for replacing the object's content with the payload's,
// with no merge. It sends a JSON patch, so that it needs no other permission than an apply does.
func (c *Client) DryRunReplace(ctx context.Context, p Payload) error {
	current, err := c.Read(ctx, p.Ref)
	if err != nil {
		return err
	}
	var before, after map[string]json.RawMessage
	if json.Unmarshal(current, &before) != nil || json.Unmarshal(p.Body, &after) != nil {
		return nil // The object is gone, so there is nothing to replace.
	}
	body, err := json.Marshal(replaceContent(before, after))
	if err != nil {
		return err
	}
	return c.send(ctx, dryRun(c.patchRequest(types.JSONPatchType, p.Ref, body)))
}

type patchOperation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// replaceContent returns a JSON patch that replaces all top-level fields except metadata and status.
func replaceContent(before, after map[string]json.RawMessage) []patchOperation {
	isContent := func(key string) bool { return key != "metadata" && key != "status" }
	var patch []patchOperation
	for key := range before {
		if after[key] == nil && isContent(key) {
			patch = append(patch, patchOperation{Op: "remove", Path: "/" + key})
		}
	}
	for key, value := range after {
		if isContent(key) {
			patch = append(patch, patchOperation{Op: "add", Path: "/" + key, Value: value})
		}
	}
	return patch
}

// ProveCreate returns nil if the server would create the object, were its name free. It changes nothing.
// The server validates an object before it checks the name, so a Conflict means that the object is valid.
func (c *Client) ProveCreate(ctx context.Context, p Payload) error {
	request := c.postRequest(p.Ref.collectionPath(), p.Body).Param("fieldValidation", p.fieldValidation())
	return ignoreConflict(c.send(ctx, dryRun(request)))
}
