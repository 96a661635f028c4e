package cosign

import (
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"time"

	"github.com/tender-edge/tender/internal/artifact/registry"
)

const (
	bundleType        = registry.SigstoreBundlePrefix + ".v0.3+json"
	createdAnnotation = "org.opencontainers.image.created"
	// copyAnnotation has the checksum of the signature under the .sig tag that says the same as a bundle.
	copyAnnotation = "tender/copy-of"
)

// bundle is a signature in the layout of cosign 3.
type bundle struct {
	content []byte
	// original is the checksum of the signature under the .sig tag that the bundle copies, or empty.
	original string
}

type sigstoreBundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			Hint []byte `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope json.RawMessage `json:"dsseEnvelope"`
}

func newBundle(claim Claim, key crypto.Signer) (bundle, error) {
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return bundle{}, err
	}
	hint := sha256.Sum256(der)
	b := sigstoreBundle{MediaType: bundleType}
	b.Material.PublicKey.Hint = hint[:]
	if b.Envelope, err = SignEnvelope(inTotoType, newStatement(claim), key); err != nil {
		return bundle{}, err
	}
	content, err := json.Marshal(b)
	return bundle{content: content}, err
}

func parseBundle(data []byte) []Signature {
	var b struct {
		Envelope Envelope `json:"dsseEnvelope"`
	}
	// A Sigstore bundle has exactly one signature.
	if json.Unmarshal(data, &b) != nil || b.Envelope.PayloadType == "" || len(b.Envelope.Signatures) != 1 {
		return nil
	}
	e := b.Envelope
	return []Signature{{PayloadType: e.PayloadType, Payload: e.Payload, Value: e.Signatures[0].Value}}
}

// manifest returns the referrer that holds the bundle.
func (b bundle) manifest(subject registry.Descriptor) ([]byte, registry.Descriptor) {
	annotations := map[string]string{
		createdAnnotation:                   time.Now().UTC().Format(time.RFC3339),
		"dev.sigstore.bundle.content":       "dsse-envelope",
		"dev.sigstore.bundle.predicateType": signPredicate,
	}
	if b.original != "" {
		annotations[copyAnnotation] = b.original
	}
	layer := registry.Descriptor{MediaType: bundleType, Digest: registry.Digest(b.content), Size: int64(len(b.content))}
	return registry.Artifact{
		ArtifactType: bundleType, Config: registry.Empty(), Layers: []registry.Descriptor{layer},
		Subject: subject, Annotations: annotations,
	}.Encode()
}

// writeBundles uploads bundles as referrers of the subject. areFirstCopies says
// that the bundles are copies, and that the subject has no bundle yet.
func (s Signing) writeBundles(ctx context.Context, bundles []bundle, areFirstCopies bool) error {
	if len(bundles) == 0 {
		return nil
	}
	subject := s.Subject.DigestStr()
	hasAPI, err := s.Repository.HasReferrersAPI(ctx, subject)
	if err != nil {
		return err
	}
	referrers, err := s.upload(ctx, bundles)
	if err != nil {
		return err
	}
	if !hasAPI && areFirstCopies {
		// With immutable tags the index of referrers can be written only once.
		// That write is saved for a second signer, who has no other place.
		if isImmutable, err := s.hasImmutableTags(ctx, referrers[0].Digest); isImmutable || err != nil {
			return err
		}
	}
	for i, referrer := range referrers {
		// Without a tag, garbage collection could delete a referrer that the index names, or a key's only signature.
		if !hasAPI || bundles[i].original == "" {
			if err := s.Repository.Tag(ctx, referrer.Digest, registry.KeepTag(referrer.Digest)); err != nil {
				return err
			}
		}
	}
	if hasAPI {
		return nil
	}
	return s.Repository.ListReferrers(ctx, subject, referrers)
}

func (s Signing) upload(ctx context.Context, bundles []bundle) (referrers []registry.Descriptor, _ error) {
	subject, raw, err := s.Repository.Manifest(ctx, s.Subject.DigestStr())
	if err != nil {
		return nil, err
	}
	if err := s.Repository.PutBlob(ctx, []byte(registry.NoContent)); err != nil {
		return nil, err
	}
	for _, b := range bundles {
		if err := s.Repository.PutBlob(ctx, b.content); err != nil {
			return nil, err
		}
		manifest, referrer := b.manifest(registry.Describe(subject, raw))
		if err := s.Repository.PutManifest(ctx, referrer.Digest, referrer.MediaType, manifest); err != nil {
			return nil, err
		}
		referrers = append(referrers, referrer)
	}
	return referrers, nil
}

// hasImmutableTags finds out by moving the tag that a referrer needs anyway. The protocol has no way to ask.
func (s Signing) hasImmutableTags(ctx context.Context, referrer string) (bool, error) {
	tag := registry.KeepTag(referrer)
	if err := s.Repository.Tag(ctx, s.Subject.DigestStr(), tag); err != nil {
		return false, err
	}
	err := s.Repository.Tag(ctx, referrer, tag)
	if registry.IsRefusal(err) {
		return true, nil
	}
	return false, err
}
