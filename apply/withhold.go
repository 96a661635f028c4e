package apply

import (
	"slices"

	"github.com/tender-edge/tender/apply/internal/health"
	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/apply/internal/prefetch"
	"github.com/tender-edge/tender/internal/base/mask"
)

// explainError returns the server's error about the item: in full, or as a summary if it may quote a secret.
func (it *item) explainError(err error) string {
	id := kube.ID(it.entry.ID())
	switch {
	case it.object != nil:
		return it.object.Origin + ": " + it.object.Explain(err)
	case plan.IsSecret(id), kube.Classify(err) == kube.Denied && !it.noSecrets && id.Kind != "Namespace":
		// Admission also sees an object that is being deleted, and may quote it.
		return plan.Summarize(err)
	default:
		return err.Error()
	}
}

// hasSecretObject reports whether the bundle has a Secret, or has had one.
func (r *run) hasSecretObject() bool {
	isSecret := func(entry Entry) bool { return plan.IsSecret(kube.ID(entry.ID())) }
	return slices.ContainsFunc(r.Inventory, isSecret) ||
		slices.ContainsFunc(r.wanted, func(it *item) bool { return isSecret(it.entry) })
}

// reason returns why an object is not healthy: in full, or as a summary if that may quote a secret.
//
// A decrypted value can reach any object of its bundle by a reference. Kubernetes' own
// controllers do not quote the data of a Secret, but a container or an operator may.
func (r *run) reason(live *kube.Live, v health.Verdict) string {
	if live == nil || live.Terminating {
		return v.Reason // no status was read
	}
	if len(r.Secrets) > 0 || v.QuotesProcess() || (plan.StageOf(live.ID) == plan.Custom && r.hasSecret()) {
		return v.Summary()
	}
	return v.Reason
}

// lack describes an image that is missing. What the kubelet says of it spells its name in several ways.
func (found *Images) lack(image string, finding prefetch.Finding) MissingImage {
	lack := MissingImage{image, found.users[image], ImageCause(finding.State), finding.Reason}
	if mask.Mentions(image+" "+finding.Reason, found.secrets) {
		lack.Image = mask.Text(image, found.secrets)
		lack.Reason = health.Verdict{Cause: health.ImageWait, Reason: finding.Reason}.Summary()
	}
	return lack
}
