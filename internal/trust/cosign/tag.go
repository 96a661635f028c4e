package cosign

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/tender-edge/tender/internal/artifact/registry"
)

// tagged is the outcome of writing the .sig tag.
type tagged struct {
	// hadTag says that the .sig tag existed. It is also set when writing fails.
	hadTag bool
	// byKey has the signature of each key, in their order.
	byKey []Signature
}

// writeTag signs in the old layout, which every registry can hold. Other signatures stay, except
// a key's own earlier publication with the same annotations. Sites read only so many signatures.
func (s Signing) writeTag() (result tagged, _ error) {
	payload, err := newPayload(s.Subject, s.Annotations)
	if err != nil {
		return result, err
	}
	tag := s.Subject.Context().Tag(signatureTag(s.Subject.DigestStr()))
	image, err := existingSignatures(tag, s.Options)
	if err != nil {
		return result, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return result, err
	}
	result.hadTag = len(manifest.Layers) > 0

	var added []mutate.Addendum
	for _, key := range s.Keys {
		i := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool {
			return isSignatureBy(layer, key, payload)
		})
		if i >= 0 {
			result.byKey = append(result.byKey, Signature{Payload: payload, Value: valueOf(manifest.Layers[i])})
			continue
		}
		value, err := sign(key, payload)
		if err != nil {
			return result, err
		}
		result.byKey = append(result.byKey, Signature{Payload: payload, Value: value})
		added = append(added, mutate.Addendum{
			Layer:       static.NewLayer(payload, registry.SimpleSigningLayer),
			Annotations: map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(value)},
		})
	}
	if len(added) == 0 {
		return result, nil
	}
	kept, err := withoutSuperseded(image, manifest.Layers, s.Keys, payload)
	if err != nil {
		return result, err
	}
	image, err = mutate.Append(noSignatures(), slices.Concat(kept, added)...)
	if err != nil {
		return result, err
	}
	return result, remote.Write(tag, image, s.Options...)
}

// withoutSuperseded returns the layers that are still needed once the keys have signed payload.
func withoutSuperseded(
	image v1.Image, layers []v1.Descriptor, keys []crypto.Signer, payload []byte,
) (kept []mutate.Addendum, _ error) {
	claim, _ := simpleClaim(payload)
	for _, descriptor := range layers {
		layer, err := image.LayerByDigest(descriptor.Digest)
		if err != nil {
			return nil, err
		}
		old, err := readPayload(layer)
		if err != nil {
			return nil, err
		}
		oldClaim, isClaim := simpleClaim(old)
		isOwn := slices.ContainsFunc(keys, func(key crypto.Signer) bool { return isSignatureBy(descriptor, key, old) })
		if !isClaim || !isOwn || !claim.Supersedes(oldClaim) {
			kept = append(kept, mutate.Addendum{
				Layer: static.NewLayer(old, descriptor.MediaType), Annotations: descriptor.Annotations,
			})
		}
	}
	return kept, nil
}

func readPayload(layer v1.Layer) ([]byte, error) {
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content) // the library ends it at the size in the manifest
}

func noSignatures() v1.Image {
	return mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
}

func existingSignatures(tag name.Tag, options []remote.Option) (v1.Image, error) {
	image, err := remote.Image(tag, options...)
	if answer, ok := errors.AsType[*transport.Error](err); ok && answer.StatusCode == http.StatusNotFound {
		return noSignatures(), nil
	}
	return image, err
}

func isSignatureBy(layer v1.Descriptor, key crypto.Signer, payload []byte) bool {
	digest, _, _ := v1.SHA256(bytes.NewReader(payload))
	return layer.Digest == digest && verify(key.Public(), payload, valueOf(layer))
}

func valueOf(layer v1.Descriptor) []byte {
	// A damaged value fails verification.
	value, _ := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation])
	return value
}

func newPayload(subject name.Digest, annotations map[string]string) ([]byte, error) {
	var p simplePayload
	p.Critical.Type = simpleSigningType
	p.Critical.Identity.Reference = subject.Context().Name()
	p.Critical.Image.Digest = subject.DigestStr()
	if len(annotations) > 0 {
		p.Optional = map[string]json.RawMessage{}
	}
	for key, value := range annotations {
		var err error
		if p.Optional[key], err = json.Marshal(value); err != nil {
			return nil, err
		}
	}
	return json.Marshal(p)
}
