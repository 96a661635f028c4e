package variables

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"filippo.io/age"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/sops"
)

// sopsFileName keeps an Opener from taking a JSON file with only the key "data" for a binary file.
const sopsFileName = "variables.json"

// IsSOPSFile reports whether a variable file has values that SOPS has encrypted.
func IsSOPSFile(raw []byte) bool {
	data, _ := text.Decode(raw) // Parse reports a damaged file
	return bytes.Contains(data, []byte(sops.Mark))
}

// parseSOPS needs no key, because SOPS leaves the names readable. It returns a token for each encrypted value.
// SOPS keeps the ciphertext of a value that an edit has not changed, so that value also keeps its token.
func parseSOPS(data []byte) (Set, *text.Error) {
	blind := sops.Opener{Blind: true}
	if _, bad := blind.Open(sopsFileName, data); bad != nil {
		return nil, bad
	}
	if blind.Opened == 0 {
		return nil, &text.Error{
			Message: "the variable file has a value that is encrypted with SOPS, but no complete sops section",
			Hint:    "use the whole file, exactly as SOPS wrote it",
		}
	}
	set, bad := parseClear(data)
	if bad != nil {
		return nil, bad
	}
	maps.DeleteFunc(set, func(name, _ string) bool {
		return name == "sops" || strings.HasPrefix(name, "sops.") || (isEnv(data) && strings.HasPrefix(name, "sops_"))
	})
	if len(set) == 1 && set["data"] != "" && bytes.HasPrefix(data, []byte("{")) {
		return nil, &text.Error{
			Message: "SOPS has encrypted the variable file as one binary value",
			Hint:    "give the file a name that ends in .yaml, .json or .env, and encrypt it again",
		}
	}
	for name, value := range set {
		if strings.Contains(value, sops.Mark) {
			set[name] = Token{sopsKey, fmt.Sprintf("%.16x", sha256.Sum256([]byte(value)))}.String()
		}
	}
	return set, nil
}

// Decrypted is one value of a variable file that SOPS has encrypted.
type Decrypted struct {
	Value string
	// Secrets are the parts of the value that were encrypted. A list or a mapping may have several.
	Secrets []string
}

// DecryptFile returns the values for which Parse returns tokens.
func DecryptFile(raw []byte, identities []age.Identity) (map[Token]Decrypted, *text.Error) {
	tokens, bad := Parse(raw)
	if bad != nil {
		return nil, bad
	}
	opener := sops.Opener{Identities: identities}
	data, bad := opener.Open(sopsFileName, raw)
	if bad != nil {
		return nil, bad
	}
	plain, bad := parseClear(data)
	if bad != nil {
		return nil, &text.Error{Line: bad.Line, Message: "after decryption, " + bad.Message, Hint: bad.Hint}
	}
	all := map[Token]Decrypted{}
	for name, value := range tokens {
		found := Tokens(value)
		if _, isSet := plain[name]; isSet && len(found) == 1 && found[0].IsFromSOPS() {
			all[found[0]] = Decrypted{plain[name], partsOf(plain[name], opener.Secrets)}
		}
	}
	return all, nil
}

// partsOf returns a value, and those of the secrets that it has as an item of a list or a mapping.
func partsOf(value string, secrets []string) []string {
	parts := []string{value}
	for _, secret := range secrets {
		quoted := quote(secret)
		if strings.IndexAny(value, "[{") == 0 && strings.Contains(value, quoted[1:len(quoted)-1]) {
			parts = append(parts, secret)
		}
	}
	return parts
}
