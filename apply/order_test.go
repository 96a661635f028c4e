package apply_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

// policy returns an admission policy and its binding, which deny the requests that match.
func policy(rule, isAllowed string) []string {
	const head = "{apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}, kind: ValidatingAdmissionPolicy"
	return []string{
		head + ", spec: {matchConstraints: {resourceRules: [{apiVersions: ['*'], " + rule + "}]}, " +
			"validations: [{expression: \"" + isAllowed + "\"}]}}",
		head + "Binding, spec: {policyName: $NS, validationActions: [Deny]}}",
	}
}

func TestAWebhookWithNoWaveComesBeforeALaterWave(t *testing.T) {
	b := newTestBundle(t)
	b.create("{apiVersion: v1, kind: Service, metadata: {name: absent, namespace: $NS}, " +
		"spec: {selector: {app: backend}, ports: [{port: 443}]}}")
	// It matches no resource, so that the API server never dials the Service's name.
	idle := strings.Replace(webhook("Fail", ""), "resources: [configmaps]", "resources: [nothings]", 1)
	b.sync(stays, idle, inWave("1", configMap("app", "1")))
	b.requireWrites("patch stays, patch $NS, patch app")

	b.Log("unless its backend is in a later wave")
	b.sync(stays, atRevision(idle, 2), inWave("1", configMap("app", "2")), inWave("2", deployment("backend", "", "")))
	b.requireWrites("patch app, patch backend, patch $NS")
}

// slowDefinitions keeps the server from establishing the bundle's CRDs, as load does, until release is called.
func (b *testBundle) slowDefinitions() (release func()) {
	const rule = "apiGroups: [apiextensions.k8s.io], operations: [UPDATE], " +
		"resources: [customresourcedefinitions/status]"
	for _, document := range policy(rule, "!request.name.endsWith('.$NS.example.com')") {
		b.create(document)
	}
	b.create(strings.NewReplacer("widget", "probe", "Widget", "Probe").Replace(widgetCRD("")))
	b.eventually(func() error {
		const probe = "CustomResourceDefinition/probes.$NS.example.com"
		if objects.Patch(b.Context(), "probe", b.expand(probe), "{status: {storedVersions: [v1]}}", "status") == nil {
			return errors.New("the policy has no effect yet")
		}
		return nil
	})
	return func() { b.remove("ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io/$NS") }
}

func TestASlowCRDIsWaitedFor(t *testing.T) {
	b := newTestBundle(t)
	release := b.slowDefinitions()
	b.Timeout = time.Hour
	done := make(chan error)
	go func() { done <- b.trySync(widgetCRD(""), widget("w", "")) }()
	b.awaitRequests(12)
	b.requireWrites("patch widgets.$NS.example.com")
	release()
	require.NoError(t, <-done)
	b.requireWrites("patch w")
}

func TestASlowCRDIsNotTheReleasesFault(t *testing.T) {
	b := newTestBundle(t)
	b.slowDefinitions()
	b.Timeout = 200 * time.Millisecond
	b.syncFails(apply.Transient, "Widget/$NS/w", widgetCRD(""), widget("w", ""))
	b.Wait = true
	b.syncFails(apply.Stalled, "CustomResourceDefinition", widgetCRD(""))
}
