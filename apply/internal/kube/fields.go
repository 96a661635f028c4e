package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// handoverManager keeps a replica count that no manifest sets any more, and the size of a claim that cannot go back.
const handoverManager = "tender-handover"

// conflictTries bounds the race with a controller that keeps updating an object.
const conflictTries = 5

// handManagers are those of edits made by hand. That of `kubectl create`, which
// owns an object's defaults, is not among them.
var handManagers = []string{
	"kubectl-edit", "kubectl-patch", "kubectl-set", "kubectl-replace", "kubectl-label", "kubectl-annotate", "kubectl-rollout",
	"kubectl-client-side-apply", "kubectl",
}

// IsManual reports whether a manager is a person's kubectl.
func IsManual(manager string) bool { return slices.Contains(handManagers, manager) }

// TakeOver makes the fields of the given managers ours, so that the next apply
// removes those that the manifest lacks. A forced apply alone leaves them. The fields that are spared stay theirs.
func (c *Client) TakeOver(ctx context.Context, ref Ref, managers []string, spare func(FieldPath) bool) error {
	_, err := c.takeOver(ctx, ref, &Live{}, managers, spare)
	return err
}

// TakeOverShared is TakeOver for just the fields that we own as well.
func (c *Client) TakeOverShared(ctx context.Context, ref Ref, managers []string) error {
	body, err := c.get(ctx, ref, acceptMetadata)
	if err != nil {
		return err
	}
	theirs := OwnedOnlyBy(body, managers)
	_, err = c.takeOver(ctx, ref, &Live{}, managers, func(path FieldPath) bool {
		return slices.ContainsFunc(theirs, func(p FieldPath) bool { return slices.Equal(p, path) })
	})
	return err
}

// OwnedOnlyBy returns the fields of an object's JSON that the managers own, and no other does.
func OwnedOnlyBy(object []byte, managers []string) []FieldPath {
	var head objectHead
	_ = json.Unmarshal(object, &head) // then nobody owns any
	theirs, others := fieldSet{}, fieldSet{}
	for _, entry := range head.Metadata.ManagedFields {
		if entry.Subresource == "" && slices.Contains(managers, entry.Manager) {
			theirs.add(parseFields(entry.FieldsV1))
		} else {
			others.add(parseFields(entry.FieldsV1))
		}
	}
	return theirs.beyond(nil, others)
}

// OwnedByOthers returns the fields of an object's JSON that the chosen managers own, and tender does not.
func OwnedByOthers(object []byte, isChosen func(manager string) bool) []FieldPath {
	var head objectHead
	_ = json.Unmarshal(object, &head) // then nobody owns any
	theirs := fieldSet{}
	ours := fieldSet{}
	handedOver := fieldSet{}
	for _, entry := range head.Metadata.ManagedFields {
		switch {
		case entry.Manager == Manager:
			ours.add(parseFields(entry.FieldsV1))
		case entry.Manager == handoverManager:
			handedOver.add(parseFields(entry.FieldsV1))
		case isChosen(entry.Manager):
			theirs.add(parseFields(entry.FieldsV1))
		}
	}
	// What was handed over is no longer ours, although our entry has it until the next apply.
	return append(theirs.beyond(nil, ours), handedOver.beyond(nil, nil)...)
}

// TakeOverManual is TakeOver for what was added by hand, but for the fields that are
// spared. undo, unless nil, gives them back, as long as nothing was applied since.
func (c *Client) TakeOverManual(ctx context.Context, ref Ref, seen *Live, spare func(FieldPath) bool) (undo func(context.Context) error, err error) {
	before, err := c.takeOver(ctx, ref, seen, handManagers, spare)
	if before == nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		return c.mergePatch(ctx, ref, map[string]any{"metadata": map[string]any{"uid": seen.UID, "managedFields": before}})
	}, err
}

// takeOver returns the entries as they were, if it has changed them.
func (c *Client) takeOver(ctx context.Context, ref Ref, seen *Live, managers []string, spare func(FieldPath) bool) ([]managedEntry, error) {
	entries, version := seen.entries, seen.ResourceVersion
	for try := 1; ; try++ {
		if entries == nil || try > 1 {
			body, err := c.get(ctx, ref, acceptMetadata)
			var head objectHead
			if body == nil || json.Unmarshal(body, &head) != nil {
				return nil, err
			}
			entries = head.Metadata.ManagedFields
			version = head.Metadata.ResourceVersion
		}
		merged, changed := mergeEntries(entries, managers, spare)
		if !changed {
			return nil, nil
		}
		err := c.mergePatch(ctx, ref, map[string]any{"metadata": map[string]any{"resourceVersion": version, "managedFields": merged}})
		if Classify(err) != Conflict || try == conflictTries {
			return entries, err
		}
	}
}

func mergeEntries(entries []managedEntry, managers []string, spare func(FieldPath) bool) (merged []managedEntry, changed bool) {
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
		switch {
		case entry.ours():
			fields.add(parseFields(entry.FieldsV1))
		// Paths mean something only within one version.
		case taken(entry) && entry.APIVersion == base.APIVersion:
			kept, rest := parseFields(entry.FieldsV1).split(nil, spare)
			fields.add(rest)
			changed = changed || len(rest) > 0
			if len(kept) > 0 {
				entry.FieldsV1 = kept.encode()
				merged = append(merged, entry)
			}
		default:
			merged = append(merged, entry)
		}
	}
	base.Manager = Manager
	base.Operation = string(metav1.ManagedFieldsOperationApply)
	base.FieldsV1 = fields.encode()
	return append(merged, base), changed
}

// HandOverReplicas gives spec.replicas a second owner, so that it keeps its
// value when we stop sending it. It would otherwise fall to 1.
func (c *Client) HandOverReplicas(ctx context.Context, ref Ref, replicas int64, force bool) error {
	return c.handOver(ctx, ref, map[string]any{"replicas": replicas}, force)
}

// HandOverSize gives a claim's size a second owner, so that it counts as grown on this site.
func (c *Client) HandOverSize(ctx context.Context, ref Ref) error {
	body, err := c.Read(ctx, ref)
	var claim struct {
		Spec struct {
			Resources struct{ Requests struct{ Storage string } }
		}
	}
	if json.Unmarshal(body, &claim) != nil {
		return err
	}
	requests := map[string]any{"storage": claim.Spec.Resources.Requests.Storage}
	return c.handOver(ctx, ref, map[string]any{"resources": map[string]any{"requests": requests}}, false)
}

func (c *Client) handOver(ctx context.Context, ref Ref, spec map[string]any, force bool) error {
	body, err := json.Marshal(map[string]any{
		"apiVersion": strings.TrimPrefix(ref.Group+"/"+ref.Version, "/"), "kind": ref.Kind,
		"metadata": map[string]any{"name": ref.Name}, "spec": spec,
	})
	if err != nil {
		return err
	}
	request := c.rest.Patch(types.ApplyYAMLPatchType).AbsPath(ref.path()).Body(body).Param("fieldManager", handoverManager).SetHeader("Accept", acceptMetadata)
	if force {
		request.Param("force", "true")
	}
	// A conflict means that somebody has just changed it, and so owns the field.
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
	return c.TakeOver(ctx, ref, []string{Manager}, func(FieldPath) bool { return false })
}
