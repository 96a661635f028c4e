package source_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// distribution has no address on a machine without the registry, where newSite ends the test.
var distribution = &testenv.Registry{}

func TestMain(m *testing.M) {
	if testenv.Check(testenv.Distribution) != nil {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "source-")
	if err == nil {
		distribution, err = testenv.StartRegistry(dir, testenv.RegistryOptions{})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	defer distribution.Stop()
	m.Run()
}

// site is one test's repository, working folder and store.
type site struct {
	*testing.T
	dir    string
	ref    source.Ref
	client *source.Client
	blobs  *store.Blobs
	// env is added for the programs that it runs.
	env []string
}

func newSite(t *testing.T, host string) *site {
	t.Helper()
	testenv.Need(t, testenv.Distribution)
	db, err := store.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(t.Name()), "-"), "-")
	return &site{
		T: t, dir: t.TempDir(), ref: source.Ref{Host: host, Repository: name + "/pos", Tag: "stable"},
		client: source.NewClient(source.Options{}), blobs: db.Blobs(),
	}
}

func (s *site) repository() string { return s.ref.Host + "/" + s.ref.Repository }

func (s *site) write(name string, content []byte) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s, os.WriteFile(path, content, 0o600))
	return path
}

func (s *site) try(program string, args ...string) (string, error) {
	path := testenv.NeedProgram(s, program)
	cmd := exec.CommandContext(s.Context(), path, args...)
	// A proxy at a closed loopback port keeps cosign from asking Sigstore's public services.
	cmd.Dir = s.dir
	cmd.Env = []string{"HOME=" + s.dir, "COSIGN_PASSWORD=", "HTTPS_PROXY=http://127.0.0.1:1"}
	cmd.Env = append(cmd.Env, s.env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *site) run(program string, args ...string) {
	s.Helper()
	out, err := s.try(program, args...)
	require.NoError(s, err, "%s %v:\n%s", program, args, out)
}

// cosign runs `sign` or `attest` with a key that importKey saved, and no transparency log.
func (s *site) cosign(program, verb, key, digest string, more ...string) {
	s.Helper()
	args := []string{verb, "--yes", "--key", key + ".key", "--tlog-upload=false"}
	if program == "cosign3" {
		args = append(args, "--use-signing-config=false")
	}
	s.run(program, append(append(args, more...), s.repository()+"@"+digest)...)
}

// importKey has cosign save key as name.key and name.pub.
func (s *site) importKey(name string, key crypto.Signer) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(s, err)
	s.write(name+".pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	s.run("cosign2", "import-key-pair", "--key", name+".pem", "--output-key-prefix", name)
}

func newKey(t *testing.T) crypto.Signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func trusting(keys ...crypto.Signer) source.Policy {
	policy := source.Policy{Name: "pos"}
	for _, key := range keys {
		policy.Keys = append(policy.Keys, key.Public())
	}
	return policy
}

// bundle's content is unique to the test, since a registry shares blobs between repositories.
func (s *site) bundle(revision string, keys ...crypto.Signer) source.Bundle {
	return source.Bundle{
		Files: map[string][]byte{"app/a.yaml": []byte(s.Name() + revision)}, Keys: keys,
		Metadata: source.Metadata{Name: "pos", Created: time.Unix(1e9, 0).UTC()},
	}
}

func (s *site) push(bundle source.Bundle) string {
	s.Helper()
	ref, err := s.client.Push(s.Context(), s.ref, bundle)
	require.NoError(s, err)
	return ref.Digest
}

func (s *site) pull(policy source.Policy) (*source.Artifact, error) {
	ref, err := s.client.Resolve(s.Context(), s.ref, "")
	if err != nil {
		return nil, err
	}
	return s.client.Fetch(s.Context(), ref, policy, s.blobs, nil)
}

func (s *site) accepts(policy source.Policy) *source.Artifact {
	s.Helper()
	artifact, err := s.pull(policy)
	require.NoError(s, err)
	return artifact
}

func (s *site) refuses(policy source.Policy, code, words string) {
	s.Helper()
	_, err := s.pull(policy)
	require.ErrorContains(s, err, words)
	require.Equal(s, code, problem.From(err, "").Code, err)
}
