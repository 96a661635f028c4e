package apply_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

// watch has the bundle's requests use a Watch, and returns a function that gives its notices.
func (b *testBundle) watch() func() []apply.Notice {
	var mu sync.Mutex
	var notices []apply.Notice
	b.Watch = b.engine.Watch(func(n apply.Notice) {
		mu.Lock()
		defer mu.Unlock()
		notices = append(notices, n)
	})
	b.Cleanup(b.Watch.Close)
	require.NoError(b, b.Watch.Follow(b.Context(), b.Request))
	return func() []apply.Notice {
		mu.Lock()
		defer mu.Unlock()
		return slices.DeleteFunc(slices.Clone(notices), func(n apply.Notice) bool { return n == apply.Notice{} })
	}
}

// repairDrift waits until the watch suspects the one named object, repairs it, and returns how many requests that took.
func (b *testBundle) repairDrift(name string) (requests int) {
	b.Helper()
	before := b.requests()
	var suspects []apply.Suspect
	b.eventually(func() (err error) {
		suspects, err = b.engine.Suspects(b.Context(), b.Request)
		if len(suspects) != 1 || suspects[0].Object.Name != name {
			return errors.Join(err, fmt.Errorf("the suspects are %v", suspects))
		}
		return err
	})
	var err error
	b.result, err = b.engine.Repair(b.Context(), b.Request, []apply.ID{suspects[0].Object})
	require.NoError(b, err)
	return b.requests() - before
}

const (
	app       = "Deployment/$NS/app"
	container = "{spec: {template: {spec: {containers: [{name: main, %s}]}}}}"
	twoPorts  = "clusterIP: None, ports: [{name: a, port: 1}, {name: b, port: 2}]"
)

func TestEachKindOfDriftIsSeenWithNoRequestAndRepairedInThree(t *testing.T) {
	const env = "env: [{name: A, value: a}, {name: B, value: b}]"
	documents := []string{
		configMap("a", "1"), deployment("app", "replicas: 2,", env+", args: [x, z],"), service("web", twoPorts),
		"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}",
	}
	edit := func(fields string) string { return fmt.Sprintf(container, fields) }
	for name, c := range map[string]struct{ manager, id, patch, subresource string }{
		"a deleted object": {"", "ConfigMap/$NS/a", "", ""},
		"a scale":          {"kubectl", app, "{spec: {replicas: 5}}", "scale"},
		"another image":    {"kubectl-set", app, edit("image: other, args: [x, z], " + env), ""},
		"a removed env entry": {"kubectl-edit", app,
			edit("image: app, args: [x, z], env: [{name: A, value: a}]"), ""},
		"an edited atomic list": {"operator", app, edit("image: app, args: [x], " + env), ""},
		"a Secret's stringData": {"operator", "Secret/$NS/s", "{data: {a: eA==}}", ""},
		"a reordered list": {"operator", app,
			edit("image: app, args: [x, z], env: [{name: B, value: b}, {name: A, value: a}]"), ""},
		"an added key":   {"kubectl-patch", "ConfigMap/$NS/a", "{data: {added: x}}", ""},
		"an added label": {"kubectl-label", "Secret/$NS/s", "{metadata: {labels: {added: x}}}", ""},
		"an added env entry": {"kubectl-edit", app,
			edit("image: app, args: [x, z], env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]"), ""},
		"a removed mark": {"kubectl-label", "ConfigMap/$NS/a", "{metadata: {labels: null}}", ""},
		"reordered, with no sign": {"operator", "Service/$NS/web",
			"{spec: {ports: [{name: b, port: 2}, {name: a, port: 1}]}}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBundle(t)
			b.sync(documents...)
			b.watch()
			content := func() string {
				return b.value(c.id, "spec") + b.value(c.id, "data") + b.value(c.id, "metadata.labels")
			}
			want := content()
			object := b.get(c.id).GetName()
			if c.patch == "" {
				b.remove(c.id)
			} else {
				b.patch(c.manager, c.id, c.patch, strings.Fields(c.subresource)...)
			}
			requests := b.repairDrift(object)
			require.Equal(t, want, content())
			require.Empty(t, b.suspects())
			b.requireAction(apply.Repaired, c.id)
			require.LessOrEqual(t, requests, 3)
			mustNameManager := name == "another image" || name == "a scale" || name == "an added key"
			if manager := b.outcome(c.id).Manager; manager != "" || mustNameManager {
				require.Equal(t, c.manager, manager)
			}
		})
	}
}

func TestAnApplyUnderOurOwnNameIsDrift(t *testing.T) {
	b := newTestBundle(t)
	documents := []string{configMap("a", "1"), deployment("app", "replicas: 1,", "")}
	b.sync(documents...)
	b.watch()
	// The second apply usually comes within the same second, so that not even the time in managedFields changes.
	rival := b.sibling("-rival")
	rival.Owner = b.Owner
	rival.Prune = false
	rival.sync(configMap("a", "2"))
	require.LessOrEqual(t, b.repairDrift("a"), 3)
	require.Equal(t, "1", b.value("ConfigMap/$NS/a", "data.v"))
	rival.sync(deployment("app", "replicas: 2,", ""))
	require.LessOrEqual(t, b.repairDrift("app"), 3)
	require.Equal(t, "1", b.value(app, "spec.replicas"))
}

func TestAResyncWithNoWatchFindsDriftThatAWatchMisses(t *testing.T) {
	b := newTestBundle(t)
	b.sync(service("web", twoPorts))
	want := b.value("Service/$NS/web", "spec.ports")
	// When the object has another manager, a new resourceVersion is no sign of drift.
	b.patch("operator", "Service/$NS/web",
		"{metadata: {annotations: {seen: 'yes'}}, spec: {ports: [{name: b, port: 2}, {name: a, port: 1}]}}")
	require.Empty(t, b.suspects())
	b.Mode = apply.Repair
	b.sync(service("web", twoPorts))
	require.Equal(t, want, b.value("Service/$NS/web", "spec.ports"))
}

func TestWhatIsNoDriftStaysAndCostsNothing(t *testing.T) {
	b := newTestBundle(t)
	b.createAs("kubectl-create", configMap("adopted", "0"))
	b.patch("kubectl-edit", "ConfigMap/$NS/adopted", "{data: {theirs: x}}")
	b.sync(configMap("a", "1"), configMap("adopted", "1"), configMap("last", "1"), deployment("app", "", ""))
	notices := b.watch()
	before := b.requests()
	b.patch("operator", "ConfigMap/$NS/a", "{metadata: {annotations: {injected: x}}, data: {injected: x}}")
	b.patch("kubectl-annotate", "ConfigMap/$NS/a",
		"{metadata: {annotations: {tender/prune: disabled}, finalizers: [example.com/keep]}}")
	for i := range 5 {
		b.patch("controller", app, fmt.Sprintf("{status: {collisionCount: %d}}", i), "status")
	}
	b.remove("ConfigMap/$NS/last")
	b.repairDrift("last")
	require.Equal(t, 2, b.requests()-before)
	require.False(t, slices.ContainsFunc(notices(), func(n apply.Notice) bool { return n.Object.Name == "app" }))
	b.patch("kubectl-edit", "ConfigMap/$NS/adopted", "{data: {v: edited, more: x}}")
	b.repairDrift("adopted")
	require.Equal(t, "map[theirs:x v:1]", b.value("ConfigMap/$NS/adopted", "data"))

	b.patch("kubectl-edit", "ConfigMap/$NS/a",
		"{metadata: {annotations: {argocd.argoproj.io/sync-options: Prune=false}}, data: {added: x}}")
	b.repairDrift("a")
	require.Equal(t, "map[injected:x v:1]", b.value("ConfigMap/$NS/a", "data"))
	require.Subset(t, b.get("ConfigMap/$NS/a").GetAnnotations(), map[string]string{
		"injected": "x", "tender/prune": "disabled", "argocd.argoproj.io/sync-options": "Prune=false",
	})
	require.Len(t, b.get("ConfigMap/$NS/a").GetFinalizers(), 1)

	b.writes()
	b.patch("kubectl-rollout", app,
		"{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}}")
	b.patch("kubectl-edit", app, "{spec: {replicas: 7}}")
	b.repairDrift("app")
	require.Empty(t, b.writes())
	b.patch("kubectl-edit", app, "{spec: {minReadySeconds: 5}}")
	b.eventually(func() error {
		return b.trySync(configMap("a", "1"), configMap("adopted", "1"), configMap("last", "1"),
			deployment("app", "", "args: [new],"))
	})
	require.Contains(t, b.value(app, "spec.template.metadata"), "restartedAt")
	require.Equal(t, "7", b.value(app, "spec.replicas"))
}

func TestAFieldThatCannotGoIsHandedBackAndRecreatesNothing(t *testing.T) {
	b := newTestBundle(t)
	const force = "kustomize.toolkit.fluxcd.io/force: enabled"
	const id = "ConfigMap/$NS/a"
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	b.sync(annotated(configMap("a", "1"), force), claim)
	b.watch()
	uid := b.uid(id)
	b.patch("kubectl-patch", "PersistentVolumeClaim/$NS/data", "{spec: {volumeName: disk}}")
	b.patch("kubectl-patch", id, "{immutable: true}")
	b.repairDrift("a")
	require.Empty(t, b.suspects())
	b.sync(annotated(configMap("a", "1"), force+", later: revision"), claim)
	require.Equal(t, []string{uid, "true", "disk"},
		[]string{b.uid(id), b.value(id, "immutable"), b.value("PersistentVolumeClaim/$NS/data", "spec.volumeName")})
}

func TestFieldsAreHandedBackWhenTheApplyFails(t *testing.T) {
	b := newTestBundle(t)
	b.sync(configMap("a", "1"))
	b.patch("kubectl-patch", "ConfigMap/$NS/a", "{immutable: true}")
	b.intercept(func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		if strings.Contains(req.Header.Get("Content-Type"), "apply") {
			return nil, io.ErrUnexpectedEOF
		}
		return next.RoundTrip(req)
	})
	b.Mode = apply.Repair
	b.syncFails(apply.Transient, "EOF", configMap("a", "1"))
	b.useUser(b.user)
	b.sync(configMap("a", "1"))
}

func TestReportedDriftIsNamedAndLeft(t *testing.T) {
	b := newTestBundle(t)
	documents := []string{configMap("edited", "1"), configMap("deleted", "1"), configMap("added", "1"),
		configMap("undone", "1")}
	b.sync(documents...)
	b.patch("operator", "ConfigMap/$NS/edited", "{data: {v: '2'}}")
	b.remove("ConfigMap/$NS/deleted")
	b.patch("kubectl-patch", "ConfigMap/$NS/added", "{data: {more: x}}")
	b.patch("kubectl-edit", "ConfigMap/$NS/undone", "{data: {v: '2'}}")
	b.patch("kubectl-edit", "ConfigMap/$NS/undone", "{data: {v: '1'}}")
	b.writes()
	b.Mode = apply.Repair
	b.Drift = apply.ReportDrift
	b.sync(documents...)
	b.requireAction(apply.Drifted, "ConfigMap/$NS/edited", "ConfigMap/$NS/deleted", "ConfigMap/$NS/added")
	b.requireAction(apply.Unchanged, "ConfigMap/$NS/undone")
	require.Equal(t, "operator", b.outcome("ConfigMap/$NS/edited").Manager)
	require.Equal(t, apply.Degraded, b.result.Health)
	b.Drift = apply.IgnoreDrift
	b.sync(documents...)
	require.Empty(t, b.writes())

	b.Drift = apply.RepairDrift
	changes, err := b.engine.Diff(t.Context(), b.Request)
	require.NoError(t, err)
	added := changes[slices.IndexFunc(changes, func(c apply.Change) bool { return c.Object.Name == "added" })]
	require.Contains(t, string(added.Before), "more")
	require.NotContains(t, string(added.After), "more")

	b.Mode = apply.Update
	b.Drift = apply.ReportDrift
	b.sync(append(documents, configMap("new", "1"))...)
	b.requireAction(apply.Repaired, "ConfigMap/$NS/edited", "ConfigMap/$NS/deleted")
}

func TestIgnoredFieldsAreSetOnceAndThenLeft(t *testing.T) {
	b := newTestBundle(t)
	b.IgnoreFields = []apply.FieldRule{
		{Kind: "Deployment", Paths: []string{"spec.template.spec.containers[name=main].image", "/spec/replicas"}},
		{Kind: "ConfigMap", Name: "theirs", Paths: []string{"data"}}, {Paths: []string{"stringData.password"}},
	}
	revision := func(n string) []string {
		return []string{"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: v" + n + "}}",
			configMap("theirs", n), configMap("ours", n),
			deployment("app", "replicas: "+n+", minReadySeconds: "+n+",", "")}
	}
	b.sync(revision("2")...)
	b.watch()
	b.writes()
	b.patch("kubectl-set", app, fmt.Sprintf(container, "image: theirs"))
	b.repairDrift("app")
	b.patch("kubectl-edit", "ConfigMap/$NS/theirs", "{data: {v: local, more: x}}")
	b.repairDrift("theirs")
	require.Empty(t, b.writes())

	password := b.value("Secret/$NS/s", "data")
	b.sync(revision("3")...)
	require.Equal(t, password, b.value("Secret/$NS/s", "data"))
	require.Equal(t, "map[more:x v:local]", b.value("ConfigMap/$NS/theirs", "data"))
	require.Equal(t, "3", b.value("ConfigMap/$NS/ours", "data.v"))
	require.Equal(t, "3", b.value(app, "spec.minReadySeconds"))
	require.Equal(t, "2", b.value(app, "spec.replicas"))
	b.patch("kubectl-edit", app, "{spec: {minReadySeconds: 9}}")
	b.repairDrift("app")
	require.Equal(t, "3", b.value(app, "spec.minReadySeconds"))
	require.Contains(t, b.value(app, "spec.template.spec.containers"), "image:theirs")
}
