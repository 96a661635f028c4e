package input

import (
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/testenv"
)

var quiet = Options{Note: func(string) {}}

func write(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

func TestACopyWithStrayFilesIsRead(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	parent := t.TempDir()
	write(t, parent, map[string]string{
		"outside.yaml": "a", "r/clusters/a/apps.yaml": "spec:\n  path: ./apps/base\n", "r/apps/base/a.yaml": "a",
		"r/key.yaml": "key: " + identity.String(),
		"r/age.key":  identity.String(), "r/huge.iso": "", "r/sub/.git/config": "a",
	})
	top := filepath.Join(parent, "r")
	require.NoError(t, os.Truncate(filepath.Join(top, "huge.iso"), maxFileBytes+1))
	links := map[string]string{"out.yaml": "../outside.yaml", "broken.txt": "x", "apps/same": "base", "loop.d": "."}
	for link, target := range links {
		require.NoError(t, os.Symlink(target, filepath.Join(top, link)))
	}
	socket, err := net.Listen("unix", filepath.Join(top, "s.sock"))
	require.NoError(t, err)
	defer socket.Close()

	in, notes, err := Read(t.Context(), quiet, filepath.Join(top, "clusters/a"))
	require.NoError(t, err)
	require.Equal(t, "clusters/a", in.Path)
	require.ElementsMatch(t, []string{"clusters/a/apps.yaml", "apps/base/a.yaml", "apps/same/a.yaml"},
		slices.Collect(maps.Keys(in.Home.Files)))
	require.Len(t, notes, 2)
	require.Equal(t, []string{"key.yaml", "out.yaml"}, []string{notes[0].Object, notes[1].Object})

	elsewhere := quiet
	elsewhere.Root = filepath.Join(top, "apps")
	_, _, err = Read(t.Context(), elsewhere, filepath.Join(top, "clusters/a"))
	require.True(t, problem.IsUsage(err), err)
}

func TestACheckoutGivesNoLoginAndNothingDecrypted(t *testing.T) {
	testenv.Need(t, testenv.OnPath("git"))
	const encrypted = "a: ENC[AES256_GCM,data:x]"
	dir := t.TempDir()
	repository := testenv.NewRepository(t, dir)
	write(t, dir, map[string]string{"c/a.sops.yaml": encrypted})
	repository.Commit("c/b.yaml", "committed")
	repository.Run("git tag v1 && git remote add origin https://me:hunter2@git.invalid/shop.git")
	write(t, dir, map[string]string{"c/a.sops.yaml": "a: hunter2", "c/a.dec.yaml": "a: hunter2", "c/b.yaml": "edited"})

	in, _, err := Read(t.Context(), quiet, filepath.Join(dir, "c"))
	require.NoError(t, err)
	require.Contains(t, in.Home.Revisions, "v1")
	require.Equal(t, "https://git.invalid/shop.git", in.Home.URL)
	require.Equal(t, map[string][]byte{"c/a.sops.yaml": []byte(encrypted), "c/b.yaml": []byte("edited")}, in.Home.Files)
}

func TestADumpLosesTheValuesOfItsSecrets(t *testing.T) {
	objects, err := readDump("-", strings.NewReader(`{apiVersion: v1, kind: List, items: [
{kind: Secret, data: {name: hunter2}, stringData: {b: hunter2},
  metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}},
{kind: Secret, data: {name: shop, config: hunter2}, metadata: {labels: {argocd.argoproj.io/secret-type: cluster}}}]}`))
	require.NoError(t, err)
	require.Len(t, objects, 2)
	for _, o := range objects {
		text, err := o.MarshalJSON()
		require.NoError(t, err)
		require.NotContains(t, string(text), "hunter2")
	}
	require.Equal(t, map[string]any{"name": "shop", "config": ""}, objects[1].Object["data"])
}
