package source_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/oci"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/source"
)

func TestArtifactsOfOtherTools(t *testing.T) {
	t.Parallel()
	s := newSite(t, distribution.Host)
	want := map[string][]byte{"a.yaml": []byte("a"), "sub/b.yaml": []byte("b")}
	for name, content := range want {
		s.write(name, content)
		s.write("deploy/app/"+name, content)
	}
	require.NoError(t,
		exec.Command("tar", "-C", filepath.Join(s.dir, "deploy/app"), "-czf", filepath.Join(s.dir, "app.tar.gz"),
			".").Run())
	ref := s.repository() + ":stable"
	for name, publish := range map[string]func(){
		"oras folder":  func() { s.run("oras", "push", "--plain-http", ref, "deploy/app") },
		"oras files":   func() { s.run("oras", "push", "--plain-http", ref, "a.yaml", "sub/b.yaml") },
		"oras both":    func() { s.run("oras", "push", "--plain-http", ref, "a.yaml", "sub") },
		"oras tarball": func() { s.run("oras", "push", "--plain-http", ref, "app.tar.gz") },
		"crane":        func() { s.run("crane", "append", "-f", "app.tar.gz", "-t", ref) },
		"crane OCI":    func() { s.run("crane", "append", "--oci-empty-base", "-f", "app.tar.gz", "-t", ref) },
		"Flux": func() {
			_, err := oci.NewClient(nil).Push(t.Context(), ref, filepath.Join(s.dir, "deploy/app"))
			require.NoError(t, err)
		},
	} {
		publish()
		files, err := s.accepts(source.Policy{InsecureSkipVerify: true, Name: "pos"}).Files()
		require.NoError(t, err, name)
		require.Equal(t, want, files, name)
	}
}

func TestPushIsRepeatableAndFluxCanPullIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, distribution.Host)
	key := newKey(t)
	bundle := s.bundle("1", key)
	bundle.Metadata.Version = "1.2.3"
	bundle.Metadata.Source = "https://git.example.com/pos"
	bundle.Metadata.Revision = "abc"
	bundle.Metadata.AllowMassPrune = true
	first := s.push(bundle)
	before := s.accepts(trusting(key)).Metadata().Publications[0]
	require.Equal(t, first, s.push(bundle))
	again := s.accepts(trusting(key))
	bundle.Metadata.Publications = again.Metadata().Publications
	require.Len(t, bundle.Metadata.Publications, 1, "a key's new publication replaces its old one")
	require.True(t, bundle.Metadata.Publications[0].At.After(before.At))
	require.Equal(t, bundle.Metadata, again.Metadata())

	_, err := oci.NewClient(nil).Pull(t.Context(), s.repository()+":stable", s.dir)
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(s.dir, "app/a.yaml"))
}

func TestResolve(t *testing.T) {
	t.Parallel()
	s := newSite(t, distribution.Host)
	key := newKey(t)
	digests := map[string]string{}
	for _, s.ref.Tag = range []string{"1.9.0", "1.10.0", "2.0.0"} {
		digests[s.ref.Tag] = s.push(s.bundle(s.ref.Tag, key))
	}
	s.ref.Tag = ""
	ref, err := s.client.Resolve(t.Context(), s.ref, "1.x")
	require.NoError(t, err)
	require.Equal(t, []string{"1.10.0", digests["1.10.0"]}, []string{ref.Tag, ref.Digest})
	_, err = s.client.Resolve(t.Context(), s.ref, "3.x")
	require.True(t, problem.Is(err, problem.SourceNotFound), err)

	s.ref.Tag = "absent"
	s.refuses(trusting(key), problem.SourceNotFound, `has no tag "absent"`)
	s.ref.Digest = digests["1.9.0"]
	require.Equal(t, digests["1.9.0"], s.accepts(trusting(key)).Digest())
}

func TestParseRefRoundTrips(t *testing.T) {
	for _, url := range []string{
		"oci://registry/app", "oci://r.example:5000/a/b-c:v1.2_3", "oci://[::1]:5000/a:1",
		"oci://r.example/a:1@sha256:" + strings.Repeat("a", 64),
	} {
		ref, err := source.ParseRef(url)
		require.NoError(t, err)
		require.Equal(t, url, ref.String())
	}
}
