package apply

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tender-edge/tender/apply/internal/plan"
)

// maxReplicasCounted bounds the list of claims for a StatefulSet with an absurd number of replicas.
const maxReplicasCounted = 1000

// scaledSet is what decides which claims a StatefulSet keeps.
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

// ClaimsLostByScaling returns the claims that Kubernetes deletes if the manifests go from before to after:
// those of the replicas that a StatefulSet with whenScaled: Delete loses.
func ClaimsLostByScaling(before, after []Manifest, namespace string) (claims []ID) {
	old, _ := statefulSetsIn(before, namespace)
	next, order := statefulSetsIn(after, namespace)
	for _, id := range order {
		was, existed := old[id]
		set := next[id]
		if !existed || set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled != "Delete" {
			continue
		}
		for i := range min(was.replicas(), maxReplicasCounted) {
			ordinal := was.Spec.Ordinals.Start + i
			if set.has(ordinal) {
				continue
			}
			for _, template := range was.Spec.VolumeClaimTemplates {
				name := fmt.Sprintf("%s-%s-%d", template.Metadata.Name, id.Name, ordinal)
				claims = append(claims, ID{Kind: "PersistentVolumeClaim", Namespace: id.Namespace, Name: name})
			}
		}
	}
	return claims
}

func statefulSetsIn(manifests []Manifest, namespace string) (_ map[ID]scaledSet, order []ID) {
	objects, _, _ := parse(manifests, plan.Occasion{}) // a sync tells of manifests that are invalid
	sets := map[ID]scaledSet{}
	for _, o := range objects {
		var set scaledSet
		if isStatefulSet(o.ID) && json.Unmarshal(o.Body, &set) == nil {
			o.Namespace = cmp.Or(o.Namespace, namespace)
			sets[ID(o.ID)], order = set, append(order, ID(o.ID))
		}
	}
	return sets, order
}
