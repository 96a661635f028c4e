package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/evidence"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

const (
	fatalLine = "FATAL: column missing"
	// printFatal does not contain fatalLine, so a search for that line finds only what a container has printed.
	printFatal = "printf 'FATAL: %s missing\\n' column"
)

// fragileApp prints fatalLine, also as its termination message, and exits with 3, between breakSite and fixSite.
// Otherwise it runs.
func (n onNode) fragileApp() string {
	script := fmt.Sprintf(`[ -z "$BROKEN" ] && %s; echo starting; %[2]s; %[2]s >/dev/termination-log; exit 3`,
		forever, printFatal)
	return deployment("app", "envFrom: [{configMapRef: {name: database, optional: true}}], "+n.container(script))
}

// breakSite creates the cause of fragileApp's crash, which is not part of the bundle. The Namespace must exist.
func (n onNode) breakSite() {
	const cause = "{apiVersion: v1, kind: ConfigMap, metadata: {name: database, namespace: $NS}, data: {BROKEN: '1'}}"
	require.NoError(n, n.objects.Create(n.Context(), "site", n.expand(cause)))
}

// fixSite removes the cause, once a rollback has removed the crashed pod. A retry would otherwise find that pod.
func (n onNode) fixSite() {
	n.eventually(func() error {
		pods, err := n.objects.List(n.Context(), "Pod", n.name)
		return errors.Join(err, is("a crashed pod existing", strings.Contains(fmt.Sprint(pods), "exitCode:3"), false))
	})
	require.NoError(n, n.objects.Delete(n.Context(), n.expand("ConfigMap/$NS/database")))
}

// runWithEvidence returns the newest run that has evidence, as `tender history NAME RUN` gives it.
func (b *box) runWithEvidence() (run status.Run) {
	b.Helper()
	runs := b.history()
	i := slices.IndexFunc(runs, func(run status.Run) bool { return run.HasEvidence })
	require.GreaterOrEqual(b, i, 0, "no run has evidence: %v", runs)
	require.NoError(b, json.Unmarshal([]byte(b.run(0, "history", b.name, fmt.Sprint(runs[i].ID), "-o", "json")), &run))
	return run
}

// failOnce installs documents that must fail, and returns the first container of the evidence.
func (n onNode) failOnce(documents ...string) evidence.Container {
	n.Helper()
	n.push("1", documents...)
	require.NotContains(n, n.run(1, "run", "--once"), fatalLine)
	run := n.runWithEvidence()
	n.Log(n.run(0, "history", n.name, fmt.Sprint(run.ID)))
	require.NotEmpty(n, run.Evidence.Containers)
	return run.Evidence.Containers[0]
}

func TestEvidenceOnARealNode(t *testing.T) {
	testenv.Need(t, testenv.RealNode)
	t.Parallel()
	c := ownCluster(t)
	node := ownNode(t, c, registry)
	run := func(name, timeout string, test func(onNode)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(onNode{newBox(t, c, registry, "interval: 500ms, healthyFor: 3s, timeout: "+timeout), node.Image})
		})
	}
	run("a crash is rolled back and its log is kept", "1h", crashAndRetry)

	run("an init container in a first install", "20s", func(n onNode) {
		init := "initContainers: [{name: migrate, " + n.container(printFatal+"; exit 3") + "}], containers:"
		found := n.failOnce(strings.Replace(n.app(forever), "containers:", init, 1))
		require.True(n, found.IsInit)
		require.Equal(n, []string{fatalLine}, found.Log)
	})
	run("a hook that is deleted when it fails, after a huge line", "1h", func(n onNode) {
		script := "busybox head -c 8000000 /dev/zero | busybox tr '\\0' x; echo; " + printFatal + "; exit 3"
		hook := n.hook("migrate", "PreSync, argocd.argoproj.io/hook-delete-policy: HookFailed", n.container(script))
		found := n.failOnce(hook, configMap("a", "1"))
		require.Empty(n, n.uid("Job/$NS/migrate"))
		require.Len(n, found.Log, 2)
		require.LessOrEqual(n, len(found.Log[0]), 1024)
		require.Equal(n, fatalLine, found.Log[1])
	})
	run("a Job whose controller deletes the pod", "1h", func(n onNode) {
		inPlace := strings.NewReplacer("Never", "OnFailure", "backoffLimit: 0", "backoffLimit: 2")
		hook := n.hook("migrate", "PreSync", n.container(printFatal+"; exit 3"))
		require.Equal(n, []string{fatalLine}, n.failOnce(inPlace.Replace(hook), configMap("a", "1")).Log)
	})
	run("a stall", "15s", func(n onNode) {
		// Nothing listens there, in the node's own network.
		found := n.failOnce(deployment("app", `image: "127.0.0.1:1/app:1"`))
		require.Equal(n, evidence.Waiting, found.State)
		run := n.runWithEvidence()
		require.EqualValues(n, policy.OutcomeStalled, run.Outcome)
		require.NotEmpty(n, run.Evidence.Events)
	})
}

func crashAndRetry(n onNode) {
	n.push("1", n.app("echo from the old revision; "+forever))
	n.start()
	n.await(policy.Synced, "1")
	n.breakSite()
	n.push("2", n.fragileApp())
	n.await(policy.RolledBack, "1")

	run := n.runWithEvidence()
	id := fmt.Sprint(run.ID)
	require.Len(n, run.Evidence.Containers, 1)
	crashed := run.Evidence.Containers[0]
	require.Equal(n, []string{"starting", fatalLine}, crashed.Log)
	require.Equal(n, fatalLine, crashed.Message)
	require.Equal(n, new(3), crashed.ExitCode)
	require.Empty(n, run.Evidence.Gaps)
	list := n.run(0, "history", n.name)
	require.Contains(n, list, "tender history "+n.name+" "+id)
	text := n.run(0, "history", n.name, id)
	require.Contains(n, text, fatalLine)
	n.Log(list, text)

	_ = n.command("doctor", "--support", "support.tar.gz").Run() // its exit code is that of the checks
	for place, content := range map[string]string{
		"the status":          n.run(0, "status", "-o", "json"),
		"the list of runs":    n.run(0, "history", n.name, "-o", "json"),
		"the provenance":      n.run(0, "provenance", n.name, "-o", "json"),
		"the log":             n.daemon.Log(),
		"the support archive": shell(n, n.dir, "tar -xOf support.tar.gz"),
		"the state folder":    shell(n, n.dir, "find state -type f -exec cat {} +"),
	} {
		require.NotEmpty(n, content, place)
		require.False(n, strings.Contains(content, fatalLine), "the line is in %s", place)
	}

	n.daemon.Stop(os.Kill)
	require.Equal(n, run, n.runWithEvidence(), "with the daemon stopped")
	require.NoError(n, os.Rename(n.path("state/seal.key"), n.path("seal.key")))
	require.Equal(n, evidence.Undecryptable, n.runWithEvidence().Evidence.Gaps[0].Cause)
	require.NoError(n, os.Rename(n.path("seal.key"), n.path("state/seal.key")))

	n.fixSite()
	n.run(0, "retry", n.name)
	n.await(policy.Synced, "2")
}
