package store

import (
	"bytes"
	"encoding/json"
	"time"
)

// maxAttestations bounds a bundle's chain of provenance. An attestation takes about 2 kB.
const maxAttestations = 100

// Origin has the facts for an attempt's attestation, as they were when the attempt began.
type Origin struct {
	StartedAt time.Time `json:"startedAt"`
	// Kind is the same as Run.Kind.
	Kind string `json:"kind"`
	// URL is the address that the revision came from.
	URL string `json:"url"`
	// Channel and Sequence identify the channel document that was in force, if the bundle comes from a channel.
	Channel  string `json:"channel,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
	// Manifests is the digest of the rendered manifests.
	Manifests string `json:"manifests"`
}

// Head identifies a bundle's newest attestation, which the next attestation links to.
type Head struct {
	// Number is its place in the chain.
	Number uint64 `json:"number"`
	// Digest is the digest of its statement.
	Digest string `json:"digest"`
}

// AddAttestation stores a signed record of a rollout, which must be JSON. Only the newest 100 are kept.
func (tx *Tx) AddAttestation(number uint64, envelope json.RawMessage) error {
	attestations := tx.table(provenanceTable)
	if number > maxAttestations {
		if err := attestations.delete(numberKey(number - maxAttestations)); err != nil {
			return err
		}
	}
	return attestations.put(numberKey(number), envelope)
}

// Attestations returns the bundle's attestations, oldest first.
func (tx *Tx) Attestations() ([]json.RawMessage, error) {
	var all []json.RawMessage
	err := tx.table(provenanceTable).each(func(_, envelope []byte) error {
		all = append(all, bytes.Clone(envelope))
		return nil
	})
	return all, err
}
