package apply_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

func TestOnlyAnObjectWithASecretLosesTheServersText(t *testing.T) {
	b := newTestBundle(t)
	b.Secrets = []string{"hunter&two"}
	problems := b.syncFails(apply.Invalid, "imagePullPolicy",
		deployment("open", "", "imagePullPolicy: Sometimes,"),
		deployment("secret", "", "imagePullPolicy: Rarely, args: ['hunter&two'],"))
	require.Len(t, problems, 2)
	require.Contains(t, fmt.Sprint(problems), "Sometimes")
	require.NotContains(t, fmt.Sprint(problems, b.result), "Rarely")
	for _, p := range problems {
		require.Contains(t, p.Message, "spec.template.spec.containers[0].imagePullPolicy")
	}
}

func TestAControllersMessageIsWithheldWhereItMayQuoteASecret(t *testing.T) {
	b := newTestBundle(t)
	app := deployment("app", "", "")
	b.sync(app)
	b.patch("controller", "Deployment/$NS/app", `{status: {observedGeneration: 2, conditions: [
  {type: ReplicaFailure, status: "True", message: "exceeded quota for HUNTER2"}]}}`, "status")
	b.sync(app)
	require.Contains(t, fmt.Sprint(b.result.Unhealthy), "HUNTER2")

	b.Secrets = []string{"hunter2"}
	b.sync(app)
	require.Contains(t, fmt.Sprint(b.result.Unhealthy), "quota")
	require.NotContains(t, fmt.Sprint(b.result), "HUNTER2")

	b.Wait = true
	b.Timeout = 200 * time.Millisecond
	problems := b.syncFails(apply.Failed, "quota", deployment("app", "", "args: [a],"))
	require.NotContains(t, fmt.Sprint(problems, b.result), "HUNTER2")
}

func TestADiffHidesTheValueThatASecretReplaces(t *testing.T) {
	b := newTestBundle(t)
	b.sync(configMap("a", "hunter1"))
	b.Secrets = []string{"hunter2"}
	stray := "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b, hunter3}}"
	b.Manifests = b.manifests([]string{configMap("a", "hunter2"), stray})
	changes, err := b.engine.Diff(t.Context(), b.Request)
	require.NoError(t, err)
	require.Len(t, changes, 2)
	require.NotContains(t, fmt.Sprintf("%s", changes), "hunter")
}
