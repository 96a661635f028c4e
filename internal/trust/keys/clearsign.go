package keys

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// IsBinaryKeyring reports whether a file starts with an OpenPGP key, as `gpg --export` writes it with no --armor.
func IsBinaryKeyring(raw []byte) bool {
	const secretKeyTag, publicKeyTag = 5, 6
	first, err := packet.NewOpaqueReader(bytes.NewReader(raw)).Next()
	return err == nil && (first.Tag == publicKeyTag || first.Tag == secretKeyTag)
}

// ParseKeyring is ParsePublic for a file that may also be a binary OpenPGP keyring.
func ParseKeyring(path string, raw []byte) ([]crypto.PublicKey, error) {
	if !IsBinaryKeyring(raw) {
		return ParsePublic(path, raw)
	}
	const label = "PGP PUBLIC KEY BLOCK-----\n"
	armored := bytes.NewBufferString(beginMarker + label + "\n")
	for line := range slices.Chunk(raw, 48) {
		armored.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	found, err := parseOpenPGP(armored.String() + endMarker + label)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return found, nil
}

// SignedText returns the text of a clear-signed OpenPGP message, if one of the keys has signed it.
func SignedText(trusted []crypto.PublicKey, message []byte) (text []byte, isSigned bool) {
	signed, _ := clearsign.Decode(message)
	if signed == nil {
		return nil, false
	}
	s := firstPGPSignature(signed.ArmoredSignature)
	if s == nil || s.SigType != packet.SigTypeText {
		return nil, false
	}
	if !slices.ContainsFunc(trusted, func(k crypto.PublicKey) bool { return verifyPGPSignature(k, signed.Bytes, s) }) {
		return nil, false
	}
	return signed.Plaintext, true
}
