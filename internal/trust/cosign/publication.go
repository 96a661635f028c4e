package cosign

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/asn1"
	"fmt"
	"maps"
	"math/big"
	"time"
)

// The annotations with which a signature publishes an artifact. They are in the signature
// and not in the manifest, so the artifact's digest does not depend on them.
const (
	publishedAtKey = "tender/published-at"
	publishedToKey = "tender/published-to"
	// notPublished, in place of a time, marks a signature that only vouches for the artifact.
	notPublished = "no"
)

// Publication is what a signature says about the place of an artifact among the releases.
type Publication struct {
	// At is when the artifact was published. It is zero for a signature of another tool.
	At time.Time
	// Tag is the tag that it was pushed to, if there was one.
	Tag string
	// IsDeclined says that the signer does not want any site to go back to it.
	IsDeclined bool
}

// Annotate returns a copy of annotations, with those of the Publication added.
func (p Publication) Annotate(annotations map[string]string) map[string]string {
	all := map[string]string{publishedAtKey: p.At.UTC().Format(time.RFC3339Nano)}
	if p.IsDeclined {
		all[publishedAtKey] = notPublished
	}
	if p.Tag != "" {
		all[publishedToKey] = p.Tag
	}
	maps.Copy(all, annotations)
	return all
}

// Publication reads the Publication in a Claim.
func (c Claim) Publication() Publication {
	at, _ := time.Parse(time.RFC3339, c.Annotations[publishedAtKey]) // an unreadable time stays zero
	return Publication{
		At: at.UTC(), Tag: c.Annotations[publishedToKey], IsDeclined: c.Annotations[publishedAtKey] == notPublished,
	}
}

// Supersedes reports whether a signature with the claim c makes one with the claim old needless.
func (c Claim) Supersedes(old Claim) bool {
	return c.equalsButForTime(old) && !old.Publication().At.IsZero() && old.Publication().At.Before(c.Publication().At)
}

func (c Claim) equals(other Claim) bool {
	return c.Digest == other.Digest && maps.Equal(c.Annotations, other.Annotations)
}

func (c Claim) equalsButForTime(other Claim) bool {
	return c.without(publishedAtKey).equals(other.without(publishedAtKey))
}

// covers reports whether c has all the annotations that the signer of old has chosen.
func (c Claim) covers(old Claim) bool {
	for key, value := range old.without(publishedAtKey, publishedToKey).Annotations {
		if own, ok := c.Annotations[key]; !ok || own != value {
			return false
		}
	}
	return c.Digest == old.Digest
}

func (c Claim) without(keys ...string) Claim {
	c.Annotations = maps.Clone(c.Annotations)
	for _, key := range keys {
		delete(c.Annotations, key)
	}
	return c
}

// ID tells one act of signing from another. key must have made the signature.
func (s Signature) ID(key crypto.PublicKey) string {
	// One publication is signed in both layouts. A site that has seen one must not take the other for a new request.
	if claim, _ := s.Claim(); !claim.Publication().At.IsZero() {
		signer, _ := Fingerprint(key) // a key that has signed is of a supported type
		return fmt.Sprintf("%.8x", sha256.Sum256([]byte(signer+claim.Publication().At.Format(time.RFC3339Nano))))
	}
	unique := s.Value
	// Anyone can turn a valid ECDSA signature (r, s) into the valid (r, -s). Only the signer can choose r.
	var pair struct{ R, S *big.Int }
	if _, isECDSA := key.(*ecdsa.PublicKey); isECDSA {
		if _, err := asn1.Unmarshal(s.Value, &pair); err == nil {
			unique = pair.R.Bytes()
		}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(unique))
}
