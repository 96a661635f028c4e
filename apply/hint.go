package apply

import (
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

const (
	nodeHint    = "start or uncordon the node, or delete its Node object if it is gone for good"
	imageHint   = "check the link to the image's registry and the pull secrets; raise timeout if it is only slow"
	unknownHint = "check that its controller runs, and that tender's user may read it"
	rolloutHint = "resume or promote the rollout, or push a revision that does not pause"
	resumeHint  = "remove its kustomize.toolkit.fluxcd.io/reconcile or /ssa to resume"
	addressHint = "check that the cluster has a load balancer with a free address; " +
		"on k3s, that no other Service, such as Traefik's, has the same port"
	updateHint = "the manifest fits a new object, but not the live one; " +
		"see `kubectl get -o yaml --show-managed-fields` for what that has, and from whom"

	losesData = "deleting it loses the data that it holds"
)

// deleteHint says how to delete an object safely. Use it in every hint that suggests a manual delete, because none of
// tender's guards see such a delete.
func deleteHint(id kube.ID) string {
	switch {
	case plan.IsPrecious(id):
		return "back it up and delete it (" + losesData + ")"
	case isKnownToOwnData(id):
		return orphanHint(id)
	default:
		return "delete it"
	}
}

// orphanHint says how to delete an object that owns claims, and keep the claims.
func orphanHint(id kube.ID) string {
	const hint = "delete it with `kubectl delete --cascade=orphan`, " +
		"since a plain delete also deletes the claims that it owns"
	if plan.StageOf(id) == plan.Custom {
		return hint + " (its operator may delete data even so)"
	}
	return hint
}
