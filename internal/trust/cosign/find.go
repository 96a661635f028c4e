package cosign

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
)

const (
	signatureAnnotation = "dev.cosignproject.cosign/signature"

	// These bound what a registry can make a site download and store.
	maxSignatures   = 64
	maxPayloadBytes = 64 << 10
)

// Repository is a repository in a registry, or an OCI layout.
type Repository interface {
	Manifest(ctx context.Context, reference string) (registry.Manifest, []byte, error)
	Referrers(ctx context.Context, digest string) ([]registry.Descriptor, error)
	SmallBlob(ctx context.Context, digest string) ([]byte, error)
}

// Holder is a manifest with signatures. Tag is set if it is under the .sig tag.
type Holder struct {
	Tag      string
	Manifest registry.Manifest
	Raw      []byte
}

// Holders returns the manifests in which Find finds signatures.
func Holders(ctx context.Context, repository Repository, digest string) ([]Holder, error) {
	f := search(ctx, repository, digest, withCopies)
	return f.holders, f.err
}

// Encode returns signatures as they are stored.
func Encode(signatures []Signature) []byte {
	data, _ := json.Marshal(signatures) // strings and bytes always encode
	return data
}

// Find returns the signatures that the registry holds for a manifest, from both
// layouts. With an error it still returns those it got, which may be enough.
func Find(ctx context.Context, repository Repository, digest string) ([]Signature, error) {
	f := search(ctx, repository, digest, withoutCopies)
	return f.found, f.err
}

// searchScope says whether a search also fetches the bundles that are copies of signatures which it has.
type searchScope bool

const (
	withCopies    searchScope = true
	withoutCopies searchScope = false
)

func search(ctx context.Context, repository Repository, digest string, scope searchScope) *finder {
	f := &finder{
		repository: repository, digest: digest, scope: scope, checksums: map[string]bool{},
		payloads: map[string][]byte{},
	}
	f.searchTag(ctx)
	f.searchReferrers(ctx)
	return f
}

type finder struct {
	repository Repository
	digest     string
	scope      searchScope
	// payloads are by digest, and checksums are those of found.
	payloads  map[string][]byte
	checksums map[string]bool
	// remaining is how many more signatures may be read in the current layout.
	remaining int

	found   []Signature
	holders []Holder
	err     error
}

func signatureTag(digest string) string { return registry.ReferrersTag(digest) + ".sig" }

func (f *finder) add(s Signature) {
	if !f.checksums[s.checksum()] {
		f.checksums[s.checksum()] = true
		f.found = append(f.found, s)
	}
}

// record keeps the first error, and reports whether err is nil. A missing manifest is not kept as an
// error, but a failed request must never pass for "unsigned".
func (f *finder) record(err error) bool {
	if !problem.Is(err, problem.SourceNotFound) {
		f.err = cmp.Or(f.err, err)
	}
	return err == nil
}

func (f *finder) searchTag(ctx context.Context) {
	manifest, raw, err := f.repository.Manifest(ctx, signatureTag(f.digest))
	if !f.record(err) {
		return
	}
	f.holders = append(f.holders, Holder{signatureTag(f.digest), manifest, raw})
	f.remaining = maxSignatures
	f.record(f.simpleSignatures(ctx, manifest))
}

// simpleSignatures reads the layers of the old layout. It returns an error only if the registry is unreachable.
func (f *finder) simpleSignatures(ctx context.Context, manifest registry.Manifest) error {
	for _, layer := range manifest.Layers[max(0, len(manifest.Layers)-f.remaining):] {
		value, err := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation])
		if err != nil || layer.MediaType != registry.SimpleSigningLayer {
			continue
		}
		payload := f.payloads[layer.Digest]
		if payload == nil {
			payload, err = f.payload(ctx, layer)
			if f.recordUnreachable(err) {
				return err
			}
			f.payloads[layer.Digest] = payload
		}
		signature := Signature{Payload: payload, Value: value}
		// cosign 2 repeats the signatures of the .sig tag in each referrer.
		if !f.checksums[signature.checksum()] {
			f.remaining--
		}
		if payload != nil {
			f.add(signature)
		}
	}
	return nil
}

func (f *finder) searchReferrers(ctx context.Context) {
	referrers, err := f.repository.Referrers(ctx, f.digest)
	f.record(err)
	// The referrers API promises no order.
	slices.SortStableFunc(referrers, func(a, b registry.Descriptor) int {
		return strings.Compare(a.Annotations[createdAnnotation], b.Annotations[createdAnnotation])
	})
	// Signatures made before a registry gained the API stay under the tag.
	if index, _, err := f.repository.Manifest(ctx, registry.ReferrersTag(f.digest)); f.record(err) {
		referrers = append(referrers, index.Manifests...)
	}
	// The annotation is not signed. It can only hide a signature, as whoever wrote it could anyway.
	referrers = slices.DeleteFunc(referrers, func(referrer registry.Descriptor) bool {
		return f.scope == withoutCopies && f.checksums[referrer.Annotations[copyAnnotation]]
	})
	seen := map[string]bool{}
	f.remaining = maxSignatures
	// cosign lists its bundles under a wrong artifact type, so each referrer is
	// judged by its own manifest.
	for _, referrer := range slices.Backward(referrers[max(0, len(referrers)-maxSignatures):]) {
		if seen[referrer.Digest] || !ociname.IsDigest(referrer.Digest) {
			continue
		}
		seen[referrer.Digest] = true
		if f.remaining == 0 || f.recordUnreachable(f.referrer(ctx, referrer.Digest)) {
			return
		}
	}
}

// recordUnreachable records err, and reports whether the registry is unreachable, which ends the search.
func (f *finder) recordUnreachable(err error) bool {
	return !f.record(err) && problem.Is(err, problem.SourceUnreachable)
}

// referrer reads a bundle, or the signatures of `cosign sign --registry-referrers-mode=oci-1-1`.
func (f *finder) referrer(ctx context.Context, digest string) error {
	manifest, raw, err := f.repository.Manifest(ctx, digest)
	if err != nil || !manifest.HasSignatures() {
		return err
	}
	before := len(f.found)
	if len(manifest.Layers) == 1 && strings.HasPrefix(manifest.Layers[0].MediaType, registry.SigstoreBundlePrefix) {
		var data []byte
		data, err = f.payload(ctx, manifest.Layers[0])
		f.remaining--
		for _, signature := range parseBundle(data) {
			f.add(signature)
		}
	} else {
		err = f.simpleSignatures(ctx, manifest)
	}
	if len(f.found) > before {
		f.holders = append(f.holders, Holder{Manifest: manifest, Raw: raw})
	}
	return err
}

func (f *finder) payload(ctx context.Context, layer registry.Descriptor) ([]byte, error) {
	if layer.Size > maxPayloadBytes || !ociname.IsDigest(layer.Digest) {
		return nil, nil
	}
	data, err := f.repository.SmallBlob(ctx, layer.Digest)
	if len(data) > maxPayloadBytes {
		return nil, nil
	}
	return data, err
}

// eitherBase64 is in the standard or the URL-safe alphabet, as DSSE allows.
type eitherBase64 []byte

func (b *eitherBase64) UnmarshalText(text []byte) (err error) {
	standard := strings.NewReplacer("-", "+", "_", "/").Replace(string(text))
	*b, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(standard, "="))
	return err
}
