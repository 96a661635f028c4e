package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// handoverManager keeps a replica count that no manifest sets any more.
const handoverManager = "tender-handover"

// conflictTries bounds the race with a controller that keeps updating an object.
const conflictTries = 5

// TakeOver makes the fields of the given managers ours, so that the next apply
// removes those that the manifest lacks. A forced apply alone leaves them.
func (c *Client) TakeOver(ctx context.Context, ref Ref, managers []string) error {
	for try := 1; ; try++ {
		body, err := c.get(ctx, ref, acceptMetadata)
		var head objectHead
		if body == nil || json.Unmarshal(body, &head) != nil {
			return err
		}
		merged, changed := mergeEntries(head.Metadata.ManagedFields, managers)
		if !changed {
			return nil
		}
		err = c.mergePatch(ctx, ref, map[string]any{"metadata": map[string]any{
			"resourceVersion": head.Metadata.ResourceVersion, "managedFields": merged,
		}})
		if Classify(err) != Conflict || try == conflictTries {
			return err
		}
	}
}

func mergeEntries(entries []managedEntry, managers []string) (merged []managedEntry, changed bool) {
	taken := func(e managedEntry) bool {
		return e.Subresource == "" && !e.ours() && slices.Contains(managers, e.Manager)
	}
	first := slices.IndexFunc(entries, taken)
	if first < 0 {
		return entries, false
	}
	base := entries[first]
	if i := slices.IndexFunc(entries, managedEntry.ours); i >= 0 {
		base = entries[i]
	}
	fields := fieldSet{}
	for _, entry := range entries {
		var more fieldSet
		// Paths mean something only within one version.
		if (taken(entry) || entry.ours()) && entry.APIVersion == base.APIVersion && json.Unmarshal(entry.FieldsV1, &more) == nil {
			fields.add(more)
			changed = changed || taken(entry)
		} else {
			merged = append(merged, entry)
		}
	}
	base.Manager, base.Operation = Manager, string(metav1.ManagedFieldsOperationApply)
	base.FieldsV1, _ = json.Marshal(fields) // nested maps always encode
	return append(merged, base), changed
}

// add is a union. An empty node means "this field"; one with children says so by ".".
func (s fieldSet) add(more fieldSet) {
	for key, theirs := range more {
		ours, known := s[key]
		if !known {
			s[key] = theirs
			continue
		}
		if (len(ours) == 0) != (len(theirs) == 0) {
			ours["."] = fieldSet{}
		}
		ours.add(theirs)
	}
}

// HandOverReplicas gives spec.replicas a second owner, so that it keeps its
// value when we stop sending it. It would otherwise fall to 1.
func (c *Client) HandOverReplicas(ctx context.Context, ref Ref, replicas int64, force bool) error {
	body, err := json.Marshal(map[string]any{
		"apiVersion": strings.TrimPrefix(ref.Group+"/"+ref.Version, "/"), "kind": ref.Kind,
		"metadata": map[string]any{"name": ref.Name}, "spec": map[string]any{"replicas": replicas},
	})
	if err != nil {
		return err
	}
	request := c.rest.Patch(types.ApplyYAMLPatchType).AbsPath(ref.path()).Body(body).Param("fieldManager", handoverManager).SetHeader("Accept", acceptMetadata)
	if force {
		request.Param("force", "true")
	}
	// A conflict means that somebody has just scaled it, and so owns the field.
	if _, _, err = c.do(ctx, request); Classify(err) == Conflict {
		return nil
	}
	return err
}

// ClearRollingUpdate changes a workload's strategy, and removes the block that
// the server defaulted for the old one. Nobody owns that, so no apply can.
func (c *Client) ClearRollingUpdate(ctx context.Context, ref Ref, field, strategy string) error {
	err := c.mergePatch(ctx, ref, map[string]any{"spec": map[string]any{field: map[string]any{"type": strategy, "rollingUpdate": nil}}})
	if err != nil {
		return err
	}
	// The patch is on record as a second owner, which would keep the strategy for good.
	return c.TakeOver(ctx, ref, []string{Manager})
}
