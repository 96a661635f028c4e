package keys

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// signedText has keys, each with its signature of "text", from ssh-keygen and gpg.
var signedText = [][2]string{
	{"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPwLk9ZboHjOJEsM2apKzr3uZb0+dJ7G+IMfua028j5P", `-----BEGIN SSH SIGNATURE-----
U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAg/AuT1lugeM4kSwzZqkrOve5lvT
50nsb4gx+5rTbyPk8AAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3NzaC1lZDI1NTE5
AAAAQKvLx0NiTZiSap8CnpVZi/WkwafhcRTZr9bPdSoBHHKeStJ3RL0iNjkpOdiiY0tVSV
MbJs513vGSSGb+4MYK2wQ=
-----END SSH SIGNATURE-----`},
	{`-----BEGIN PGP PUBLIC KEY BLOCK-----

mDMEazEQHhYJKwYBBAHaRw8BAQdAv+95dnIBEdsdKZFUa5rC81XJPDqYuFmDHNhn
OI/y5G+0EGZ1enpAZXhhbXBsZS5jb22IkAQTFggAOBYhBNP0PiL4DstLetdZ4hHH
zKp6eU6xBQJrMRAeAhsDBQsJCAcCBhUKCQgLAgQWAgMBAh4BAheAAAoJEBHHzKp6
eU6xH4IBAOJ/H77At2pk/UcaRyWL337gyZKPcJctBFI3mmdZMaysAPsGsAxVS307
fa3jXJIGiwFWZSi356lxb8fgsswrc0D9Bg==
=M5uf
-----END PGP PUBLIC KEY BLOCK-----`, `-----BEGIN PGP SIGNATURE-----

iHUEABYIAB0WIQTT9D4i+A7LS3rXWeIRx8yqenlOsQUCazEQHgAKCRARx8yqenlO
sWZpAQCEO/GYB2wtgy4P9z4c+d88rbpysrCsbZlYFX6Wl1ggLgEA6qhvcgvf+oEe
ACtne5/cCZ6VuUklRgcxnVOrQ5fLCg0=
=QOsw
-----END PGP SIGNATURE-----`},
}

func FuzzGitSignatures(f *testing.F) {
	for _, pair := range signedText {
		keys, err := ParsePublic("key", []byte(pair[0]))
		require.NoError(f, err)
		require.True(f, SignedInGit(keys[0], []byte("text"), []byte(pair[1])))
		f.Add([]byte(pair[0]), []byte(pair[1]))
		for _, packets := range append(dearmor([]byte(pair[0]), "PUBLIC KEY BLOCK"), dearmor([]byte(pair[1]), "SIGNATURE")...) {
			f.Add(packets, packets)
		}
	}
	trusted, _ := ParsePublic("keys", []byte(signedText[0][0]+"\n"+signedText[1][0]))
	require.Len(f, trusted, 2)
	f.Fuzz(func(t *testing.T, file, signature []byte) {
		_, _ = ParsePublic("key", file)
		_, _ = parseOpenPGP(file)
		_, _ = parseSSHKey(&wire{rest: file})
		for _, key := range trusted {
			require.False(t, SignedInGit(key, []byte("other text"), signature) || signedByOpenPGP(key, []byte("other text"), signature))
		}
	})
}
