package vendoring

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"fmt"
	"maps"
	"path"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keys"
)

const untrustedHint = "check that the key is the publisher's current one; if it is, do not use this version"

// verifier checks that a chart is signed with the keys under verify. The zero value accepts every chart.
type verifier struct {
	files           chartfolder.Verify
	cosign, openPGP []crypto.PublicKey
}

func newVerifier(names chartfolder.Verify, files map[string][]byte) (verifier, error) {
	load := func(name string, parse func(string, []byte) ([]crypto.PublicKey, error)) ([]crypto.PublicKey, error) {
		if name == "" {
			return nil, nil
		}
		raw, found := files[path.Clean(name)]
		if !found {
			message := fmt.Sprintf("%s names the file %s under verify, but the folder lacks it",
				chartfolder.SpecFile, name)
			return nil, problem.New(problem.InvalidManifest, message).
				WithHint("put the publisher's public key there, and do not list the file in .sourceignore")
		}
		return parse(name, raw)
	}
	cosignKeys, badKey := load(names.Key, keys.ParsePublic)
	pgpKeys, badKeyring := load(names.Keyring, keys.ParseKeyring)
	return verifier{names, cosignKeys, pgpKeys}, cmp.Or(badKey, badKeyring)
}

// id identifies the keys, whatever the names and formats of their files. It is empty if there are none.
func (v verifier) id() string {
	if v.files == (chartfolder.Verify{}) {
		return ""
	}
	sorted := func(all []crypto.PublicKey) []string {
		return slices.Sorted(slices.Values(cosign.Fingerprints(all...)))
	}
	return chartfolder.Digest(fmt.Append(nil, sorted(v.cosign), sorted(v.openPGP)))
}

func (v verifier) verify(ctx context.Context, got download) error {
	if v.files.Key != "" {
		if err := v.verifySignature(ctx, got); err != nil {
			return err
		}
	}
	if v.files.Keyring != "" {
		return v.verifyProvenance(ctx, got)
	}
	return nil
}

func (v verifier) verifySignature(ctx context.Context, got download) error {
	if got.oci == nil {
		return unsigned(got.origin + " is not in a registry, so it has no cosign signature")
	}
	signatures, err := cosign.Find(ctx, got.oci.repository, got.oci.digest)
	for _, signature := range signatures {
		claim, isClaim := signature.Claim()
		isForChart := isClaim && claim.Attestation == "" && claim.Digest == got.oci.digest
		if isForChart && slices.ContainsFunc(v.cosign, signature.SignedBy) {
			return nil
		}
	}
	switch {
	case err != nil: // the search has failed, so the chart may well be signed
		return err
	case len(signatures) == 0:
		return unsigned(got.origin + " has no cosign signature that was made with a key")
	default:
		message := fmt.Sprintf("%s has no signature by the key in %s", got.origin, v.files.Key)
		return problem.New(problem.Untrusted, message).WithHint(untrustedHint)
	}
}

func (v verifier) verifyProvenance(ctx context.Context, got download) error {
	provenance, err := got.provenance(ctx)
	if problem.Is(err, problem.SourceNotFound) {
		return unsigned(got.origin + " has no provenance file")
	}
	if err != nil {
		return err
	}
	signed, isSigned := keys.SignedText(v.openPGP, provenance)
	if !isSigned {
		message := fmt.Sprintf("the provenance file of %s has no valid signature by a key in %s",
			got.origin, v.files.Keyring)
		return problem.New(problem.Untrusted, message).WithHint(untrustedHint)
	}
	if !slices.Contains(signedDigests(signed), chartfolder.Digest(got.archive)) {
		return problem.New(problem.Untrusted, "the provenance file of "+got.origin+" is for a different archive").
			WithHint("the archive was changed after it was signed; do not use it, and tell the chart's publisher")
	}
	return nil
}

// signedDigests reads the last part of a provenance file. The part before it is the chart's own Chart.yaml.
func signedDigests(signed []byte) []string {
	parts := bytes.Split(signed, []byte("\n...\n"))
	var sums struct{ Files map[string]string }
	if len(parts) < 2 || yaml.Unmarshal(parts[len(parts)-1], &sums) != nil {
		return nil
	}
	return slices.Collect(maps.Values(sums.Files))
}

func unsigned(message string) error {
	return problem.New(problem.Unsigned, message).
		WithHint("choose a version that is signed, and check whether the publisher signs with cosign or with Helm")
}
