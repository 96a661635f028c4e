package apply_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

// TestAnUpdateEndsAsAFreshInstallOrIsRefused drops each field of each sample in turn, and puts it back.
// The server's own dry run of a create says what a fresh install would give.
func TestAnUpdateEndsAsAFreshInstallOrIsRefused(t *testing.T) {
	t.Parallel()
	samples, err := os.ReadFile("testdata/kinds.yaml")
	require.NoError(t, err)
	for i, document := range strings.Split(string(samples), "\n---\n") {
		var head metav1.TypeMeta
		require.NoError(t, yaml.Unmarshal([]byte(document), &head))
		t.Run(fmt.Sprint(head.Kind, i), func(t *testing.T) { newTestBundle(t).updateEachField(document) })
	}
}

var namesAField = regexp.MustCompile(
	`: [\w.\[\], ]+ (is|are) immutable(: |$)|` + "`immutable`" + ` cannot change|is invalid: spec\.`)

// variant is a manifest, and the object that it gives on a cluster which lacks it.
type variant struct {
	change   string
	manifest map[string]any
	fresh    string
}

func (b *testBundle) updateEachField(document string) {
	whole := &unstructured.Unstructured{}
	require.NoError(b, yaml.Unmarshal([]byte(b.expand(document)), whole))
	resource := b.resourceOf(whole)
	var variants []variant
	for _, v := range append([]variant{{change: "nothing", manifest: whole.Object}}, variantsOf(whole.Object)...) {
		object := &unstructured.Unstructured{Object: v.manifest}
		options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		if created, err := resource.Create(b.Context(), object, options); err == nil {
			v.fresh = comparableText(created)
			variants = append(variants, v)
		}
	}
	require.Greater(b, len(variants), 1)
	require.Equal(b, "nothing", variants[0].change, "the sample is not valid")

	update := func(to variant, change string) (isTaken bool) {
		manifest, err := yaml.Marshal(to.manifest)
		require.NoError(b, err)
		if failure, isFailure := errors.AsType[*apply.Error](b.trySync(string(manifest))); isFailure {
			require.Equal(b, apply.Invalid, failure.Class, "%s: %v", change, failure)
			require.Equal(b, problem.InvalidObject, failure.Problems[0].Code, "%s: %v", change, failure)
			assert.Regexp(b, namesAField, failure.Problems[0].Message, change)
			return false
		}
		live, err := resource.Get(b.Context(), whole.GetName(), metav1.GetOptions{})
		require.NoError(b, err)
		assert.Equal(b, to.fresh, comparableText(live), change)
		return true
	}
	require.True(b, update(variants[0], "the install"))
	for _, v := range variants[1:] {
		if update(v, v.change) && !update(variants[0], "back from "+v.change) {
			b.replace(resource, whole.GetName())
			require.True(b, update(variants[0], "another install"))
		}
	}
}

func (b *testBundle) resourceOf(object *unstructured.Unstructured) dynamic.ResourceInterface {
	config := cluster.Admin().Config()
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	resource := dynamic.NewForConfigOrDie(config).Resource(plural)
	if strings.Contains(object.GetName(), b.ns) {
		return resource // only what has no namespace needs a name of its own
	}
	return resource.Namespace(b.ns)
}

// replace removes an object that cannot be updated back, so that the next sync creates it.
func (b *testBundle) replace(resource dynamic.ResourceInterface, name string) {
	options := *metav1.NewDeleteOptions(0)
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	require.NoError(b, resource.Delete(b.Context(), name, options))
	b.Inventory = nil
}

// variantsOf returns the object without each of its fields, and with each image at the tag whose default differs.
func variantsOf(object map[string]any) (all []variant) {
	var visit func(node any, path string)
	visit = func(node any, path string) {
		switch node := node.(type) {
		case []any:
			for i, item := range node {
				visit(item, fmt.Sprintf("%s[%d]", path, i))
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(node)) {
				value := node[key]
				at := path + "." + key
				if at == ".apiVersion" || at == ".kind" || at == ".metadata.name" {
					continue
				}
				delete(node, key)
				// A mapping that is left empty means the same as none, which another variant has.
				if len(node) > 0 && at != ".metadata" {
					all = append(all, variant{change: "dropping " + at, manifest: runtime.DeepCopyJSON(object)})
				}
				if key == "image" {
					node[key] = "registry.example.com:5000/app:latest"
					all = append(all, variant{change: "moving " + at, manifest: runtime.DeepCopyJSON(object)})
				}
				node[key] = value
				visit(value, at)
			}
		}
	}
	visit(object, "")
	return all
}

// allocated are the values that the server picks anew for each object.
var allocated = regexp.MustCompile(`10\.96\.\d+\.\d+|[0-9a-f-]{36}|\b3\d{4}\b`)

func comparableText(object *unstructured.Unstructured) string {
	marks := map[string]string{}
	maps.Copy(marks, object.GetLabels())
	maps.Copy(marks, object.GetAnnotations())
	maps.DeleteFunc(marks, func(key, _ string) bool {
		// The server labels a Job or a ReplicationController like its pods only if it has no label, not even ours.
		isFromPods := slices.Contains([]string{"Job", "ReplicationController"}, object.GetKind())
		return isFromPods || key == "tender/bundle" || key == "config.k8s.io/owning-inventory" ||
			key == "deprecated.daemonset.template.generation"
	})
	content := maps.Clone(object.Object)
	content["metadata"] = marks
	delete(content, "status")
	text, _ := yaml.Marshal(content) // it was decoded from JSON
	return allocated.ReplaceAllString(string(text), "allocated")
}
