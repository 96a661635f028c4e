package apply_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

func forcedSecret(kind, rest string) string {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, type: %s, %s}"
	return annotated(fmt.Sprintf(secret, kind, rest), force)
}

func TestABlankKeepsItsValueAcrossARecreate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ first, later, want string }{
		"a key":     {"stringData: {token: ''}", "stringData: {token: ''}", "map[token:dG9r]"},
		"immutable": {"stringData: {token: ''}", "immutable: true, stringData: {token: ''}", "map[token:dG9r]"},
		"a mapping": {"data: {}", "data: {}", "map[other:b3Ro token:dG9r]"},
		"tender's value": {
			"stringData: {token: '', own: x}", "stringData: {token: '', own: ''}", "map[own: token:dG9r]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBundle(t)
			const id = "Secret/$NS/a"
			b.sync(forcedSecret("x/a", c.first))
			b.patch("ctl", id, "{data: {token: dG9r, other: b3Ro}}")
			for _, kind := range []string{"x/b", "x/c"} {
				b.sync(forcedSecret(kind, c.later))
				b.requireAction(apply.Recreated, id)
				require.Equal(t, c.want, b.value(id, "data"))
				require.Empty(t, b.suspects())
			}
			b.sync(strings.Replace(forcedSecret("x/c", c.later), "name: a", "name: a, labels: {a: b}", 1))
			b.requireAction(apply.Updated, id)
			require.Equal(t, c.want, b.value(id, "data"))
		})
	}
}

func TestNothingIsDeletedIfTheFilledValueDoesNotFitTheNewObject(t *testing.T) {
	b := newTestBundle(t)
	definition := widgetCRD("class: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}, " +
		"token: {type: string}")
	definition = strings.Replace(definition, "spec: {type: object,",
		`spec: {type: object, x-kubernetes-validations: [{rule: "self.class == 'a' || size(self.token) == 0"}],`, 1)
	b.sync(definition, annotated(widget("w", "class: a, token: ''"), force))
	b.patch("ctl", widgetAt+"w", "{spec: {token: filled}}")
	b.Mode = apply.Repair
	b.sync(definition, annotated(widget("w", "class: a, token: ''"), force))
	b.Mode = apply.Update
	b.syncIsRefused("size(self.token)", definition, annotated(widget("w", "class: b, token: ''"), force))
}

func TestAHintThatOffersADeleteWarnsOfData(t *testing.T) {
	b := newTestBundle(t)
	hintFor := func(documents ...string) string { return b.syncFails(apply.Invalid, "", documents...)[0].Hint }
	db := func(spec string) string { return annotated(statefulSet("db", "Delete", spec), force) }
	b.sync(db("serviceName: a,"))
	b.create(claim("data-db-0", ""))
	require.Contains(t, hintFor(db("serviceName: b,")), "kubectl delete --cascade=orphan")

	b.create(strings.Replace(statefulSet("theirs", "Delete", ""), "metadata: {", "metadata: {namespace: $NS, ", 1))
	b.Policy = apply.MustMatch
	for document, want := range map[string]string{
		statefulSet("theirs", "Delete", ""): "kubectl delete --cascade=orphan",
		claim("data-db-0", ""):              "loses the data",
	} {
		require.Contains(t, hintFor(db("serviceName: a,"), document), want)
		require.Contains(t, hintFor(db("serviceName: a,"), helmHook(document, "pre-upgrade", "")), want)
	}
}

func TestAnImmutableFieldIsNamedOnceAndWithNoDiff(t *testing.T) {
	t.Parallel()
	const (
		secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, %s}"
		pod    = "{apiVersion: v1, kind: Pod, metadata: {name: a}, " +
			"spec: {hostname: %s, containers: [{name: a, image: a}]}}"
	)
	for field, c := range map[string]struct{ document, old, new string }{
		"type":             {secret, "type: x/a", "type: x/b"},
		"immutable":        {secret, "immutable: true", "immutable: false"},
		"spec.hostname":    {pod, "a", "b"},
		"spec.accessModes": {strings.Replace(claim("a", ""), "Once", "%s", 1), "Once", "Many"},
	} {
		t.Run(field, func(t *testing.T) {
			b := newTestBundle(t)
			b.sync(fmt.Sprintf(c.document, c.old))
			message := b.syncFails(apply.Invalid, field, fmt.Sprintf(c.document, c.new))[0].Message
			require.Equal(t, 1, strings.Count(message, "immutable"), message)
			require.NotContains(t, message, "\n")
		})
	}
}

func TestAVolumeWithNoSourceCanGetOne(t *testing.T) {
	b := newTestBundle(t)
	with := func(source string) string {
		volumes := "volumes: [{" + source + " name: v}], "
		return strings.Replace(deployment("a", "", ""), "containers:", volumes+"containers:", 1)
	}
	const fromMap = "configMap: {name: c},"
	const fromSecret = "secret: {secretName: s},"
	for _, source := range []string{"", fromMap, "", fromSecret, fromMap} {
		b.sync(with(source))
		volumes := b.value("Deployment/$NS/a", "spec.template.spec.volumes")
		require.Equal(t, source == "", strings.Contains(volumes, "emptyDir"), volumes)
		require.Empty(t, b.suspects())
	}
}
