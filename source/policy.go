package source

import (
	"crypto"
	"fmt"
	"maps"
	"slices"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/trust/cosign"
)

// Policy says what makes an artifact trusted. The zero value trusts nothing.
type Policy struct {
	// Keys are *ecdsa.PublicKey, *rsa.PublicKey or ed25519.PublicKey values.
	Keys []crypto.PublicKey
	// MinSignatures is how many different keys must have signed. Default: 1.
	MinSignatures int
	// SignedAnnotations must be in a signature for it to count.
	SignedAnnotations map[string]string
	// Name, if set, refuses an artifact that was published under another name.
	// An artifact that bears no name passes.
	Name string
	// InsecureSkipVerify asks for no signature. Digests are still checked.
	InsecureSkipVerify bool
	// Admit, if set, can refuse an artifact in Fetch: after verification, and before any layer is downloaded.
	Admit func(Metadata) error
}

// signers returns the fingerprints of the trusted keys that signed digest.
func (p Policy) signers(digest string, signatures []cosign.Signature) ([]string, error) {
	if p.InsecureSkipVerify {
		return nil, nil
	}
	var signers []string
	var wrongClaim *Error
	for _, key := range p.Keys {
		fingerprint, err := cosign.Fingerprint(key)
		if err != nil {
			return nil, err
		}
		for _, signature := range signatures {
			if !signature.SignedBy(key) {
				continue
			}
			if refusal := p.checkClaim(digest, signature); refusal != nil {
				wrongClaim = refusal
			} else if !slices.Contains(signers, fingerprint) {
				signers = append(signers, fingerprint)
			}
		}
	}
	need := max(p.MinSignatures, 1)
	switch {
	case len(signers) >= need:
		return signers, nil
	case len(signers) > 0:
		message := fmt.Sprintf("it is signed by %d of the %d trusted keys that minSignatures asks for",
			len(signers), need)
		return nil, untrusted(message, "have it signed with another trusted key")
	case wrongClaim != nil:
		return nil, wrongClaim
	case len(signatures) > 0:
		return nil, untrusted("it is signed, but not by a trusted key",
			"sign it with a key that this site lists under keys, or add the signer's public key there")
	default:
		return nil, problem.New(problem.Unsigned, "it is not signed").
			WithHint("publish it with `tender push --key`, or sign it with `cosign sign --key`")
	}
}

// publications returns a Publication for each trusted signature that publishes digest.
func (p Policy) publications(digest string, signatures []cosign.Signature) (all []Publication) {
	if p.InsecureSkipVerify {
		return nil
	}
	for _, key := range p.Keys {
		own := slices.DeleteFunc(slices.Clone(signatures), func(signature cosign.Signature) bool {
			return !signature.SignedBy(key) || p.checkClaim(digest, signature) != nil
		})
		for _, signature := range own {
			claim, _ := signature.Claim()
			signed := claim.Publication()
			found := Publication{
				Key: cosign.Fingerprints(key)[0], ID: signature.ID(key), At: signed.At, Tag: signed.Tag,
			}
			if !signed.IsDeclined && !isSuperseded(claim, own) && !slices.Contains(all, found) {
				all = append(all, found)
			}
		}
	}
	return all
}

// isSuperseded reports whether the same key has published the artifact again. A later signature replaces
// the earlier one under the .sig tag, but a Sigstore bundle stays in the registry.
func isSuperseded(claim cosign.Claim, byOneKey []cosign.Signature) bool {
	return slices.ContainsFunc(byOneKey, func(signature cosign.Signature) bool {
		other, _ := signature.Claim()
		return other.Supersedes(claim)
	})
}

// checkClaim returns why a payload that a trusted key signed does not vouch for digest, or nil if it does.
func (p Policy) checkClaim(digest string, signature cosign.Signature) *Error {
	const signIt = "sign this digest with `cosign sign --key`"
	claim, ok := signature.Claim()
	switch {
	case !ok:
		return untrusted("what the trusted key signed is not a cosign signature", signIt)
	case claim.Attestation != "":
		message := fmt.Sprintf("the trusted key made only an attestation (%.100q), which is not a signature",
			claim.Attestation)
		return untrusted(message, signIt)
	case claim.Digest != digest:
		return untrusted(fmt.Sprintf("the signature is for another artifact, %.80q", claim.Digest), signIt)
	}
	for _, key := range slices.Sorted(maps.Keys(p.SignedAnnotations)) {
		want := p.SignedAnnotations[key]
		if got, ok := claim.Annotations[key]; !ok || got != want {
			message := fmt.Sprintf("the signature lacks the annotation %s=%s", key, want)
			return untrusted(message, fmt.Sprintf("sign it with `-a %s=%s`", key, want))
		}
	}
	return nil
}

func (p Policy) admit(a *Artifact) error {
	if p.Admit == nil {
		return nil
	}
	return p.Admit(a.Metadata())
}

func (p Policy) checkName(name string) error {
	if p.Name == "" || name == "" || name == p.Name {
		return nil
	}
	return problem.New(problem.WrongName, fmt.Sprintf("it was signed under the name %.100q, not %q", name, p.Name)).
		WithHint("if it was copied here on purpose, set signedName in the bundle's config")
}

func untrusted(message, hint string) *Error {
	return problem.New(problem.Untrusted, message).WithHint(hint)
}
