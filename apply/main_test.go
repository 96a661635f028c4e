package apply_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/testenv"
)

var (
	cluster        *testenv.Cluster
	objects        testenv.Objects
	namespaceCount atomic.Int32
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	if err := testenv.Check(testenv.ControlPlane); err != nil {
		if err := skipExamples(); err != nil {
			return err
		}
		m.Run() // Each test that needs the cluster ends in testenv.Need.
		return nil
	}
	dir, err := os.MkdirTemp("", "apply-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cluster, err = testenv.StartCluster(dir)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	objects = cluster.Objects()

	// The examples write to the cluster that KUBECONFIG names.
	kubeconfig, err := cluster.Admin().Kubeconfig()
	if err != nil {
		return err
	}
	if err := os.Setenv("KUBECONFIG", kubeconfig); err != nil {
		return err
	}
	m.Run()
	return nil
}

// skipExamples is for a run with no test cluster, since an example cannot skip itself. It also makes KUBECONFIG name
// no cluster, so that an example can never write to the developer's own.
func skipExamples() error {
	if err := os.Setenv("KUBECONFIG", os.DevNull+"/none"); err != nil {
		return err
	}
	pattern := "^Example"
	if given := flag.Lookup("test.skip").Value.String(); given != "" {
		pattern += "|" + given
	}
	return flag.Set("test.skip", pattern)
}

// testBundle is one bundle under test, with a user and a Namespace of its own. In documents and
// object names, $NS stands for that Namespace.
type testBundle struct {
	*testing.T
	apply.Request
	ns     string
	user   testenv.User
	engine *apply.Engine
	result apply.Result
	// seen is how many of the user's writes have been accounted for.
	seen int
}

func newTestBundle(t *testing.T) *testBundle {
	t.Helper()
	t.Parallel()
	return newTestBundleIn(t, fmt.Sprint("t", namespaceCount.Add(1)), "")
}

// sibling returns another bundle in the same Namespace.
func (b *testBundle) sibling(suffix string) *testBundle { return newTestBundleIn(b.T, b.ns, suffix) }

func newTestBundleIn(t *testing.T, ns, suffix string) *testBundle {
	t.Helper()
	testenv.Need(t, testenv.ControlPlane)
	b := &testBundle{T: t, ns: ns}
	b.useUser(cluster.NewAgent())
	b.Request = apply.Request{
		Owner: apply.Owner{Site: "site", Bundle: ns + suffix}, Namespace: ns, Prune: true, PruneTimeout: time.Second,
		Save: func(c apply.Checkpoint) error {
			b.Inventory = c.Inventory
			b.Incomplete = c.Incomplete
			if c.Step == apply.Succeeded {
				b.Previous = c.Receipt
			}
			return nil
		},
	}
	if suffix == "" {
		b.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	}
	return b
}

func (b *testBundle) useUser(user testenv.User) {
	var err error
	b.user = user
	b.seen = 0
	b.engine, err = apply.New(user.Config())
	require.NoError(b, err)
}

func (b *testBundle) expand(text string) string { return strings.ReplaceAll(text, "$NS", b.ns) }

func (b *testBundle) manifests(documents []string) []apply.Manifest {
	var all []apply.Manifest
	for i, document := range documents {
		data, err := yaml.YAMLToJSON([]byte(b.expand(document)))
		require.NoError(b, err, document)
		all = append(all, apply.Manifest{Origin: fmt.Sprint("doc", i+1), JSON: data})
	}
	return all
}

func (b *testBundle) trySync(documents ...string) (err error) {
	b.Manifests = b.manifests(documents)
	b.result, err = b.engine.Sync(b.Context(), b.Request)
	return err
}

func (b *testBundle) sync(documents ...string) {
	b.Helper()
	require.NoError(b, b.trySync(documents...))
}

// syncFails asserts the class of a sync's error and that it contains words, such as the name of an object or
// a field. It returns the error's problems.
func (b *testBundle) syncFails(class apply.Class, words string, documents ...string) []*apply.Problem {
	b.Helper()
	err := b.trySync(documents...)
	require.ErrorContains(b, err, b.expand(words))
	failure, ok := errors.AsType[*apply.Error](err)
	require.True(b, ok, err)
	require.Equal(b, class, failure.Class, err)
	return failure.Problems
}

// syncFailsWithCode asserts the class of a sync's error, and the code of its first problem.
func (b *testBundle) syncFailsWithCode(class apply.Class, code string, documents ...string) []*apply.Problem {
	b.Helper()
	problems := b.syncFails(class, "", documents...)
	require.Equal(b, code, problems[0].Code, problems[0].Message)
	return problems
}

// syncIsRefusedWithCode is syncIsRefused for the code of the first problem.
func (b *testBundle) syncIsRefusedWithCode(code string, documents ...string) {
	b.Helper()
	problems := b.syncIsRefused("", documents...)
	require.Equal(b, code, problems[0].Code, problems[0].Message)
}

// syncIsRefused asserts that a sync is Invalid, and wrote nothing.
func (b *testBundle) syncIsRefused(words string, documents ...string) []*apply.Problem {
	b.Helper()
	b.writes()
	before := b.Inventory
	problems := b.syncFails(apply.Invalid, words, documents...)
	require.Empty(b, b.writes())
	require.Equal(b, before, b.Inventory)
	return problems
}

// writes returns the writes since the last call, as "verb name".
func (b *testBundle) writes() []string {
	all, err := b.user.Writes()
	require.NoError(b, err)
	var fresh []string
	for _, r := range all[b.seen:] {
		path, _, _ := strings.Cut(r.URI, "?")
		fresh = append(fresh, r.Verb+" "+path[strings.LastIndex(path, "/")+1:])
	}
	b.seen = len(all)
	return fresh
}

func (b *testBundle) suspects() (names []string) {
	b.Helper()
	suspects, err := b.engine.Suspects(b.Context(), b.Request)
	require.NoError(b, err)
	for _, suspect := range suspects {
		names = append(names, suspect.Object.Name)
	}
	return names
}

func (b *testBundle) outcome(id string) apply.Outcome {
	for _, o := range b.result.Objects {
		if o.Object.String() == b.expand(id) {
			return o
		}
	}
	return apply.Outcome{}
}

func (b *testBundle) requireAction(action apply.Action, ids ...string) {
	b.Helper()
	for _, id := range ids {
		require.Equal(b, action, b.outcome(id).Action, "%s: %s", id, b.outcome(id).Message)
	}
}

func (b *testBundle) isRecorded(id string) bool {
	for _, entry := range b.Inventory {
		if entry.ID().String() == b.expand(id) {
			return true
		}
	}
	return false
}

func (b *testBundle) get(id string) *unstructured.Unstructured {
	b.Helper()
	object, err := objects.Get(b.Context(), b.expand(id))
	require.NoError(b, err)
	return object
}

// value returns a field, given by its dotted path, as text.
func (b *testBundle) value(id, path string) string {
	b.Helper()
	object := b.get(id)
	require.NotNil(b, object, id)
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	return fmt.Sprint(value)
}

func (b *testBundle) requireExists(ids ...string) {
	b.Helper()
	for _, id := range ids {
		require.Equal(b, "<nil>", b.value(id, "metadata.deletionTimestamp"), id)
	}
}

func (b *testBundle) requireGone(ids ...string) {
	b.Helper()
	for _, id := range ids {
		require.Nil(b, b.get(id), id)
	}
}

func (b *testBundle) create(document string) {
	b.Helper()
	require.NoError(b, objects.Create(b.Context(), "somebody", b.expand(document)))
}

func (b *testBundle) patch(manager, id, patch string, subresource ...string) {
	b.Helper()
	if testenv.KubernetesMinor() == "30" { // later ones demand this condition of a Job, and that one refuses it
		patch = strings.Replace(patch, `{type: SuccessCriteriaMet, status: "True"}, `, "", 1)
	}
	require.NoError(b, objects.Patch(b.Context(), manager, b.expand(id), b.expand(patch), subresource...))
}

func (b *testBundle) remove(id string) {
	b.Helper()
	require.NoError(b, objects.Delete(b.Context(), b.expand(id)))
}

func (b *testBundle) eventually(try func() error) {
	b.Helper()
	require.NoError(b, testenv.Until(b.Context(), time.Minute, try))
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS}, data: {v: %q}}",
		name, value)
}

func configMaps(prefix string, count int) []string {
	var all []string
	for i := range count {
		all = append(all, configMap(fmt.Sprint(prefix, i), "1"))
	}
	return all
}

// annotated adds annotations, written as YAML pairs, to a document of this file.
func annotated(document, pairs string) string {
	return strings.Replace(document, "metadata: {", "metadata: {annotations: {"+pairs+"}, ", 1)
}

func deployment(name, spec, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {%[2]s
  selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
  spec: {containers: [{%[3]s name: main, image: app}]}}}}`, name, spec, container)
}

func job(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {%s
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: task}]}}}}`, name, spec)
}

func service(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// widgetCRD defines the kind Widget in a group of the bundle's own.
func widgetCRD(properties string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: widgets.$NS.example.com}, spec: {
  group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true,
  subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
  status: {type: object, x-kubernetes-preserve-unknown-fields: true},
  spec: {type: object, properties: {` + properties + `}}}}}}]}}`
}

func widget(name, spec string) string {
	return fmt.Sprintf("{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: %s, namespace: $NS}, "+
		"spec: {%s}}", name, spec)
}

const (
	widgets  = "CustomResourceDefinition/widgets.$NS.example.com"
	widgetAt = "Widget.$NS.example.com/$NS/"
)

// webhook guards the Namespace's ConfigMaps with a Service that does not exist, so nothing is dialled.
func webhook(policy, clientConfig string) string {
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
  metadata: {name: $NS}, webhooks: [{
  name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: ` + policy + `,
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
  clientConfig: {` + clientConfig + ` service: {namespace: $NS, name: absent}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [configmaps]}]}]}`
}

// awaitWebhook waits until the server calls the webhook.
func (b *testBundle) awaitWebhook() {
	b.eventually(func() error {
		probe := b.expand("{apiVersion: v1, kind: ConfigMap, metadata: {generateName: probe, namespace: $NS}}")
		if objects.Create(b.Context(), "probe", probe) == nil {
			return errors.New("the webhook is not called yet")
		}
		return nil
	})
}

func (b *testBundle) requests() int {
	all, err := b.user.Requests()
	require.NoError(b, err)
	return len(all)
}

func (b *testBundle) awaitRequests(count int) {
	b.Helper()
	b.eventually(func() error {
		if b.requests() < count {
			return errors.New("too few requests so far")
		}
		return nil
	})
}

// awaitWatches waits until the bundle's user has begun so many watches.
func (b *testBundle) awaitWatches(count int) {
	b.Helper()
	b.eventually(func() error {
		all, err := b.user.Requests()
		if len(slices.DeleteFunc(all, func(r testenv.Request) bool { return r.Verb != "watch" })) < count {
			return errors.Join(err, errors.New("too few watches so far"))
		}
		return nil
	})
}
