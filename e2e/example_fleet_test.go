package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

func TestTheExamplePipeline(t *testing.T) {
	t.Parallel()
	r := ownRegistry(t)
	f := newTestFleet(t, ownCluster(t), r)
	kubeconfig, err := f.user.Kubeconfig()
	require.NoError(t, err)
	example := filepath.Join(testenv.Root(), "examples/fleet")
	local := func(name string) string {
		return strings.ReplaceAll(contents(t, filepath.Join(example, name)), "registry.example.com", r.Host)
	}
	require.NoError(t, os.CopyFS(f.path("bundle"), os.DirFS(filepath.Join(example, "bundle"))))
	for name, text := range map[string]string{
		"channel.yaml": local("channel.yaml"), "sites.txt": local("sites.txt"),
		"cosign.pub":  contents(t, f.path("k1.pub")),
		"config.yaml": local("config.yaml") + "stateDir: state\nkubeconfig: " + kubeconfig,
	} {
		require.NoError(t, os.WriteFile(f.path(name), []byte(text), 0o600))
	}
	pipeline := local("pipeline.yaml")
	step := func(command, version string) string {
		t.Helper()
		cmd := exec.Command("/bin/sh", "-c",
			regexp.MustCompile(`run: (tender ` + command + ` .*)`).FindStringSubmatch(pipeline)[1])
		cmd.Dir = f.dir
		cmd.Env = []string{
			"HOME=" + f.dir, "PATH=" + filepath.Dir(binary), "KEY=" +
				contents(t, f.path("k1.key")), "GITHUB_REF_NAME=" + version,
			"CHANNEL=" + regexp.MustCompile(`CHANNEL: (.*)`).FindStringSubmatch(pipeline)[1],
		}
		return exitsWith(t, 0, cmd)
	}
	step("push", "1.7.2")
	step("push", "1.8.0")
	step("channel push", "")
	require.Equal(t, "1.8.0", f.once(0).Bundles[0].Running.Version)
	require.Equal(t, "map[currency:SEK tills:6]", f.value("ConfigMap/pos/prices", "data"))
	require.NoError(t, os.Mkdir(f.path("site-keys"), 0o700))
	require.NoError(t, os.WriteFile(f.path("site-keys/shop-0421.pub"), []byte(f.run(0, "site-key")), 0o600))
	for _, outcome := range []string{"advanced to 10%", "advanced to 50%", "advanced to 100%", "done at 100%"} {
		require.Contains(t, step("channel advance", ""), outcome)
		f.once(0)
	}
	require.Contains(t, step("channel push", ""), "stays at the 100%")
	require.Contains(t, step("fleet", ""), "1 site: 1 ok")
}
