package cosign

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	_ "crypto/sha512" // for crypto.SHA384 and crypto.SHA512
	"crypto/x509"
	"fmt"
	"slices"
)

// cosign 2 hashes with SHA-256 whatever the key. cosign 3 and key management
// services choose the hash by the key's size.
var hashes = []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512}

// Fingerprint names a key by the SHA-256 of its DER form.
func Fingerprint(key crypto.PublicKey) (string, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(der)), nil
}

func verify(key crypto.PublicKey, message, signature []byte) bool {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return slices.ContainsFunc(hashes, func(h crypto.Hash) bool {
			return ecdsa.VerifyASN1(key, sum(h, message), signature)
		})
	case *rsa.PublicKey:
		return slices.ContainsFunc(hashes, func(h crypto.Hash) bool {
			digest := sum(h, message)
			return rsa.VerifyPKCS1v15(key, h, digest, signature) == nil ||
				rsa.VerifyPSS(key, h, digest, signature, nil) == nil
		})
	case ed25519.PublicKey:
		prehashed := &ed25519.Options{Hash: crypto.SHA512}
		return ed25519.Verify(key, message, signature) ||
			ed25519.VerifyWithOptions(key, sum(crypto.SHA512, message), signature, prehashed) == nil
	default:
		return false
	}
}

func sign(key crypto.Signer, message []byte) ([]byte, error) {
	if _, pure := key.Public().(ed25519.PublicKey); pure {
		return key.Sign(rand.Reader, message, crypto.Hash(0))
	}
	return key.Sign(rand.Reader, sum(crypto.SHA256, message), crypto.SHA256)
}

func sum(h crypto.Hash, message []byte) []byte {
	hash := h.New()
	hash.Write(message)
	return hash.Sum(nil)
}

// Fingerprints returns the Fingerprint of each key. It cannot fail for a key that tender has parsed or signs with.
func Fingerprints(keys ...crypto.PublicKey) (all []string) {
	for _, key := range keys {
		name, _ := Fingerprint(key)
		all = append(all, name)
	}
	return all
}
