package convert

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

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
	"patches":        {"put them in a kustomization.yaml of the bundle", true},
	"images":         {"put them in a kustomization.yaml of the bundle", true},
	"components":     {"list them in a kustomization.yaml of the bundle", true},
	"commonMetadata": {"put labels and commonAnnotations in a kustomization.yaml of the bundle", true},
	"namePrefix":     {"put it in a kustomization.yaml of the bundle", true},
	"nameSuffix":     {"put it in a kustomization.yaml of the bundle", true},
	"kubeConfig":     {"list that cluster under clusters, and name it as the bundle's cluster", true},
	"layerSelector":  {"tender reads every layer", true},
	"ignore":         {"list those files in a .sourceignore before pushing", true},

	"force": {"mark each object that may be recreated with kustomize.toolkit.fluxcd.io/force: enabled", false},

	"healthCheckExprs":   {"write them as healthChecks, which take a condition or a field", false},
	"deletionPolicy":     {"a bundle that leaves the config deletes nothing; `tender remove` does", false},
	"proxySecretRef":     {"set HTTPS_PROXY for the daemon", false},
	"serviceAccountName": {"give the registry's login under registries", false},
}

// readSpec decodes a spec. It notes each field that is set and that S lacks, including fields that Flux adds later.
func readSpec[S kustomization | repository](c *converter, r ref) (spec S, err error) {
	data, _ := json.Marshal(c.objects[r].Object["spec"]) // The object was decoded from JSON, so it encodes.
	var fields map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(data, &spec), json.Unmarshal(data, &fields)); err != nil {
		where := "spec"
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			where += "." + wrong.Field
		}
		err = fmt.Errorf("%s: %s has a value of the wrong type in %s", c.objects[r].Origin, r, where)
		return spec, problem.WithHint(err, "put quotes around a number that is text")
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		matchesKey := func(name string) bool { return strings.EqualFold(name, key) }
		_, known := reflect.TypeFor[S]().FieldByNameFunc(matchesKey)
		if known || slices.Contains([]string{"false", "null", "[]", "{}", `""`}, string(fields[key])) {
			continue
		}
		found, hasAdvice := adviceByField[key]
		c.note(r, "spec."+key, strings.TrimSuffix("not carried over; "+found.text, "; "))
		if found.changesObjects || !hasAdvice {
			c.incomplete[r] = true
		}
	}
	return spec, nil
}
