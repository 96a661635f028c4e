package apply_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

func TestWhatTheServerWillNotUpdateIsNamedOrRecreated(t *testing.T) {
	t.Parallel()
	const statefulSet = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {serviceName: n%[1]s,
  minReadySeconds: %[1]s, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: app}]}}}}`
	const (
		storageClass = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, " +
			"provisioner: a.b/c, parameters: {a: '%s'}}"
		priorityClass = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: %s}"
		secret        = "{apiVersion: v1, kind: Secret, metadata: {name: a}, immutable: true, stringData: {a: %s}}"
	)
	manyArgs := "args: [" + strings.Repeat("long,", 500) + "]"
	longJob := strings.Replace(job("a", ""), "image: task", "image: 'task:%s', "+manyArgs, 1)
	for field, c := range map[string]struct{ document, old, new string }{
		"parameters":       {storageClass, "1", "2"},
		"value":            {priorityClass, "1", "2"},
		"spec.template":    {longJob, "1", "2"},
		"spec.serviceName": {statefulSet, "1", "2"},
		"spec.clusterIP":   {service("a", "%s ports: [{port: 80}]"), "clusterIP: None,", ""},
		"data":             {secret, "hunter1", "hunter2"},
		"spec.size":        {widget("a", "size: %s"), "2", "1"},
	} {
		t.Run(field, func(t *testing.T) {
			b := newTestBundle(t)
			definition := widgetCRD("size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}")
			b.sync(definition, fmt.Sprintf(c.document, c.old))
			changed := fmt.Sprintf(c.document, c.new)
			b.syncIsRefused(": "+field+" is immutable", definition, changed)
			require.Equal(t, 1, strings.Count(b.result.Objects[1].Message, "immutable"))
			require.NotContains(t, b.result.Objects[1].Message, "hunter")
			b.sync(definition, annotated(changed, force))
			require.Equal(t, apply.Recreated, b.result.Objects[1].Action)
		})
	}
}

func TestAServiceIsNotRecreatedForAPortThatItCannotHave(t *testing.T) {
	b := newTestBundle(t)
	withPort := func(name string, port int) string {
		return annotated(service(name, fmt.Sprintf("type: NodePort, ports: [{port: 80, nodePort: %d}]", port)), force)
	}
	b.sibling("other").sync(withPort("other", 30126))
	b.sync(withPort("web", 30125))
	uid := b.uid("Service/$NS/web")
	for _, port := range []int{30126, 80} {
		require.Error(t, b.trySync(withPort("web", port)))
		require.Equal(t, uid, b.uid("Service/$NS/web"))
	}
}

func TestAMergeThatFailsIsNoCauseToRecreate(t *testing.T) {
	b := newTestBundle(t)
	with := func(volumes string) string {
		return annotated(strings.Replace(deployment("a", "", ""), "containers:", volumes+" containers:", 1), force)
	}
	b.sync(with("volumes: [{name: v, emptyDir: {medium: Memory}}],"))
	b.patch("injector", "Deployment/$NS/a",
		"{spec: {template: {spec: {containers: [{name: main, image: app, "+
			"volumeMounts: [{name: v, mountPath: /v}]}]}}}}")
	b.syncIsRefused("volumeMounts", with(""))
	require.NotContains(t, b.outcome("Deployment/$NS/a").Message, "immutable")
}

func TestACustomResourceIsRecreatedOnlyForAChangeThatARevisionMakes(t *testing.T) {
	b := newTestBundle(t)
	definition := widgetCRD("size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}, " +
		"class: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}")
	db := func(spec string) string { return annotated(widget("db", spec), force) }
	b.sync(definition, db("size: 1, class: a"))
	b.sync(definition, db("size: 1, class: b"))
	b.requireAction(apply.Recreated, "Widget/$NS/db")
	b.Mode = apply.Rollback
	b.sync(definition, db("size: 1, class: a"))
	b.requireAction(apply.Recreated, "Widget/$NS/db")

	uid := b.uid(widgetAt + "db")
	b.Mode = apply.Update
	b.sync(definition, db("size: 2, class: a"))
	b.Mode = apply.Rollback
	b.syncFails(apply.Failed, "spec.size", definition, db("size: 1, class: a"))

	b.patch("resizer", widgetAt+"db", "{spec: {size: 9}}")
	b.Mode = apply.Update
	b.syncIsRefused("spec.size", definition, db("size: 3, class: a"))
	require.Equal(t, uid, b.uid(widgetAt+"db"))
}

func TestATwinIsNoCauseToRecreateACustomResource(t *testing.T) {
	b := newTestBundle(t)
	definition := widgetCRD("size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}")
	b.sync(definition, widget("db", "size: 2"))
	uid := b.uid(widgetAt + "db")
	twin := helmHook(widget("db", "size: 1"), "pre-upgrade", "")
	b.syncFails(apply.Failed, "spec.size", definition, widget("db", "size: 2"), twin)
	require.Equal(t, uid, b.uid(widgetAt+"db"))
}

func TestAFieldThatIsStuckAlreadyHoldsNoRollback(t *testing.T) {
	b := newTestBundle(t)
	b.sync(service("db", "clusterIP: None, ports: [{port: 3}]"))
	b.Mode = apply.Rollback
	b.sync(service("db", "ports: [{port: 1}]"))
	require.Contains(t, b.value("Service/$NS/db", "spec.ports"), "port:1")
}
