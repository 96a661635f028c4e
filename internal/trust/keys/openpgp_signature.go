package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"math/big"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

var pgpHashes = []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512}

// verifyOpenPGP checks what `gpg --detach-sign --armor` has made. The library parses the signature, but cannot check
// it: that needs the key's OpenPGP packet, and a trusted key is a plain key that may have come as PEM in a key list.
func verifyOpenPGP(key crypto.PublicKey, payload []byte, armored string) bool {
	s := readPGPSignature(armored)
	return s != nil && s.SigType == packet.SigTypeBinary && verifyPGPSignature(key, payload, s)
}

func verifyPGPSignature(key crypto.PublicKey, payload []byte, s *packet.Signature) bool {
	if !isAcceptable(s) {
		return false
	}
	digest := hashOf(s.Hash, payload, s.HashSuffix)
	switch key := key.(type) {
	case ed25519.PublicKey:
		const half = ed25519.SignatureSize / 2
		return s.PubKeyAlgo == packet.PubKeyAlgoEdDSA &&
			ed25519.Verify(key, digest, append(padded(s.EdDSASigR.Bytes(), half), padded(s.EdDSASigS.Bytes(), half)...))
	case *rsa.PublicKey:
		return s.PubKeyAlgo == packet.PubKeyAlgoRSA &&
			rsa.VerifyPKCS1v15(key, s.Hash, digest, padded(s.RSASignature.Bytes(), key.Size())) == nil
	case *ecdsa.PublicKey:
		return s.PubKeyAlgo == packet.PubKeyAlgoECDSA &&
			ecdsa.Verify(key, digest, integer(s.ECDSASigR.Bytes()), integer(s.ECDSASigS.Bytes()))
	default:
		return false
	}
}

// readPGPSignature returns nil unless the block starts with a signature that the library can read in full.
func readPGPSignature(armored string) *packet.Signature {
	decoded, err := armor.Decode(strings.NewReader(armored))
	if err != nil {
		return nil
	}
	return firstPGPSignature(decoded)
}

func firstPGPSignature(decoded *armor.Block) *packet.Signature {
	opaque, err := packet.NewOpaqueReader(decoded.Body).Next()
	if err != nil {
		return nil
	}
	first, err := parsePGPPacket(opaque)
	if err != nil {
		return nil
	}
	signature, _ := first.(*packet.Signature)
	return signature
}

// isAcceptable takes only a signature with a strong hash. A critical notation is a condition of the
// signer's that tender does not understand, so RFC 9580 has it refused.
func isAcceptable(s *packet.Signature) bool {
	hasCondition := slices.ContainsFunc(s.Notations, func(n *packet.Notation) bool { return n.IsCritical })
	return s.Version == 4 && slices.Contains(pgpHashes, s.Hash) && !hasCondition
}

// padded restores the leading zeros that OpenPGP drops from a number.
func padded(number []byte, size int) []byte {
	return append(make([]byte, max(0, size-len(number))), number...)
}

func integer(bigEndian []byte) *big.Int { return new(big.Int).SetBytes(bigEndian) }
