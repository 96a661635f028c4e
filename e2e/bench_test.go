package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/rig"
)

// workload returns 100 apps of 10 objects each, after their 10 Namespaces.
func workload(prefix string) []string {
	var documents []string
	for i := range 10 {
		documents = append(documents, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s-%d}", prefix, i))
	}
	for i := range 100 {
		add := func(apiVersion, kind, name, body string) {
			documents = append(documents, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s-%d, labels: {app: %[3]s}}\n%[6]s",
				apiVersion, kind, name, prefix, i/10, strings.ReplaceAll(body, "NAME", name)))
		}
		app := fmt.Sprint("app-", i)
		add("v1", "ServiceAccount", app, "")
		add("v1", "Secret", app, "stringData: {token: NAME}")
		add("rbac.authorization.k8s.io/v1", "Role", app, `rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]`)
		add("rbac.authorization.k8s.io/v1", "RoleBinding", app, "roleRef: {kind: Role, name: NAME}\nsubjects: [{kind: ServiceAccount, name: NAME}]")
		for _, name := range []string{app + "-api", app + "-worker"} {
			add("v1", "ConfigMap", name, "data: {settings: "+strings.Repeat("NAME.", 70)+"}")
			add("v1", "Service", name, "spec: {clusterIP: None, selector: {app: NAME}, ports: [{name: http, port: 80}]}")
			add("apps/v1", "Deployment", name, `spec: {replicas: 0, selector: {matchLabels: {app: NAME}}, template: {metadata: {labels: {app: NAME}}, spec: {
  containers: [{name: main, image: registry.invalid/NAME, ports: [{containerPort: 8080}], env: [{name: LOG_LEVEL, value: info}],
    resources: {requests: {cpu: 50m, memory: 64Mi}}, readinessProbe: {httpGet: {path: /readyz, port: 8080}}, volumeMounts: [{name: config, mountPath: /etc/app}]}],
  volumes: [{name: config, configMap: {name: NAME}}]}}}`)
		}
	}
	return documents
}

// BenchmarkFirstApply has tender and kubectl take turns, each on a fresh cluster.
// tender's time includes the pull and the verification.
func BenchmarkFirstApply(b *testing.B) {
	kubectl, err := rig.Program("kubectl")
	require.NoError(b, err)
	documents := workload("bench")
	timed := func(command func(*box) *exec.Cmd) float64 {
		c := ownCluster(b)
		defer c.Stop()
		cmd := command(newBox(b, c, registry, "wait: false"))
		start := time.Now()
		out, err := cmd.CombinedOutput()
		require.NoError(b, err, "%s", out)
		return time.Since(start).Seconds()
	}
	var ours, theirs []float64
	for b.Loop() {
		ours = append(ours, timed(func(site *box) *exec.Cmd {
			site.push("1", documents...)
			return site.command("run", "--once")
		}))
		theirs = append(theirs, timed(func(site *box) *exec.Cmd {
			kubeconfig, err := site.user.Kubeconfig()
			require.NoError(b, err)
			require.NoError(b, os.WriteFile(site.path("all.yaml"), []byte(strings.Join(documents, "\n---\n")), 0o600))
			return exec.Command(kubectl, "--kubeconfig", kubeconfig, "--cache-dir", site.path("cache"), "apply", "--server-side", "-f", site.path("all.yaml"))
		}))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "tender-s")
	b.ReportMetric(median(theirs), "kubectl-s")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
