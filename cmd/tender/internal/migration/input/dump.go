package input

import (
	"fmt"
	"io"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
)

// readDump returns the objects of a file, or of stdin for "-". The list is never nil.
func readDump(source string, stdin io.Reader) ([]render.Object, error) {
	name := "standard input"
	if source != "-" {
		file, err := os.Open(source)
		if err != nil {
			return nil, problem.WithHint(fmt.Errorf("cannot read the source: %w", err),
				"pass a cluster's folder, or a file with the output of `kubectl get -o yaml`")
		}
		defer file.Close()
		name = source
		stdin = file
	}
	content, err := io.ReadAll(io.LimitReader(stdin, maxTotalBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(content) > maxTotalBytes {
		return nil, problem.WithHint(fmt.Errorf("%s is larger than %d MiB", name, maxTotalBytes>>20),
			"dump only the objects of Flux or Argo CD, and the ConfigMaps that they use")
	}
	objects, err := render.Objects(name, content)
	for _, o := range objects {
		if o.GetKind() == "Secret" {
			dropSecretValues(o)
		}
	}
	return append([]render.Object{}, objects...), err
}

// argoSettings are the keys in which Argo CD describes a cluster or a repository, apart from its login.
var argoSettings = []string{"name", "server", "project", "type", "url", "enableOCI"}

// dropSecretValues empties a Secret's values, so that no later step can write them. The keys stay.
func dropSecretValues(o render.Object) {
	unstructured.RemoveNestedField(o.Object,
		"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	isOfArgo := o.GetLabels()["argocd.argoproj.io/secret-type"] != ""
	for _, field := range []string{"data", "stringData"} {
		values, _ := o.Object[field].(map[string]any)
		for key := range values {
			if !isOfArgo || !slices.Contains(argoSettings, key) {
				values[key] = ""
			}
		}
	}
}
