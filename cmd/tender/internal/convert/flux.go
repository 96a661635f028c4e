package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/problem"
)

// named is a reference to another object.
type named struct {
	Kind, Name, Namespace string
	Optional              bool
	ReadyExpr             string
}

// kustomization has the fields of a spec that are carried over, or have a note of their own.
type kustomization struct {
	SourceRef                           named
	Path, Timeout                       string
	Interval, RetryInterval             string
	TargetNamespace, ServiceAccountName string
	Prune, Wait, Suspend                bool
	DependsOn                           []named
	HealthChecks                        []json.RawMessage
	Decryption                          *struct{ SecretRef named }
	PostBuild                           struct {
		Substitute         map[string]string
		SubstituteFrom     []named
		SubstituteStrategy string
	}
}

// repository has those fields for an OCIRepository or a GitRepository.
type repository struct {
	URL, Interval, Timeout, Provider string
	Ref                              struct{ Tag, Semver, Digest, SemverFilter, Branch, Name, Commit string }
	Insecure, Suspend                bool
	SecretRef, CertSecretRef         named
	Verify                           struct {
		Provider  string
		SecretRef named
	}
}

// advice says what to do about a field of Flux that tender lacks.
type advice struct {
	text string
	// changesObjects says that the field affects which objects are applied, or where.
	changesObjects bool
}

var adviceByField = map[string]advice{
	"patches":        {"move the patches to the bundle's kustomization.yaml", true},
	"images":         {"move the image overrides to the bundle's kustomization.yaml", true},
	"components":     {"list the components in the bundle's kustomization.yaml", true},
	"commonMetadata": {"set labels and commonAnnotations in the bundle's kustomization.yaml", true},
	"namePrefix":     {"set namePrefix in the bundle's kustomization.yaml", true},
	"nameSuffix":     {"set nameSuffix in the bundle's kustomization.yaml", true},
	"kubeConfig":     {"add the target cluster under clusters in the config, and set the bundle's cluster", true},
	"layerSelector":  {"tender reads all layers of the artifact, so publish one that has only the manifests", true},
	"ignore":         {"list the ignored files in a .sourceignore file next to the manifests", true},

	"force": {"annotate each object that tender may recreate with kustomize.toolkit.fluxcd.io/force: enabled", false},

	"healthCheckExprs":   {"rewrite the expressions as healthChecks rules, which test a condition or a field", false},
	"deletionPolicy":     {"tender uninstalls a bundle only when you run `tender remove`", false},
	"proxySecretRef":     {"set HTTPS_PROXY for the daemon, in /etc/default/tender", false},
	"serviceAccountName": {"set the registry's credentials under registries in the config", false},
}

// readSpec decodes a spec. It notes each top-level field that is set and that S lacks, including fields that Flux
// adds later.
func readSpec[S kustomization | repository](c *converter, r ref) (S, error) {
	o := c.objects[r]
	spec, unknown, err := migration.ReadSpec[S](o)
	if wrong, ok := errors.AsType[*migration.WrongTypeError](err); ok {
		return spec, problem.WithHint(
			fmt.Errorf("%s: %s has a value of the wrong type in %s", o.Origin, r, wrong.Field),
			cmp.Or(wrong.Fix, "correct the value, so that Flux would accept the "+r.kind))
	}
	fields, _ := o.Object["spec"].(map[string]any)
	for _, field := range unknown {
		key := strings.TrimPrefix(field, "spec.")
		if _, isTopLevel := fields[key]; !isTopLevel {
			continue
		}
		found, hasAdvice := adviceByField[key]
		c.note(r, field, strings.TrimSuffix("not converted; "+found.text, "; "))
		if found.changesObjects || !hasAdvice {
			c.incomplete[r] = true
		}
	}
	return spec, err
}
