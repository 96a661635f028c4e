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
)

// Attach signs a manifest with each key, in the old layout: cosign 2 and 3 both verify
// that one, and every registry can hold it. Other signatures stay, except a key's own
// earlier publication with the same annotations. Sites read only so many signatures.
func Attach(subject name.Digest, keys []crypto.Signer, annotations map[string]string, options ...remote.Option) error {
	payload, err := newPayload(subject, annotations)
	if err != nil {
		return err
	}
	tag := subject.Context().Tag(signatureTag(subject.DigestStr()))
	image, err := existing(tag, options)
	if err != nil {
		return err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}

	var added []mutate.Addendum
	for _, key := range keys {
		if slices.ContainsFunc(manifest.Layers, func(layer v1.Descriptor) bool { return signs(layer, key, payload) }) {
			continue
		}
		value, err := sign(key, payload)
		if err != nil {
			return err
		}
		added = append(added, mutate.Addendum{
			Layer:       static.NewLayer(payload, simpleSigningLayer),
			Annotations: map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(value)},
		})
	}
	if len(added) == 0 {
		return nil
	}
	kept, err := withoutSuperseded(image, manifest.Layers, keys, payload)
	if err != nil {
		return err
	}
	image, err = mutate.Append(noSignatures(), slices.Concat(kept, added)...)
	if err != nil {
		return err
	}
	return remote.Write(tag, image, options...)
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
		isOwn := slices.ContainsFunc(keys, func(key crypto.Signer) bool { return signs(descriptor, key, old) })
		if !isClaim || !isOwn || !claim.supersedes(oldClaim) {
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

func existing(tag name.Tag, options []remote.Option) (v1.Image, error) {
	image, err := remote.Image(tag, options...)
	if answer, ok := errors.AsType[*transport.Error](err); ok && answer.StatusCode == http.StatusNotFound {
		return noSignatures(), nil
	}
	return image, err
}

func signs(layer v1.Descriptor, key crypto.Signer, payload []byte) bool {
	digest, _, _ := v1.SHA256(bytes.NewReader(payload))
	value, err := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation])
	return err == nil && layer.Digest == digest && verify(key.Public(), payload, value)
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
