package cosign

import (
	"crypto"
	"encoding/json"
	"slices"
)

// Envelope is a payload with its signatures, as DSSE defines it.
type Envelope struct {
	PayloadType string              `json:"payloadType"`
	Payload     eitherBase64        `json:"payload"`
	Signatures  []envelopeSignature `json:"signatures"`
}

type envelopeSignature struct {
	Value eitherBase64 `json:"sig"`
}

// maxEnvelopeSignatures bounds the work that an envelope can ask for.
const maxEnvelopeSignatures = 8

// SignEnvelope returns a signed envelope as JSON.
func SignEnvelope(payloadType string, payload []byte, keys ...crypto.Signer) ([]byte, error) {
	envelope := Envelope{PayloadType: payloadType, Payload: payload}
	for _, key := range keys {
		value, err := sign(key, Signature{PayloadType: payloadType, Payload: payload}.message())
		if err != nil {
			return nil, err
		}
		envelope.Signatures = append(envelope.Signatures, envelopeSignature{value})
	}
	return json.Marshal(envelope)
}

// Open reports whether data is an envelope of the type. Its payload counts only once SignedBy holds.
func Open(data []byte, payloadType string) (e Envelope, ok bool) {
	ok = json.Unmarshal(data, &e) == nil && e.PayloadType == payloadType && len(e.Signatures) <= maxEnvelopeSignatures
	return e, ok
}

// SignedBy reports whether key made one of the signatures.
func (e Envelope) SignedBy(key crypto.PublicKey) bool {
	return slices.ContainsFunc(e.Signatures, func(s envelopeSignature) bool {
		return Signature{PayloadType: e.PayloadType, Payload: e.Payload, Value: s.Value}.SignedBy(key)
	})
}

// Signers returns the fingerprints of those keys that have signed digest. signatures is a list of Signature as JSON.
func Signers(keys []crypto.PublicKey, digest string, signatures []byte) (signers []string) {
	var all []Signature
	_ = json.Unmarshal(signatures, &all) // what cannot be read vouches for nothing
	for _, key := range keys {
		vouches := func(s Signature) bool {
			claim, ok := s.Claim()
			return ok && claim.Attestation == "" && claim.Digest == digest && s.SignedBy(key)
		}
		name, err := Fingerprint(key)
		if err == nil && !slices.Contains(signers, name) && slices.ContainsFunc(all, vouches) {
			signers = append(signers, name)
		}
	}
	return signers
}
