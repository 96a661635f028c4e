// Package cosign reads, checks and makes cosign's key-pair signatures, in both
// of its layouts, with no call to anything but the registry.
package cosign

import (
	"crypto"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/registry"
)

const (
	simpleSigningType = "cosign container image signature"
	inTotoType        = "application/vnd.in-toto+json"
	signPredicate     = "https://sigstore.dev/cosign/sign/v1"
)

// Signature is a signed payload from either layout. It is stored as JSON with
// each revision, so the field names are part of the state folder's format.
type Signature struct {
	// PayloadType is that of the DSSE envelope; empty in the old layout.
	PayloadType string `json:"payloadType,omitempty"`
	Payload     []byte `json:"payload"`
	Value       []byte `json:"signature"`
}

// Claim is what a payload says. It counts only once SignedBy holds.
type Claim struct {
	// Attestation is the type of a statement that is not a signature.
	Attestation string
	// Digest is the manifest that the payload is about.
	Digest string
	// Annotations are the values of `cosign sign -a`.
	Annotations map[string]string
}

// SignedBy reports whether key made the signature.
func (s Signature) SignedBy(key crypto.PublicKey) bool { return verify(key, s.message(), s.Value) }

func (s Signature) message() []byte {
	if s.PayloadType == "" {
		return s.Payload
	}
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(s.PayloadType), s.PayloadType, len(s.Payload), s.Payload)
}

func (s Signature) isBundle() bool { return s.PayloadType != "" }

// checksum is the same for each copy of the same bytes.
func (s Signature) checksum() string { return registry.Digest(slices.Concat(s.message(), s.Value)) }

// Claim reads the payload, and reports whether it has a known form.
func (s Signature) Claim() (Claim, bool) {
	switch s.PayloadType {
	case "":
		return simpleClaim(s.Payload)
	case inTotoType:
		return statementClaim(s.Payload)
	default:
		return Claim{}, false
	}
}

type simplePayload struct {
	Critical struct {
		Identity struct {
			Reference string `json:"docker-reference"`
		} `json:"identity"`
		Image struct {
			Digest string `json:"docker-manifest-digest"`
		} `json:"image"`
		Type string `json:"type"`
	} `json:"critical"`
	Optional map[string]json.RawMessage `json:"optional"`
}

func simpleClaim(payload []byte) (Claim, bool) {
	var p simplePayload
	if json.Unmarshal(payload, &p) != nil || p.Critical.Type != simpleSigningType {
		return Claim{}, false
	}
	return Claim{Digest: p.Critical.Image.Digest, Annotations: stringsOf(p.Optional)}, true
}

func newStatement(claim Claim) []byte {
	type subject struct {
		Digest      map[string]string `json:"digest"`
		Annotations map[string]string `json:"annotations,omitempty"`
	}
	about := subject{map[string]string{"sha256": strings.TrimPrefix(claim.Digest, "sha256:")}, claim.Annotations}
	data, _ := json.Marshal(struct { // text always encodes
		Type          string    `json:"_type"`
		Subject       []subject `json:"subject"`
		PredicateType string    `json:"predicateType"`
		Predicate     struct{}  `json:"predicate"`
	}{Type: "https://in-toto.io/Statement/v1", Subject: []subject{about}, PredicateType: signPredicate})
	return data
}

func statementClaim(payload []byte) (Claim, bool) {
	var statement struct {
		Type          string `json:"_type"`
		PredicateType string `json:"predicateType"`
		Subject       []struct {
			Digest      map[string]string          `json:"digest"`
			Annotations map[string]json.RawMessage `json:"annotations"`
		} `json:"subject"`
	}
	if json.Unmarshal(payload, &statement) != nil ||
		!strings.HasPrefix(statement.Type, "https://in-toto.io/Statement/") ||
		len(statement.Subject) != 1 || statement.PredicateType == "" {
		return Claim{}, false
	}
	subject := statement.Subject[0]
	claim := Claim{Digest: "sha256:" + subject.Digest["sha256"], Annotations: stringsOf(subject.Annotations)}
	// `cosign attest` writes the same layout, and only this field differs.
	if statement.PredicateType != signPredicate {
		claim.Attestation = statement.PredicateType
	}
	return claim, true
}

func stringsOf(values map[string]json.RawMessage) map[string]string {
	found := map[string]string{}
	for key, raw := range values {
		var value *string
		if json.Unmarshal(raw, &value) == nil && value != nil {
			found[key] = *value
		}
	}
	return found
}
