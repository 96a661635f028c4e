package rendercache

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/store"
)

var (
	one = store.Release{Digest: "sha256:1"}
	two = store.Release{Digest: "sha256:1", Uses: "a", Values: "b"}
)

func output(objects int) render.Output {
	out := render.Output{Secrets: []string{"hunter2"}, Skipped: []string{"README"}}
	out.Stage = helm.Stage{Revision: 3, IsUpgrade: true}
	for i := range objects {
		secret := fmt.Appendf(nil, `{"kind":"Secret","metadata":{"name":"s%d"},"v":"hunter2"}`, i)
		out.Manifests = append(out.Manifests, apply.Manifest{Origin: fmt.Sprint("a.yaml:", i), JSON: secret})
	}
	return out
}

func TestARenderComesBackWholeOrInPart(t *testing.T) {
	dir := t.TempDir()
	want := output(5000)
	require.NoError(t, NewDir(dir, nil).Cache("pos").Put(one, want, true))
	c := NewDir(dir, nil).Cache("pos")
	got, err := c.Get(one)
	require.NoError(t, err)
	require.Equal(t, want, got)
	ids := []apply.ID{{Kind: "Secret", Name: "s4999"}, {Kind: "Secret", Name: "s0"}, {Kind: "Pod", Name: "s1"}}
	picked, err := c.Pick(one, ids)
	require.NoError(t, err)
	require.Equal(t, []apply.Manifest{want.Manifests[0], want.Manifests[4999]}, picked)
	require.Equal(t, want.Secrets, c.Secrets(two, one))

	require.NoError(t, c.Retain(two))
	_, err = c.Get(one)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestAnyChangeToAFileIsFound(t *testing.T) {
	c := NewDir(t.TempDir(), nil).Cache("pos")
	require.NoError(t, c.Put(one, output(3), false))
	file := filepath.Join(c.dir, fileName(one))
	whole, err := os.ReadFile(file)
	require.NoError(t, err)
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		for _, content := range [][]byte{flipped, whole[:i]} {
			require.NoError(t, os.WriteFile(file, content, 0o600))
			_, err := c.Get(one)
			require.ErrorIs(t, err, errUnreadable, i)
		}
	}
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, fileName(two)), whole, 0o600))
	_, err = c.Get(two)
	require.ErrorIs(t, err, errUnreadable, "it is another release's")
}

func TestWithACredentialTheFolderHoldsNoKey(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, NewDir(dir, nil).Cache("pos").Put(one, output(1), true))
	c := NewDir(dir, []byte("credential")).Cache("pos")
	require.NoError(t, c.Put(two, output(1), true))
	require.Len(t, NewDir(dir, []byte("credential")).Cache("pos").Secrets(one, two), 2)
	require.Len(t, NewDir(dir, nil).Cache("pos").Secrets(one, two), 1)
}

func TestCopyGivesARenamedBundleItsRenders(t *testing.T) {
	dir := NewDir(t.TempDir(), nil)
	require.NoError(t, dir.Copy("never-rendered", "till"))
	require.NoError(t, dir.Cache("pos").Put(one, output(2), true))
	require.NoError(t, dir.Copy("pos", "till"))
	got, err := dir.Cache("till").Get(one)
	require.NoError(t, err)
	require.Equal(t, output(2), got)
}

func TestWhatTheDiskRefusesIsKeptInMemory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	c := NewDir(dir, nil).Cache("pos")
	require.Error(t, c.Put(one, output(1), true))
	got, err := c.Get(one)
	require.NoError(t, err)
	require.Equal(t, output(1), got)

	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, c.Retain(one))
	_, err = NewDir(dir, nil).Cache("pos").Get(one)
	require.NoError(t, err)
}
