package keys_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keys"
)

// dearmor returns the bytes in a PEM or OpenPGP block, and any other text as it is.
func dearmor(t testing.TB, armored string) []byte {
	if decoded, _ := pem.Decode([]byte(armored)); decoded != nil {
		return decoded.Bytes
	}
	decoded, err := armor.Decode(strings.NewReader(armored))
	if err != nil {
		return []byte(armored)
	}
	content, err := io.ReadAll(decoded.Body)
	require.NoError(t, err)
	return content
}

func enarmor(t testing.TB, label string, content []byte) string {
	var out strings.Builder
	w, err := armor.Encode(&out, label, nil)
	require.NoError(t, err)
	_, err = w.Write(content)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.String()
}

// packetsOf returns each packet of a fixture's key, encoded.
func packetsOf(t *testing.T, name string) (all [][]byte) {
	reader := packet.NewOpaqueReader(bytes.NewReader(dearmor(t, fixture(t, name+".pub"))))
	for {
		next, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		var encoded bytes.Buffer
		require.NoError(t, next.Serialize(&encoded))
		all = append(all, encoded.Bytes())
	}
}

func keyBlock(t *testing.T, packets ...[][]byte) string {
	return enarmor(t, "PGP PUBLIC KEY BLOCK", bytes.Join(slices.Concat(packets...), nil))
}

func TestAnOpenPGPKeyThatCannotBeVerifiedIsAnError(t *testing.T) {
	// Each starts with a primary key, a user ID and a self-signature. Then come pairs of a subkey and its binding.
	sound, other := packetsOf(t, "pgp-ed25519"), packetsOf(t, "pgp-subkeys")
	signingSubkey := other[len(other)-2:]
	for name, file := range map[string]string{
		"no self-signature":                   keyBlock(t, sound[:2]),
		"a self-signature of another user ID": keyBlock(t, sound[:1], other[1:2], sound[2:]),
		"a subkey with no binding":            keyBlock(t, sound, signingSubkey[:1]),
		"a subkey of another primary key":     keyBlock(t, sound, signingSubkey),
		"an unsupported hash":                 fixture(t, "pgp-ripemd160-self-signature.pub"),
		"a bad key after a sound one":         keyBlock(t, sound, packetsOf(t, "pgp-ripemd160-self-signature")),
	} {
		_, err := keys.ParsePublic("keys", []byte(file))
		assert.ErrorContains(t, err, "cannot verify the OpenPGP key", name)
	}
	_, err := keys.ParsePublic("keys", []byte(keyBlock(t, signingSubkey)))
	assert.Error(t, err, "a subkey with no primary key")
}

func TestAnUnreadableCertificationByAnotherKeyIsIgnored(t *testing.T) {
	sound := packetsOf(t, "pgp-ed25519")
	want, err := keys.ParsePublic("keys", []byte(keyBlock(t, sound)))
	require.NoError(t, err)
	// To any other key, this key's self-signature is a certification with RIPEMD-160.
	certification := packetsOf(t, "pgp-ripemd160-self-signature")[2:3]
	got, err := keys.ParsePublic("keys", []byte(keyBlock(t, sound, certification)))
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestExportsThatWereJoinedOnOneLineAreAllRead(t *testing.T) {
	joined := strings.TrimSpace(fixture(t, "pgp-ed25519.pub")) + fixture(t, "pgp-rsa2048.pub")
	got, err := keys.ParsePublic("keys", []byte(joined))
	require.NoError(t, err)
	require.Len(t, got, 2)
}

func TestARevocationCoversOnlyItsOwnKeyWhereverItIs(t *testing.T) {
	want := []string{recordedFingerprints(t)["pgp-ed25519"]}
	sound := packetsOf(t, "pgp-ed25519")
	for _, name := range []string{"pgp-revoked-SHA256", "pgp-revoked-RIPEMD160"} {
		revoked := packetsOf(t, name) // the second packet is the revocation
		appended := slices.Concat(revoked[:1], revoked[2:], revoked[1:2])
		for _, file := range []string{
			keyBlock(t, revoked, sound), keyBlock(t, sound, revoked), keyBlock(t, appended, sound),
		} {
			assert.Equal(t, want, cosign.Fingerprints(parse(t, file)...), name)
		}
	}
}

func TestASubkeyOfAnUnknownVersionIsSkipped(t *testing.T) {
	const newSubkeyPacket, version = 0xc0 | 14, 9
	subkeys := packetsOf(t, "pgp-subkeys")
	unknown := [][]byte{{newSubkeyPacket, 6, version, 0, 0, 0, 0, 0}, subkeys[4]} // bound for encryption only
	found := parse(t, keyBlock(t, packetsOf(t, "pgp-ed25519"), unknown))
	require.Equal(t, []string{recordedFingerprints(t)["pgp-ed25519"]}, cosign.Fingerprints(found...))
}

func TestAPacketWithAWrongLengthIsRefused(t *testing.T) {
	for i := range packetsOf(t, "pgp-ed25519") {
		packets := packetsOf(t, "pgp-ed25519")
		packets[i][1] += 4 // each packet of this key has its length in one byte
		_, err := keys.ParsePublic("keys", []byte(keyBlock(t, packets)))
		assert.Error(t, err, "packet %d", i)
	}
}
