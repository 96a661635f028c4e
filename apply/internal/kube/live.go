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

// lastAppliedAnnotation holds a copy of the whole object.
const lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

// Live is what tender keeps of an object in the cluster: its metadata and its health, but not its content.
type Live struct {
	ID              ID
	UID             string
	ResourceVersion string
	Generation      int64
	Labels          map[string]string
	Annotations     map[string]string
	Finalizers      []string
	Terminating     bool

	// Fields is a hash of tender's Apply entry in managedFields. It is empty if there is no such entry.
	// Anyone who changes or removes a field that tender owns also changes that entry.
	Fields string
	// AppliedAt is that entry's time, in Unix seconds by the server's clock.
	AppliedAt int64
	// OwnsReplicas says that spec.replicas is in that entry.
	OwnsReplicas bool
	// Managers are the other field managers, except those of subresources.
	Managers []string
	// Stamp is a hash that shows the changes which do not raise Generation. For a kind with a generation it covers
	// the labels and annotations. For other kinds it covers every change.
	Stamp uint64
	// ManagerSizes has the size of each other manager's entries, except those for status.
	// A manager whose size shrinks has lost a field.
	ManagerSizes map[string]int
	// ManualFields are the fields that a person's kubectl owns, and that tender does not.
	ManualFields []FieldPath
	// Scaled says that a controller owns spec.replicas: a manager that is neither tender nor a person.
	Scaled bool
	// isSoleManager says that tender's entry is the only one in managedFields.
	isSoleManager bool
	// managedFields is kept only if one of its entries is a person's, to save a read when that entry is taken over.
	managedFields []managedEntry

	// Controller is the UID of the object's controller, or else of its first owner.
	Controller string
	// Owners are all of its owner references.
	Owners []Owner

	// Health and Replicas are set only if the whole object was read.
	Health   health.Verdict
	Replicas *int64
}

// Owner is an owner reference. Its ID has no namespace.
type Owner struct {
	ID
	UID string
}

// HidesChanges reports whether a change to the object could show in nothing but its resourceVersion.
func (live *Live) HidesChanges() bool { return live.isSoleManager && live.Generation == 0 }

// Trimmed returns a copy without the large fields that a cache does not need.
func (live *Live) Trimmed() *Live {
	trimmed := *live
	trimmed.ManagerSizes = nil
	trimmed.managedFields = nil
	trimmed.Owners = nil
	return &trimmed
}

// IsLater reports whether resourceVersion a is later than b.
// It is false if one of them is not a number, which an aggregated API may cause.
func IsLater(a, b string) bool {
	first, errA := strconv.ParseUint(a, 10, 64)
	second, errB := strconv.ParseUint(b, 10, 64)
	return errA == nil && errB == nil && first > second
}

// partialObject decodes only the metadata of an object or a list.
type partialObject struct {
	Metadata objectMeta `json:"metadata"`
}

type objectMeta struct {
	Name, Namespace, UID, ResourceVersion string
	Generation                            int64
	DeletionTimestamp                     string
	Labels, Annotations                   map[string]string
	Finalizers                            []string
	ManagedFields                         []managedEntry
	OwnerReferences                       []metav1.OwnerReference
}

// decodeMetadata reads the JSON of an object of ref's kind.
func decodeMetadata(ref Ref, data []byte) (*Live, error) {
	var object partialObject
	if err := json.Unmarshal(data, &object); err != nil {
		return nil, fmt.Errorf("read a %s: %w", ref.Kind, err)
	}
	meta := object.Metadata
	delete(meta.Annotations, lastAppliedAnnotation)
	live := &Live{
		ID:              ID{Group: ref.Group, Kind: ref.Kind, Namespace: meta.Namespace, Name: meta.Name},
		UID:             meta.UID,
		ResourceVersion: meta.ResourceVersion,
		Generation:      meta.Generation,
		Labels:          meta.Labels,
		Annotations:     meta.Annotations,
		Finalizers:      meta.Finalizers,
		Terminating:     meta.DeletionTimestamp != "",
		Stamp:           stampOf(meta),
	}
	live.setOwners(meta.OwnerReferences)
	live.setManagers(meta.ManagedFields)
	return live, nil
}

var stampSeed = maphash.MakeSeed()

func stampOf(meta objectMeta) uint64 {
	if meta.Generation == 0 {
		return maphash.String(stampSeed, meta.ResourceVersion)
	}
	var stamp uint64
	for _, set := range []map[string]string{meta.Labels, meta.Annotations} {
		for key, value := range set {
			stamp += maphash.Comparable(stampSeed, [2]string{key, value})
		}
	}
	return stamp
}

// setHealth reads the JSON of the whole object.
func (live *Live) setHealth(ref Ref, data []byte, rules health.Rules) error {
	object := &unstructured.Unstructured{}
	if err := kjson.Unmarshal(data, &object.Object); err != nil {
		return fmt.Errorf("read %s: %w", live.ID, err)
	}
	// The items of a list come without their kind.
	object.SetGroupVersionKind(ref.GroupKind().WithVersion(ref.Version))
	live.Health = rules.Judge(object)
	if replicas, found, _ := unstructured.NestedInt64(object.Object, "spec", "replicas"); found {
		live.Replicas = &replicas
	}
	return nil
}

func (live *Live) setOwners(references []metav1.OwnerReference) {
	for _, owner := range references {
		group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
		id := ID{Group: group, Kind: owner.Kind, Name: owner.Name}
		live.Owners = append(live.Owners, Owner{ID: id, UID: string(owner.UID)})
		if live.Controller == "" || (owner.Controller != nil && *owner.Controller) {
			live.Controller = string(owner.UID)
		}
	}
}

func (live *Live) setManagers(entries []managedEntry) {
	var ourFields []byte
	for _, entry := range entries {
		if entry.isOurs() {
			ourFields = entry.FieldsV1
			live.isSoleManager = len(entries) == 1
			live.setOwnEntry(entry)
		}
	}
	for _, entry := range entries {
		if entry.isOurs() || entry.Subresource == "status" {
			continue
		}
		live.addOtherManager(entry)
		if entry.Subresource == "" && IsManual(entry.Manager) && ourFields != nil {
			added := parseFields(entry.FieldsV1).difference(nil, parseFields(ourFields))
			live.ManualFields = append(live.ManualFields, added...)
			live.managedFields = entries
		}
	}
}

func (live *Live) setOwnEntry(entry managedEntry) {
	// The entry's time is hashed too, to show an apply that somebody else made under tender's name.
	live.Fields = hashFields(entry.FieldsV1, entry.Time)
	live.OwnsReplicas = ownsReplicas(entry.FieldsV1)
	if at, err := time.Parse(time.RFC3339, entry.Time); err == nil {
		live.AppliedAt = at.Unix()
	}
}

func (live *Live) addOtherManager(entry managedEntry) {
	if live.ManagerSizes == nil {
		live.ManagerSizes = map[string]int{}
	}
	live.ManagerSizes[entry.Manager] += len(entry.FieldsV1)
	live.Scaled = live.Scaled || (!IsManual(entry.Manager) && ownsReplicas(entry.FieldsV1))
	if entry.Subresource == "" {
		live.Managers = append(live.Managers, entry.Manager)
	}
}

func ownsReplicas(fieldsV1 []byte) bool {
	// This runs for every object that is read, and most need no decoding.
	if !bytes.Contains(fieldsV1, []byte(`"f:replicas"`)) {
		return false
	}
	var fields struct {
		Spec struct {
			Replicas *struct{} `json:"f:replicas"`
		} `json:"f:spec"`
	}
	return json.Unmarshal(fieldsV1, &fields) == nil && fields.Spec.Replicas != nil
}
