package keys

import "crypto"

// SignedInGit reports whether signature is key's SSH or OpenPGP signature of payload, as Git makes them.
func SignedInGit(key crypto.PublicKey, payload, signature []byte) bool {
	blocks, err := splitBlocks(string(signature))
	if err != nil || len(blocks) != 1 {
		return false
	}
	switch b := blocks[0]; b.label {
	case "SSH SIGNATURE":
		return verifySSH(key, payload, b.text)
	case "PGP SIGNATURE":
		return verifyOpenPGP(key, payload, b.text)
	default:
		return false
	}
}

// hashOf returns the hash of all parts, one after the other.
func hashOf(algorithm crypto.Hash, parts ...[]byte) []byte {
	hash := algorithm.New()
	for _, part := range parts {
		hash.Write(part)
	}
	return hash.Sum(nil)
}
