package render

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/subprocess"
	"github.com/tender-edge/tender/internal/render/helm"
)

// smallRequest is for a plain bundle of ten ConfigMaps.
func smallRequest() request {
	var manifests []byte
	for i := range 10 {
		const format = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c%d}\ndata: {value: %s}\n"
		manifests = fmt.Appendf(manifests, format, i, strings.Repeat("x", 200))
	}
	return request{
		Job:   Job{Files: map[string][]byte{"a.yaml": manifests}, Limits: subprocess.Default},
		Sites: []Settings{{}},
	}
}

func TestOnlySmallPlainBundlesAreRenderedInProcess(t *testing.T) {
	require.False(t, smallRequest().needsChild())
	for name, content := range map[string]string{
		"large.yaml":         strings.Repeat("#", maxInProcessBytes),
		"alias.yaml":         "a: &a 1\nb: *a",
		"kustomization.yaml": "resources: [a.yaml]",
		"Chart.yaml":         "name: pos",
	} {
		req := smallRequest()
		req.Files[name] = []byte(content)
		require.True(t, req.needsChild(), name)
	}
	req := smallRequest()
	req.Sites[0].Substitute = FluxSyntax
	require.True(t, req.needsChild())
}

func TestAChildProcessGivesTheSameResults(t *testing.T) {
	req := smallRequest()
	req.Files["NOTES.md"] = []byte{}
	req.Files["b.yaml"] = []byte("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${{ site.region }}")
	req.Sites = []Settings{{Variables: map[string]string{"region": "north"}}, {}}
	var direct, fromChild []any
	require.NoError(t, runInProcess(t.Context(), req, func(i int, out Output, err error) {
		direct = append(direct, i, out, err)
	}))
	require.NoError(t, runInChild(t.Context(), req, func(i int, out Output, err error) {
		fromChild = append(fromChild, i, out, err)
	}))
	require.Len(t, direct, 6)
	require.Equal(t, direct, fromChild)
}

func TestARequestKeepsEmptyFilesAndAnEmptyCluster(t *testing.T) {
	want := smallRequest()
	want.Files["empty.yaml"] = []byte{}
	want.Target.Cluster = &helm.Cluster{}
	var wire bytes.Buffer
	require.NoError(t, writeRequest(gob.NewEncoder(&wire), want))
	got, err := readRequest(gob.NewDecoder(&wire))
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestAReplyThatIsCutShortIsAnError(t *testing.T) {
	manifest := apply.Manifest{Origin: "a.yaml:1", JSON: []byte("{}"), IsFromChart: true}
	want := reply{Output: Output{Manifests: []apply.Manifest{manifest, manifest}}}
	var wire bytes.Buffer
	require.NoError(t, writeReply(gob.NewEncoder(&wire), want))
	for size := range wire.Len() {
		_, err := readReply(gob.NewDecoder(bytes.NewReader(wire.Bytes()[:size])))
		require.Error(t, err, size)
	}
	got, err := readReply(gob.NewDecoder(&wire))
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// The bundles all start at once, as on a site's first sync.
func BenchmarkHundredSmallBundles(b *testing.B) {
	for name, render := range map[string]func(context.Context, request, resultFunc) error{
		"in-process": runInProcess,
		"child":      runInChild,
	} {
		b.Run(name, func(b *testing.B) {
			req := smallRequest()
			check := func(_ int, _ Output, err error) { assert.NoError(b, err) }
			for b.Loop() {
				var all sync.WaitGroup
				for range 100 {
					all.Go(func() { assert.NoError(b, render(b.Context(), req, check)) })
				}
				all.Wait()
			}
		})
	}
}
