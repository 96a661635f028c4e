package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

// shell runs a script with the real programs on its PATH, as the cluster's admin.
func (b *box) shell(kubeconfig, script string) {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), "timeout", "120", "bash", "-ec", script)
	// A proxy at a closed loopback port keeps cosign from asking Sigstore's public services.
	cmd.Dir = b.dir
	cmd.Env = []string{
		"PATH=" + testenv.Bin() + ":" + os.Getenv("PATH"), "HOME=" + b.dir, "KUBECONFIG=" +
			kubeconfig, "COSIGN_PASSWORD=", "GORACE=atexit_sleep_ms=0", "HTTPS_PROXY=http://127.0.0.1:1",
	}
	out, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s\n%s", script, out)
}

// TestCases runs testdata/cases, whose README says how. They get a cluster of
// their own, since one of them breaks discovery.
func TestCases(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	admin, err := c.Admin().Kubeconfig()
	require.NoError(t, err)
	checks, err := filepath.Glob(filepath.Join(testenv.Root(), "e2e/testdata/cases/*/check.sh"))
	require.NoError(t, err)
	require.NotEmpty(t, checks)
	for _, check := range checks {
		dir := filepath.Dir(check)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			runCase(newBox(t, c, registry, "wait: false, pruneTimeout: 1s"), admin, dir)
		})
	}
}

func runCase(b *box, admin, dir string) {
	step := func(name, script string) bool {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err != nil {
			return false
		}
		b.shell(admin, fmt.Sprintf(script, path))
		return true
	}
	reference := strings.TrimPrefix(b.url, "oci://")
	publish := "tar -C %q -czf bundle.tar.gz . && oras push --plain-http " + reference + " bundle.tar.gz && " +
		"cosign3 sign --yes --key " + privateKey + " --use-signing-config=false --tlog-upload=false " + reference
	readme, err := os.ReadFile(filepath.Join(dir, "README.md"))
	require.NoError(b, err)

	step("before.sh", "bash %q")
	require.True(b, step("v1", publish))
	b.run(0, "run", "--once")
	between := step("between.sh", "bash %q")
	update := step("v2", publish)
	refused := strings.Contains(string(readme), "Last sync: refused")
	writes := b.writes()
	if refused {
		require.Contains(b, b.run(1, "run", "--once"), "Refused")
	} else if between || update {
		b.run(0, "run", "--once")
	}
	if refused || strings.Contains(string(readme), "Writes: none") {
		require.Equal(b, writes, b.writes())
	}
	step("check.sh", "bash %q")
}
