package apply_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

// atRevision gives a document of these tests a label that differs in each revision.
func atRevision(document string, revision int) string {
	return strings.Replace(document, "metadata: {", fmt.Sprintf("metadata: {labels: {revision: '%d'}, ", revision), 1)
}

func sizedClaim(spec, size string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {" + spec +
		" accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}}"
}

func TestABlankNeverErasesWhatWasFilledIn(t *testing.T) {
	t.Parallel()
	const (
		secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, type: kubernetes.io/tls, " +
			"data: {tls.crt: Cg==}, stringData: {tls.key: ''}}"
		certificate = "{data: {tls.crt: Y2VydA==, tls.key: a2V5}}"
		peers       = "peers: {type: array, " +
			"items: {type: object, properties: {name: {type: string}, ca: {type: string}}}}"
	)
	for name, c := range map[string]struct{ document, id, manager, fill, path, want string }{
		"a certificate":         {secret, "Secret/$NS/a", "rotator", certificate, "data", "Y2VydA=="},
		"a certificate by hand": {secret, "Secret/$NS/a", "kubectl-patch", certificate, "data", "a2V5"},
		"a setting":             {configMap("a", ""), "ConfigMap/$NS/a", "operator", "{data: {v: x}}", "data.v", "x"},
		"a claim's volume": {
			sizedClaim("volumeName: '',", "1Gi"), "PersistentVolumeClaim/$NS/data",
			"binder", "{spec: {volumeName: one}}", "spec.volumeName", "one",
		},
		"a list": {
			"{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, imagePullSecrets: []}", "ServiceAccount/$NS/a",
			"operator", "{imagePullSecrets: [{name: login}]}", "imagePullSecrets", "login",
		},
		"a variable": {
			deployment("a", "", "env: [{name: A, value: ''}],"), "Deployment/$NS/a",
			"operator",
			"{spec: {template: {spec: {containers: [{name: main, image: app, env: [{name: A, value: set}]}]}}}}",
			"spec.template.spec.containers", "value:set",
		},
		"a blank in a whole list": {
			widget("a", "peers: [{name: a, ca: ''}]"), widgetAt + "a",
			"injector", "{spec: {peers: [{name: a, ca: filled}]}}", "spec.peers", "filled",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBundle(t)
			stillFilled := func(step string) {
				require.Contains(t, b.value(c.id, c.path), c.want, step)
			}
			b.sync(widgetCRD(peers), atRevision(c.document, 1))
			b.patch(c.manager, c.id, c.fill)
			b.writes()

			b.Mode = apply.Repair
			b.sync(widgetCRD(peers), atRevision(c.document, 1))
			stillFilled("a repair")
			require.Empty(t, b.suspects())
			if c.manager != "injector" { // a whole list gets tender as its second owner
				b.requireWrites("")
			}

			b.Mode = apply.Update
			b.Manifests = b.manifests([]string{widgetCRD(peers), atRevision(c.document, 2)})
			changes, err := b.engine.Diff(t.Context(), b.Request)
			require.NoError(t, err)
			before := string(changes[0].Before)
			after := string(changes[0].After)
			require.Equal(t, strings.Replace(before, `"revision":"1"`, `"revision":"2"`, 1), after)
			for _, b.Mode = range []apply.Mode{apply.Update, apply.Update, apply.Rollback} {
				b.sync(widgetCRD(peers), atRevision(c.document, b.requests()))
				stillFilled(fmt.Sprint("mode ", b.Mode))
			}
		})
	}
}

func TestABlankStillErasesOurOwnValueAndAManualEdit(t *testing.T) {
	b := newTestBundle(t)
	b.sync(configMap("a", "1"))
	b.sync(configMap("a", ""))
	require.Empty(t, b.value("ConfigMap/$NS/a", "data.v"))
	b.patch("kubectl-edit", "ConfigMap/$NS/a", "{data: {v: edited}}")
	b.sync(configMap("a", ""))
	require.Empty(t, b.value("ConfigMap/$NS/a", "data.v"))
	b.patch("operator", "ConfigMap/$NS/a", "{data: {v: filled}}")
	b.sync(configMap("a", "2"))
	require.Equal(t, "2", b.value("ConfigMap/$NS/a", "data.v"))
}

func TestAdoptionKeepsAFilledSecret(t *testing.T) {
	b := newTestBundle(t)
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: $NS}, stringData: {password: '%s'}}"
	b.createAs("kubectl-client-side-apply", fmt.Sprintf(secret, "key"))
	for revision := range 2 {
		b.sync(atRevision(fmt.Sprintf(secret, ""), revision))
		require.Equal(t, "a2V5", b.value("Secret/$NS/a", "data.password"))
	}
}

// boundClaim installs a claim that may grow, and returns its manifest for a size.
func (b *testBundle) boundClaim() func(size string) string {
	b.create("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, " +
		"provisioner: example.com/a, allowVolumeExpansion: true}")
	sized := func(size string) string {
		return annotated(sizedClaim("storageClassName: $NS, volumeName: one,", size), force+", tender/prune: enabled")
	}
	b.sync(sized("2Gi"))
	b.patch("binder", "PersistentVolumeClaim/$NS/data", "{status: {phase: Bound, capacity: {storage: 2Gi}}}", "status")
	return sized
}

func TestAClaimThatHasGrownStaysGrown(t *testing.T) {
	b := newTestBundle(t)
	const id = "PersistentVolumeClaim/$NS/data"
	const size = "spec.resources.requests.storage"
	sized := b.boundClaim()
	uid := b.uid(id)
	b.syncIsRefused("storage", sized("1Gi"))
	b.eventually(func() error { // admission has yet to hear of the class
		return objects.Patch(t.Context(), "kubectl-patch", b.expand(id),
			"{spec: {resources: {requests: {storage: 5Gi}}}}")
	})
	for _, step := range []struct {
		mode apply.Mode
		size string
	}{{apply.Repair, "2Gi"}, {apply.Repair, "2Gi"}, {apply.Update, "3Gi"}} {
		b.Mode = step.mode
		b.sync(sized(step.size))
		require.Equal(t, "5Gi", b.value(id, size))
		require.Equal(t, problem.ClaimGrown, b.result.Warnings[0].Code)
	}
	b.sync(sized("6Gi"))
	require.Equal(t, "6Gi", b.value(id, size))
	require.Empty(t, b.result.Warnings)

	b.patch("binder", id, "{status: {capacity: {storage: 6Gi}}}", "status")
	b.Mode = apply.Rollback
	b.sync(sized("3Gi"))
	b.Mode = apply.Update
	b.sync(atRevision(sized("3Gi"), 2))
	require.Equal(t, "6Gi", b.value(id, size))
	require.Equal(t, uid, b.uid(id))
}

func TestAnAutoscalersZeroStaysZero(t *testing.T) {
	b := newTestBundle(t)
	documents := []string{deployment("scaled", "replicas: 1,", ""), deployment("fixed", "replicas: 1,", "")}
	b.sync(documents...)
	b.create(autoscaler("scaled"))
	for _, name := range []string{"scaled", "fixed"} {
		b.patch("event-scaler", "Deployment/$NS/"+name, "{spec: {replicas: 0}}", "scale")
	}
	b.Mode = apply.Repair
	b.sync(documents...)
	require.Equal(t, "0", b.value("Deployment/$NS/scaled", "spec.replicas"))
	require.Equal(t, "1", b.value("Deployment/$NS/fixed", "spec.replicas"))
}

func TestAFilledBlankSurvivesChangesToItsList(t *testing.T) {
	b := newTestBundle(t)
	definition := widgetCRD(anyPeers)
	withPeer := func(fields string) string { return widget("a", "peers: [{name: a, "+fields+"}]") }
	b.sync(definition, withPeer("ca: '', port: 1"))
	b.patch("injector", widgetAt+"a", "{spec: {peers: [{name: a, ca: filled, port: 1}]}}")
	for _, step := range [][2]string{
		{"ca: '', port: 2", "ca:filled name:a port:2"},
		{"ca: ''", "ca:filled name:a"},
		{"ca: ours", "ca:ours name:a"},
		{"ca: ''", "ca: name:a"},
	} {
		b.sync(definition, withPeer(step[0]))
		require.Equal(t, "[map["+step[1]+"]]", b.value(widgetAt+"a", "spec.peers"))
	}
}

// A default class holds for the whole cluster, so this test runs alone.
func TestTheDefaultClassOfANullStays(t *testing.T) {
	b := newTestBundleIn(t, "default-class", "")
	b.create(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a},
  metadata: {name: $NS, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}}`)
	defer b.remove("IngressClass.networking.k8s.io/$NS")
	const ingress = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a},
  spec: {ingressClassName: null, rules: [{host: a.example.com}]}}`
	b.eventually(func() error {
		b.sync(stays)
		b.sync(stays, ingress)
		if b.value("Ingress/$NS/a", "spec.ingressClassName") != b.ns {
			return errors.New("admission has yet to hear of the class")
		}
		return nil
	})
	b.sync(stays, atRevision(ingress, 2))
	require.Equal(t, b.ns, b.value("Ingress/$NS/a", "spec.ingressClassName"))
}

const anyPeers = "peers: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}"

func TestAReleaseBlanksItsOwnValueBesideAFilledOne(t *testing.T) {
	b := newTestBundle(t)
	definition := widgetCRD(anyPeers)
	b.sync(definition, widget("a", "peers: [{name: a, ca: '', allow: [everybody]}]"))
	b.patch("injector", widgetAt+"a", "{spec: {peers: [{name: a, ca: filled, allow: [everybody]}]}}")
	b.sync(definition, widget("a", "peers: [{name: a, ca: '', allow: []}]"))
	require.Equal(t, "[map[allow:[] ca:filled name:a]]", b.value(widgetAt+"a", "spec.peers"))
}

func TestAFilledValueStaysWithItsOwnItem(t *testing.T) {
	b := newTestBundle(t)
	definition := widgetCRD(anyPeers)
	b.sync(definition, widget("a", "peers: [{host: a, token: ''}, {host: b, token: ''}]"))
	b.patch("injector", widgetAt+"a", "{spec: {peers: [{host: a, token: for-a}, {host: b, token: for-b}]}}")
	b.sync(definition, widget("a", "peers: [{host: b, token: ''}]"))
	require.Equal(t, "[map[host:b token:for-b]]", b.value(widgetAt+"a", "spec.peers"))
}

func TestAFilledListSurvivesALostInventory(t *testing.T) {
	b := newTestBundle(t)
	documents := func(n int) []string {
		return []string{widgetCRD(anyPeers), atRevision(widget("a", "peers: [{name: a, ca: ''}]"), n)}
	}
	b.sync(documents(1)...)
	b.patch("injector", widgetAt+"a", "{spec: {peers: [{name: a, ca: filled}]}}")
	b.sync(widgetCRD(anyPeers), widget("a", "peers: [{name: a, ca: '', port: 2}]"))
	require.Contains(t, b.value(widgetAt+"a", "spec.peers"), "filled")
	b.Inventory = nil
	b.Previous = ""
	b.Mode = apply.Install
	b.sync(widgetCRD(anyPeers), widget("a", "peers: [{name: a, ca: '', port: 2}]"))
	require.Contains(t, b.value(widgetAt+"a", "spec.peers"), "filled")
}

func TestAReleaseBlanksAFieldThatWasChangedAndChangedBack(t *testing.T) {
	b := newTestBundle(t)
	const document = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {blank: '', v: '1'}}"
	b.sync(document)
	b.Mode = apply.Repair
	b.patch("script", "ConfigMap/$NS/a", "{data: {v: '2'}}")
	b.patch("script", "ConfigMap/$NS/a", "{data: {v: '1'}}")
	b.sync(document)
	b.Mode = apply.Update
	b.sync("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {blank: '', v: ''}}")
	require.Empty(t, b.value("ConfigMap/$NS/a", "data.v"))
}
