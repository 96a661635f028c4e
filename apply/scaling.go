package apply

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tender-edge/tender/apply/internal/plan"
)

// maxReplicasCounted bounds the list of claims for a StatefulSet with an absurd number of replicas.
const maxReplicasCounted = 1000

// scaledSet is the fields of a StatefulSet that decide which claims it keeps.
type scaledSet struct {
	Spec struct {
		Replicas                             *int
		Ordinals                             struct{ Start int }
		PersistentVolumeClaimRetentionPolicy struct{ WhenScaled string }
		VolumeClaimTemplates                 []struct{ Metadata struct{ Name string } }
	}
}

func (s scaledSet) replicas() int { return *cmp.Or(s.Spec.Replicas, new(1)) }

func (s scaledSet) has(ordinal int) bool {
	return ordinal >= s.Spec.Ordinals.Start && ordinal < s.Spec.Ordinals.Start+s.replicas()
}

func (s scaledSet) deletesClaims() bool {
	return s.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == "Delete"
}

// claimsOf returns the claims of one replica of the StatefulSet with that id.
func (s scaledSet) claimsOf(id ID, ordinal int) (claims []ID) {
	for _, template := range s.Spec.VolumeClaimTemplates {
		name := fmt.Sprintf("%s-%s-%d", template.Metadata.Name, id.Name, ordinal)
		claims = append(claims, ID{Kind: "PersistentVolumeClaim", Namespace: id.Namespace, Name: name})
	}
	return claims
}

// ClaimsLostByScaling returns the claims that Kubernetes deletes if the manifests go from before to after:
// those of the replicas that a StatefulSet with whenScaled: Delete loses.
func ClaimsLostByScaling(before, after []Manifest, namespace string) (claims []ID) {
	old, _ := statefulSetsIn(before, namespace)
	next, order := statefulSetsIn(after, namespace)
	for _, id := range order {
		previous, existed := old[id]
		set := next[id]
		if !existed || !set.deletesClaims() {
			continue
		}
		for i := range min(previous.replicas(), maxReplicasCounted) {
			if ordinal := previous.Spec.Ordinals.Start + i; !set.has(ordinal) {
				claims = append(claims, previous.claimsOf(id, ordinal)...)
			}
		}
	}
	return claims
}

// ClaimsAtRiskFromScaling is for when the earlier manifests are not known. For each StatefulSet
// with whenScaled: Delete, it returns the claims of the replica that would follow its last one.
func ClaimsAtRiskFromScaling(after []Manifest, namespace string) (claims []ID) {
	sets, order := statefulSetsIn(after, namespace)
	for _, id := range order {
		if set := sets[id]; set.deletesClaims() {
			claims = append(claims, set.claimsOf(id, set.Spec.Ordinals.Start+set.replicas())...)
		}
	}
	return claims
}

func statefulSetsIn(manifests []Manifest, namespace string) (_ map[ID]scaledSet, order []ID) {
	objects, _, _ := parse(manifests, plan.ParseOptions{}) // A sync reports invalid manifests.
	sets := map[ID]scaledSet{}
	for _, o := range objects {
		var set scaledSet
		if isStatefulSet(o.ID) && json.Unmarshal(o.Body, &set) == nil {
			o.Namespace = cmp.Or(o.Namespace, namespace)
			sets[ID(o.ID)] = set
			order = append(order, ID(o.ID))
		}
	}
	return sets, order
}
