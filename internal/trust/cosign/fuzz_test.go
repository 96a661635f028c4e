package cosign

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

const statement = `{"_type":"https://in-toto.io/Statement/v1",` +
	`"subject":[{"digest":{"sha256":"ab"},"annotations":{"env":"???>>>~~~"}}],` +
	`"predicateType":"` + signPredicate + `"}`

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func envelope(encoding *base64.Encoding) []byte {
	signature := ed25519.Sign(key,
		fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(inTotoType), inTotoType, len(statement), statement))
	return fmt.Appendf(nil, `{"dsseEnvelope": {"payloadType": %q, "payload": %q, "signatures": [{"sig": %q}]}}`,
		inTotoType, encoding.EncodeToString([]byte(statement)), encoding.EncodeToString(signature))
}

func TestAnEnvelopeMayUseEitherAlphabet(t *testing.T) {
	require.False(t, bytes.Equal(envelope(base64.StdEncoding), envelope(base64.URLEncoding)))
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding, base64.RawURLEncoding} {
		require.True(t, parseBundle(envelope(encoding))[0].SignedBy(key.Public()))
	}
}

// Whatever verifies is the one statement that was signed.
func FuzzEnvelope(f *testing.F) {
	f.Add(envelope(base64.StdEncoding))
	f.Add([]byte(`{"dsseEnvelope": {"payloadType": "x", "payload": null, "signatures": [null]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, signature := range parseBundle(data) {
			if signature.SignedBy(key.Public()) {
				claim, ok := signature.Claim()
				require.True(t, ok)
				require.Equal(t, Claim{Digest: "sha256:ab", Annotations: map[string]string{"env": "???>>>~~~"}}, claim)
			}
		}
	})
}

// A payload that is not understood claims nothing.
func FuzzClaim(f *testing.F) {
	f.Add([]byte(statement))
	f.Add([]byte(`{"critical":{"image":{"docker-manifest-digest":"sha256:ab"},` +
		`"type":"` + simpleSigningType + `"},"optional":{"a":1,"b":null}}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if claim, ok := (Signature{PayloadType: inTotoType, Payload: payload}).Claim(); ok && claim.Attestation == "" {
			require.Contains(t, claim.Digest, "sha256:")
		}
		if claim, ok := (Signature{Payload: payload}).Claim(); !ok {
			require.Zero(t, claim)
		}
		_, ok := Signature{PayloadType: "text/plain", Payload: payload}.Claim()
		require.False(t, ok)
	})
}
