package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
)

// requireNoLeak searches all that the box shows and keeps for secrets: as they are, in base64, and inside gzip.
func (b *box) requireNoLeak(secrets ...string) {
	b.Helper()
	require.NoError(b, os.RemoveAll(b.path("support.tar.gz")))
	places := map[string]string{"the doctor": b.outputOf("doctor", "--support", "support.tar.gz")}
	questions := []string{"status", "status --tree", "diff", "history " + b.name}
	for _, run := range b.history() {
		questions = append(questions, fmt.Sprint("history ", b.name, " ", run.ID))
	}
	for _, question := range questions {
		places[question] = b.outputOf(strings.Fields(question)...) + b.outputOf(strings.Fields(question+" -o json")...)
	}
	require.NoError(b, filepath.WalkDir(b.dir, func(path string, entry fs.DirEntry, err error) error {
		if content, unread := os.ReadFile(path); err == nil && entry.Type().IsRegular() && unread == nil {
			places[path] = string(content) + unzipped(content)
		}
		return nil // the daemon may have just removed it
	}))
	require.Contains(b, places[b.path("support.tar.gz")], "status.json")
	require.Contains(b, places[b.path("state/tender.db")], `"action":"created"`)
	for place, content := range places {
		for _, secret := range secrets {
			require.False(b, strings.Contains(content, secret) || strings.Contains(content,
				base64.StdEncoding.EncodeToString([]byte(secret))), "%s is in %s:\n%.3000s", secret, place, content)
		}
	}
}

func unzipped(content []byte) (all string) {
	for at := range content {
		if !bytes.HasPrefix(content[at:], []byte{0x1f, 0x8b, 8}) {
			continue
		}
		if zip, err := gzip.NewReader(bytes.NewReader(content[at:])); err == nil {
			plain, _ := io.ReadAll(zip) // other data follows it
			all += string(plain)
		}
	}
	return all
}

func TestADecryptedSecretIsFoundNowhere(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 200ms, wait: false")
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	stranger, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	b.write("age.key", stranger.String())
	b.edit("", "decryptionKeys: [age.key]\nlogLevel: debug")
	var secrets []string
	publish := func(version, policy string) {
		secret := func(name string) string {
			secrets = append(secrets, "hunter2-"+name+version)
			return secrets[len(secrets)-1]
		}
		bundle := files{
			"secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: " + secret("secret") +
				"}",
			"db.env": "A=" + secret("generated"),
			"map.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"v": "` +
				secret("map") + `"}}`,
			"app.yaml": deployment("app",
				"image: app, imagePullPolicy: "+policy+", env: [{name: A, value: "+secret("env")+"}]"),
		}
		for name, content := range bundle {
			bundle[name], err = testenv.Sops(name, content, "", "encrypt", "--age", identity.Recipient().String(),
				"--encrypted-regex", "^(data|stringData|A|value|imagePullPolicy)$")
			require.NoError(t, err)
		}
		bundle["kustomization.yaml"] = "{resources: [secret.yaml, map.json, app.yaml], " +
			"secretGenerator: [{name: db, envs: [db.env]}]}"
		b.pushFiles(version, bundle)
	}
	publish("1", "Never")
	b.start()
	require.Equal(t, problem.DecryptionFailed, b.await(policy.Refused, "").Problems[0].Code)
	b.replace("age.key", identity.String())
	b.await(policy.Synced, "1")
	require.Equal(t, "hunter2-map1", b.value(greeting, "data", "v"))
	require.Equal(t, base64.StdEncoding.EncodeToString([]byte("hunter2-secret1")), b.value("Secret/$NS/s", "data", "a"))

	b.Log("in a repair, and in a health message")
	b.remove(greeting)
	b.awaitObject(greeting, true)
	b.setStatus(`{status: {observedGeneration: 1, conditions: [{type: Progressing, status: "False",
  reason: ProgressDeadlineExceeded, message: "no login with hunter2-env1"}]}}`)
	b.awaitProblem(problem.Unhealthy)
	b.requireNoLeak(secrets...)

	b.Log("on both sides of a diff")
	b.run(0, "hold", "--for", "1h")
	publish("2", "Never")
	b.await(policy.Waiting, "1")
	require.Contains(t, b.run(1, "diff"), "-  v: '***(1)'\n+  v: '***(2)'")
	b.requireNoLeak(secrets...)

	b.Log("in what the API server refuses, and quotes")
	publish("3", "hunter2-policy")
	b.run(0, "resume")
	b.awaitProblem("spec.template.spec.containers[0].imagePullPolicy: the value is not supported")
	b.requireNoLeak(append(secrets, "hunter2-policy")...)
}
