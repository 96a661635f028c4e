package source_test

import (
	"crypto"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/internal/testenv/fakeregistry"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/source"
)

func siteAt(t *testing.T, profile fakeregistry.Profile) (*site, *fakeregistry.Registry) {
	fake := fakeregistry.Start(profile)
	t.Cleanup(fake.Stop)
	return newSite(t, fake.Host), fake
}

func (s *site) at(digest string) source.Ref {
	ref := s.ref
	ref.Digest = digest
	return ref
}

func (s *site) sign(digest string, key crypto.Signer) error {
	return s.client.Sign(s.Context(), s.at(digest), []crypto.Signer{key}, nil)
}

// restart drops what the client remembers.
func (s *site) restart() { s.client = source.NewClient(source.Options{}) }

func (s *site) cosignVerifies(program, key string, more ...string) {
	s.Helper()
	s.write("root.json", []byte(`{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`))
	args := []string{"verify", "--key", key + ".pub", "--insecure-ignore-tlog", "--trusted-root=root.json"}
	s.run(program, slices.Concat(args, more, []string{s.repository() + ":" + s.ref.Tag})...)
}

func (s *site) dropSignatureTag(digest string) {
	s.run("crane", "delete", s.repository()+":"+strings.Replace(digest, ":", "-", 1)+".sig")
}

func TestCosignVerifiesBothSignersAtEachKindOfRegistry(t *testing.T) {
	t.Parallel()
	const asBundle, asTag = "--new-bundle-format=true", "--new-bundle-format=false"
	type check struct{ program, key, flag string }
	byDefault := []check{{"cosign2", "a", ""}, {"cosign2", "b", ""}, {"cosign3", "a", ""}, {"cosign3", "b", ""}}
	// cosign 2 reads bundles only when it is told to.
	both := slices.Concat(byDefault, []check{{"cosign2", "a", asBundle}, {"cosign2", "b", asBundle}})
	for _, c := range []struct {
		profile  fakeregistry.Profile
		checks   []check
		warnings int
	}{
		{fakeregistry.Distribution, both, 0},
		{fakeregistry.ArtifactRegistry, both, 0},
		{fakeregistry.OlderGitLab, byDefault, 1},
		{fakeregistry.ImmutableECR, []check{
			{"cosign2", "a", ""}, {"cosign2", "b", asBundle}, {"cosign3", "a", ""}, {"cosign3", "b", ""},
		}, 1},
		{fakeregistry.ImmutableNexus, []check{
			{"cosign2", "a", ""}, {"cosign2", "b", asBundle}, {"cosign3", "a", asTag}, {"cosign3", "b", ""},
		}, 1},
	} {
		t.Run(c.profile.Name, func(t *testing.T) {
			t.Parallel()
			s, fake := siteAt(t, c.profile)
			warnings := 0
			s.client = source.NewClient(source.Options{OnWarning: func(string) { warnings++ }})
			a, b := newKey(t), newKey(t)
			s.write("a.pub", keys.EncodePublic(a.Public()))
			s.write("b.pub", keys.EncodePublic(b.Public()))
			require.NoError(t, s.sign(s.push(s.bundle("1", a)), b))
			require.Equal(t, c.warnings, warnings)
			fake.CollectGarbage()

			s.restart()
			require.Len(t, s.accepts(trusting(a, b)).Signers(), 2)
			for _, v := range c.checks {
				s.cosignVerifies(v.program, v.key, strings.Fields(v.flag)...)
			}
		})
	}
}

func TestWithNoPlaceLeftForASignatureSigningFails(t *testing.T) {
	t.Parallel()
	s, _ := siteAt(t, fakeregistry.ImmutableNexus)
	s.ref.Tag = "1.0.0"
	first, second, third := newKey(t), newKey(t), newKey(t)
	digest := s.push(s.bundle("1", first))
	require.Equal(t, digest, s.push(s.bundle("1", first)), "a CI job that is run again uses no place up")
	require.NoError(t, s.sign(digest, second))
	err := s.sign(digest, third)
	require.ErrorContains(t, err, fakeregistry.ImmutableNexus.Immutable.Detail)
	require.Contains(t, problem.From(err, "").Hint, "sha256-*")
	require.Len(t, s.accepts(trusting(first, second, third)).Signers(), 2)

	_, err = s.client.Push(t.Context(), s.ref, s.bundle("2", first))
	require.ErrorContains(t, err, fakeregistry.ImmutableNexus.Immutable.Detail)
	require.Contains(t, problem.From(err, "").Hint, "1.0.0")
}

func TestABundleNeverHidesAnEarlierSignatureFromCosign3(t *testing.T) {
	t.Parallel()
	s, _ := siteAt(t, fakeregistry.Distribution)
	first, second := newKey(t), newKey(t)
	s.importKey("first", first)
	s.write("second.pub", keys.EncodePublic(second.Public()))
	digest := s.push(s.bundle("1"))
	s.cosign("cosign2", "sign", "first", digest)
	require.NoError(t, s.sign(digest, second))
	s.cosignVerifies("cosign3", "first")
	s.cosignVerifies("cosign3", "second")

	require.NoError(t, s.client.Sign(t.Context(), s.at(digest), []crypto.Signer{first, second}, nil))
	s.dropSignatureTag(digest)
	s.cosignVerifies("cosign3", "first")
	s.cosignVerifies("cosign3", "second")
}

// The collector of Distribution 2 deletes another tool's referrer, and leaves it in the index.
func TestSigningAfterTheCollectorHasTakenAReferrer(t *testing.T) {
	testenv.Need(t, testenv.Distribution)
	t.Parallel()
	registry, err := testenv.StartRegistry(t.TempDir(), testenv.RegistryOptions{})
	require.NoError(t, err)
	defer registry.Stop()
	s := newSite(t, registry.Host)
	first := newKey(t)
	second := newKey(t)
	digest := s.push(s.bundle("1", first))
	s.write("sbom.json", []byte("{}"))
	s.run("oras", "attach", "--plain-http", "--artifact-type", "text/spdx", s.repository()+"@"+digest, "sbom.json")
	require.NoError(t, registry.CollectGarbage())

	s.client = source.NewClient(source.Options{OnWarning: func(text string) { t.Error(text) }})
	require.NoError(t, s.sign(digest, second))
	for name, key := range map[string]crypto.Signer{"first": first, "second": second} {
		s.write(name+".pub", keys.EncodePublic(key.Public()))
		s.cosignVerifies("cosign3", name)
	}
}

// A site remembers the publications that it has seen, and a new one may take it back to an old release.
func TestABundleIsTheSamePublicationAsItsOriginal(t *testing.T) {
	t.Parallel()
	s, _ := siteAt(t, fakeregistry.ArtifactRegistry)
	key := newKey(t)
	published := s.push(s.bundle("1", key))
	original := s.accepts(trusting(key)).Metadata().Publications
	require.Len(t, original, 1)
	s.dropSignatureTag(published)
	require.Equal(t, original, s.accepts(trusting(key)).Metadata().Publications)

	declined := s.push(s.bundle("2"))
	require.NoError(t, s.client.Countersign(t.Context(), s.at(declined), []crypto.Signer{key}, nil))
	s.dropSignatureTag(declined)
	require.Empty(t, s.accepts(trusting(key)).Metadata().Publications)
}

func TestPublishingAgainIsSeenAndAddsNoTags(t *testing.T) {
	t.Parallel()
	for _, profile := range []fakeregistry.Profile{fakeregistry.Distribution, fakeregistry.ImmutableECR} {
		s, fake := siteAt(t, profile)
		key := newKey(t)
		s.push(s.bundle("1", key))
		first := s.accepts(trusting(key)).Metadata().Publications
		tags := fake.Tags(s.ref.Repository)
		s.push(s.bundle("1", key))
		second := s.accepts(trusting(key)).Metadata().Publications
		require.Len(t, second, 1, profile.Name)
		require.True(t, second[0].At.After(first[0].At), profile.Name)
		require.NotEqual(t, first[0].ID, second[0].ID, profile.Name)
		if profile.Immutable == nil {
			require.Equal(t, tags, fake.Tags(s.ref.Repository))
		}
	}
}

// A publisher withdraws a channel's state by overwriting its .sig tag.
func TestAChannelsSignaturesAreAllUnderTheTag(t *testing.T) {
	t.Parallel()
	s, _ := siteAt(t, fakeregistry.ArtifactRegistry)
	key := newKey(t)
	state := s.bundle("1", key)
	state.Metadata.Name = channel.SignedName
	digest := s.push(state)
	require.NoError(t, s.sign(digest, key))
	s.dropSignatureTag(digest)
	_, err := s.pull(source.Policy{Keys: []crypto.PublicKey{key.Public()}})
	require.True(t, problem.Is(err, problem.Unsigned), err)
}

func TestSignaturesThatCosign2HasMadeReferrers(t *testing.T) {
	t.Parallel()
	withAPI, _ := siteAt(t, fakeregistry.ArtifactRegistry)
	for _, s := range []*site{withAPI, newSite(t, distribution.Host)} {
		first, second := newKey(t), newKey(t)
		s.importKey("first", first)
		s.importKey("second", second)
		digest := s.push(s.bundle("1"))
		s.env = []string{"COSIGN_EXPERIMENTAL=1"}
		s.cosign("cosign2", "sign", "first", digest, "--registry-referrers-mode=oci-1-1")
		s.refuses(trusting(second), problem.Untrusted, "not by a trusted key")
		s.cosign("cosign2", "sign", "second", digest, "--registry-referrers-mode=oci-1-1")
		require.Len(t, s.accepts(trusting(first, second)).Signers(), 2)
	}
}

func TestPollingAnUntrustedRevisionPullsNothing(t *testing.T) {
	t.Parallel()
	s, fake := siteAt(t, fakeregistry.DockerHub)
	stranger, trusted := newKey(t), newKey(t)
	publisher := *s
	digest := publisher.push(s.bundle("1", stranger))
	s.restart()
	poll := func() []fakeregistry.Request {
		fake.Requests()
		s.refuses(trusting(trusted), problem.Untrusted, "not by a trusted key")
		return fake.Requests()
	}
	// The tag, the manifest, the .sig tag, its payload, the referrers and their tag. The bundle is only a copy.
	require.Len(t, poll(), 6)
	idle := poll()
	require.Len(t, idle, 4)
	require.False(t, slices.ContainsFunc(idle, func(r fakeregistry.Request) bool {
		return r.Kind == "manifests" && r.Method == http.MethodGet
	}), idle)

	require.NoError(t, publisher.sign(digest, trusted))
	s.accepts(trusting(trusted))
}
