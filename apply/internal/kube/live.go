package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/health"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Live is what is kept of an object in the cluster. Its content is not.
type Live struct {
	ID              ID
	UID             string
	ResourceVersion string
	Generation      int64
	Labels          map[string]string
	Annotations     map[string]string
	Finalizers      []string
	Terminating     bool
	// Fields is a hash of our Apply entry in managedFields, or empty with none.
	// Whoever changes or removes a field that we own changes that entry.
	Fields string
	// AppliedAt is that entry's time, in Unix seconds by the server's clock.
	AppliedAt int64
	// OwnsReplicas says that spec.replicas is in that entry.
	OwnsReplicas bool
	// Managers are the others who own fields, subresources aside.
	Managers []string
	// Stamp changes with whatever Generation does not follow, status aside where that can be told.
	Stamp uint64
	// ManagerSizes has the size of the entry of each other manager, status aside, so that who loses a field shows.
	ManagerSizes map[string]int
	// ManualFields are the fields that a person's kubectl owns, and we do not.
	ManualFields []FieldPath
	// Scaled says that something other than we or a person owns spec.replicas.
	Scaled bool
	// alone says that ours is the only entry, and entries has them all if one is a person's.
	alone   bool
	entries []managedEntry
	// Controller is the UID of the object that made this one, or else of its first owner.
	Controller string
	// Owners are all of its owner references.
	Owners []Owner

	// Health and Replicas are set if the object was read whole.
	Health   health.Verdict
	Replicas *int64
}

// Owner is an owner reference. Its ID has no namespace.
type Owner struct {
	ID
	UID string
}

// HidesChanges reports whether a change to the object could leave no trace but its resourceVersion.
func (live *Live) HidesChanges() bool { return live.alone && live.Generation == 0 }

// Lean returns a copy without what only a repair needs.
func (live *Live) Lean() *Live {
	lean := *live
	lean.ManagerSizes, lean.entries, lean.Owners = nil, nil, nil
	return &lean
}

type objectHead struct {
	Metadata struct {
		Name, Namespace, UID, ResourceVersion string
		Generation                            int64
		DeletionTimestamp                     string
		Labels, Annotations                   map[string]string
		Finalizers                            []string
		ManagedFields                         []managedEntry
		OwnerReferences                       []metav1.OwnerReference
	} `json:"metadata"`
}

type managedEntry struct {
	Manager     string          `json:"manager,omitempty"`
	Operation   string          `json:"operation,omitempty"`
	APIVersion  string          `json:"apiVersion,omitempty"`
	Time        string          `json:"time,omitempty"`
	FieldsType  string          `json:"fieldsType,omitempty"`
	FieldsV1    json.RawMessage `json:"fieldsV1,omitempty"`
	Subresource string          `json:"subresource,omitempty"`
}

func (e managedEntry) ours() bool {
	return e.Manager == Manager && e.Operation == string(metav1.ManagedFieldsOperationApply) && e.Subresource == ""
}

// Describe returns the metadata in an object's JSON, or nil if it is none.
func (c *Client) Describe(ref Ref, data []byte) *Live {
	live, _ := c.reduce(ref, data, false)
	return live
}

// reduce reads an object of ref's kind. whole says whether it came with its status.
func (c *Client) reduce(ref Ref, data []byte, whole bool) (*Live, error) {
	var head objectHead
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("read a %s: %w", ref.Kind, err)
	}
	meta := head.Metadata
	delete(meta.Annotations, lastApplied) // a copy of the whole object
	live := &Live{
		ID:  ID{Group: ref.Group, Kind: ref.Kind, Namespace: meta.Namespace, Name: meta.Name},
		UID: meta.UID, ResourceVersion: meta.ResourceVersion, Generation: meta.Generation,
		Labels: meta.Labels, Annotations: meta.Annotations, Finalizers: meta.Finalizers,
		Terminating: meta.DeletionTimestamp != "",
	}
	for _, owner := range meta.OwnerReferences {
		group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
		live.Owners = append(live.Owners, Owner{
			ID{Group: group, Kind: owner.Kind, Name: owner.Name}, string(owner.UID),
		})
		if live.Controller == "" || (owner.Controller != nil && *owner.Controller) {
			live.Controller = string(owner.UID)
		}
	}
	live.readEntries(meta.ManagedFields)
	live.stamp()
	if !whole {
		return live, nil
	}
	object := &unstructured.Unstructured{}
	if err := kjson.Unmarshal(data, &object.Object); err != nil {
		return nil, fmt.Errorf("read %s: %w", live.ID, err)
	}
	// The items of a list come without their kind.
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: ref.Group, Version: ref.Version, Kind: ref.Kind})
	live.Health = c.Rules.Judge(object)
	if replicas, found, _ := unstructured.NestedInt64(object.Object, "spec", "replicas"); found {
		live.Replicas = &replicas
	}
	return live, nil
}

var seed = maphash.MakeSeed()

func (live *Live) stamp() {
	if live.Generation == 0 {
		live.Stamp = maphash.String(seed, live.ResourceVersion)
		return
	}
	for _, set := range []map[string]string{live.Labels, live.Annotations} {
		for key, value := range set {
			live.Stamp += maphash.Comparable(seed, [2]string{key, value})
		}
	}
}

func (live *Live) readEntries(entries []managedEntry) {
	var own []byte
	for _, entry := range entries {
		if entry.ours() {
			own, live.alone = entry.FieldsV1, len(entries) == 1
			live.readOwnEntry(entry)
		}
	}
	for _, entry := range entries {
		if entry.ours() || entry.Subresource == "status" {
			continue
		}
		if live.ManagerSizes == nil {
			live.ManagerSizes = map[string]int{}
		}
		live.ManagerSizes[entry.Manager] += len(entry.FieldsV1)
		live.Scaled = live.Scaled || (!IsManual(entry.Manager) && ownsReplicas(entry.FieldsV1))
		if entry.Subresource != "" {
			continue
		}
		live.Managers = append(live.Managers, entry.Manager)
		if IsManual(entry.Manager) && own != nil {
			live.entries, live.ManualFields = entries, append(live.ManualFields, parseFields(entry.FieldsV1).beyond(nil, parseFields(own))...)
		}
	}
}

// readOwnEntry hashes the entry's time too, which shows an apply that somebody
// made under our name.
func (live *Live) readOwnEntry(entry managedEntry) {
	live.Fields = hashFields(entry.FieldsV1, entry.Time)
	live.OwnsReplicas = ownsReplicas(entry.FieldsV1)
	if at, err := time.Parse(time.RFC3339, entry.Time); err == nil {
		live.AppliedAt = at.Unix()
	}
}

func ownsReplicas(raw []byte) bool {
	var fields struct {
		Spec struct {
			Replicas *struct{} `json:"f:replicas"`
		} `json:"f:spec"`
	}
	return bytes.Contains(raw, []byte(`"f:replicas"`)) && json.Unmarshal(raw, &fields) == nil && fields.Spec.Replicas != nil
}

// IsLater compares two resourceVersions. It is false for those of an aggregated API that are not numbers.
func IsLater(a, b string) bool {
	first, errA := strconv.ParseUint(a, 10, 64)
	second, errB := strconv.ParseUint(b, 10, 64)
	return errA == nil && errB == nil && first > second
}
