package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Apply makes a forced server-side apply, and returns the object as it then is.
func (c *Client) Apply(ctx context.Context, ref Ref, body []byte) (*Live, []string, error) {
	return c.apply(ctx, ref, body, false)
}

// DryRun returns what Apply would, and changes nothing.
func (c *Client) DryRun(ctx context.Context, ref Ref, body []byte) (*Live, []string, error) {
	return c.apply(ctx, ref, body, true)
}

func (c *Client) apply(ctx context.Context, ref Ref, body []byte, dryRun bool) (*Live, []string, error) {
	whole := Depth(!dryRun).whole(ref)
	request := c.rest.Patch(types.ApplyYAMLPatchType).AbsPath(ref.path()).Body(body).
		Param("fieldManager", Manager).Param("force", "true").Param("fieldValidation", metav1.FieldValidationStrict).
		SetHeader("Accept", accept(whole, acceptMetadata))
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	answer, warnings, err := c.do(ctx, request)
	if err != nil {
		return nil, warnings, err
	}
	live, err := reduce(ref, answer, whole)
	return live, warnings, err
}

// CreateNamespace makes a bare Namespace, unless it exists.
func (c *Client) CreateNamespace(ctx context.Context, name string) error {
	body, err := json.Marshal(metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name},
	})
	if err != nil {
		return err
	}
	request := c.rest.Post().AbsPath(NamespaceRef("").path()).Param("fieldManager", Manager).SetHeader("Content-Type", "application/json")
	if _, _, err = c.do(ctx, request.Body(body)); Classify(err) == Conflict {
		return nil
	}
	return err
}

// Delete deletes the object that was seen, and fails with a Conflict if it has
// changed or been replaced since.
func (c *Client) Delete(ctx context.Context, ref Ref, seen *Live, propagation metav1.DeletionPropagation) error {
	uid := types.UID(seen.UID)
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: &seen.ResourceVersion},
		PropagationPolicy: &propagation,
	})
	if err != nil {
		return err
	}
	_, _, err = c.do(ctx, c.rest.Delete().AbsPath(ref.path()).SetHeader("Content-Type", "application/json").Body(body))
	return err
}

// Unmark removes one label and one annotation from the object that was seen.
func (c *Client) Unmark(ctx context.Context, ref Ref, seen *Live, label, annotation string) error {
	return c.mergePatch(ctx, ref, map[string]any{"metadata": map[string]any{
		"resourceVersion": seen.ResourceVersion,
		"labels":          map[string]any{label: nil},
		"annotations":     map[string]any{annotation: nil},
	}})
}

func (c *Client) mergePatch(ctx context.Context, ref Ref, patch map[string]any) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	request := c.rest.Patch(types.MergePatchType).AbsPath(ref.path()).Param("fieldManager", Manager).SetHeader("Accept", acceptMetadata)
	_, _, err = c.do(ctx, request.Body(body))
	return err
}
