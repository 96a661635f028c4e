package prune

import (
	"regexp"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// hashedName ends in the suffix that kustomize's generators add: ten characters of its own alphabet.
var hashedName = regexp.MustCompile(`^(.+)-[2456789bcdfghkmt]{10}$`)

// WithoutHash returns the identity that a generated ConfigMap or Secret keeps when its content changes.
// It reports false for any other object.
func WithoutHash(id kube.ID) (kube.ID, bool) {
	if id.Group != "" || (id.Kind != "ConfigMap" && id.Kind != "Secret") {
		return id, false
	}
	parts := hashedName.FindStringSubmatch(id.Name)
	if parts == nil {
		return id, false
	}
	id.Name = parts[1]
	return id, true
}
