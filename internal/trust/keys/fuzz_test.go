package keys_test

import (
	"crypto"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/trust/keys"
)

func FuzzGitSignatures(f *testing.F) {
	var trusted []crypto.PublicKey
	for _, name := range []string{"ssh-ed25519", "ssh-p256", "pgp-subkeys", "pgp-nistp256", "pgp-rsa2048"} {
		key, signature := fixture(f, name+".pub"), fixture(f, name+".sig")
		trusted = append(trusted, parse(f, key)...)
		f.Add([]byte(key), []byte(signature))
		f.Add(dearmor(f, key), dearmor(f, signature))
	}
	f.Fuzz(func(t *testing.T, file, signature []byte) {
		// The input is also tried inside armor, so that mutations reach the binary parsers.
		for _, file := range []string{string(file), enarmor(t, "PGP PUBLIC KEY BLOCK", file)} {
			found, err := keys.ParsePublic("key", []byte(file))
			require.Equal(t, err == nil, len(found) > 0)
		}
		sshArmored := pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: signature})
		for _, signature := range [][]byte{signature, sshArmored, []byte(enarmor(t, "PGP SIGNATURE", signature))} {
			for _, key := range trusted {
				require.False(t, keys.SignedInGit(key, []byte("other text"), signature))
			}
		}
	})
}
