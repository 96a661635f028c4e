package variables

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"filippo.io/age"

	"github.com/tender-edge/tender/internal/base/text"
)

// A Set never has a decrypted value. It has a token in its place, and only a render turns the token into the value.
// So no selector, setting or stored fingerprint can depend on a secret.
//
// A token is tender-encrypted(KEY.DATA). For a value that is encrypted for a site, KEY is the end of the site's
// recipient, and DATA is an age file. For a value of a SOPS file, KEY is sopsKey, and DATA is a hash of the ciphertext.
const (
	// EncryptedMark starts each token.
	EncryptedMark = "tender-encrypted("
	// MaxEncryptedBytes is the size of the largest value that can be encrypted for a site.
	MaxEncryptedBytes = 64 << 10

	sopsKey     = "sops"
	keyIDLength = 8
	ageHeader   = "age-encryption.org/v1\n"
	// minAgeBytes is the size of an age file that has one recipient and no content.
	minAgeBytes = 200
)

var tokenPattern = regexp.MustCompile(`tender-encrypted\(([a-z0-9]+)\.([\w-]+)\)`)

// Token stands for one encrypted value.
type Token struct{ key, data string }

// String returns the token as it is written in a value.
func (t Token) String() string { return EncryptedMark + t.key + "." + t.data + ")" }

// IsFromSOPS reports whether the value is in a variable file, and not in the token itself.
func (t Token) IsFromSOPS() bool { return t.key == sopsKey }

// IsFor reports whether the value was encrypted for an age recipient.
func (t Token) IsFor(recipient string) bool { return t.key == keyID(recipient) }

func keyID(recipient string) string { return recipient[max(0, len(recipient)-keyIDLength):] }

// IsEncrypted reports whether a value is encrypted, or has a part that is.
func IsEncrypted(value string) bool { return strings.Contains(value, EncryptedMark) }

// Tokens returns the tokens in a value.
func Tokens(value string) (tokens []Token) {
	for _, parts := range tokenPattern.FindAllStringSubmatch(value, -1) {
		tokens = append(tokens, Token{parts[1], parts[2]})
	}
	return tokens
}

// Encrypt returns the token of a value that only the owner of an age recipient can read.
func Encrypt(value []byte, recipient string) (Token, error) {
	to, err := age.ParseX25519Recipient(recipient)
	if err != nil {
		return Token{}, errors.New("the recipient is not an age public key")
	}
	var file bytes.Buffer
	w, err := age.Encrypt(&file, to)
	if err != nil {
		return Token{}, err
	}
	_, err = w.Write(value)
	err = errors.Join(err, w.Close())
	return Token{keyID(recipient), base64.RawURLEncoding.EncodeToString(file.Bytes())}, err
}

// Decrypt returns the value of a token that Encrypt has made, if one of the identities can read it.
func (t Token) Decrypt(identities []age.Identity) (value string, ok bool) {
	file := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(t.data))
	r, err := age.Decrypt(file, identities...)
	if err != nil {
		return "", false
	}
	plain, err := io.ReadAll(r)
	return string(plain), err == nil
}

// IsWellFormed reports whether each encrypted part of a value looks as Encrypt has made it.
func IsWellFormed(value string) bool {
	tokens := Tokens(value)
	for _, t := range tokens {
		file, err := base64.RawURLEncoding.DecodeString(t.data)
		if err != nil || len(t.key) != keyIDLength || len(file) < minAgeBytes ||
			!bytes.HasPrefix(file, []byte(ageHeader)) {
			return false
		}
	}
	return len(tokens) == strings.Count(value, EncryptedMark)
}

// Reveal returns a value with open(token) in place of each token. It reports false if a token is cut short.
// A list or a mapping is JSON, in which the tokens are inside strings. So their values are escaped there.
func Reveal(value string, open func(Token) string) (revealed string, isWhole bool) {
	isJSON := strings.IndexAny(value, "[{") == 0 && json.Valid([]byte(value))
	unopened := strings.Count(value, EncryptedMark)
	revealed = tokenPattern.ReplaceAllStringFunc(value, func(written string) string {
		unopened--
		plain := open(Tokens(written)[0])
		if !isJSON {
			return plain
		}
		quoted := quote(plain)
		return quoted[1 : len(quoted)-1]
	})
	return revealed, unopened == 0
}

// filterOnToken is the error for a filter in a setting. Settings are read before anything is decrypted.
func filterOnToken(name, filter string) *text.Error {
	return &text.Error{
		Message: "site." + name + " is encrypted, so a setting cannot apply the filter " + filter + " to it",
		Hint:    "remove the filter, or move the placeholder to a manifest or a values file",
	}
}
