package render

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
)

// tokens maps each token to the placeholder that it replaces during a kustomize build. A token is a plain word,
// which kustomize can find in a name or an image's tag. Placeholders that differ only in spaces share a token.
type tokens map[string]string

const tokenPrefix = "tendervar"

var (
	// plainPlaceholder does not match a placeholder that YAML may have escaped or folded.
	// Such a placeholder goes through the build as it is, and is still substituted afterwards.
	plainPlaceholder = regexp.MustCompile(
		`\$?\$\{\{ *site\.[\w.-]+( *\| *\w+( +"[^"'\\\n]*"| +'[^"'\\\n]+')?)* *\}\}`)
	spaceOrQuoted = regexp.MustCompile(`"[^"]*"|'[^']*'| +`)
	tokenPattern  = regexp.MustCompile(tokenPrefix + `[0-9a-f]{12}`)
)

// tokenize replaces each placeholder with its token, and records the pair.
func (t tokens) tokenize(content []byte) []byte {
	return plainPlaceholder.ReplaceAllFunc(content, func(placeholder []byte) []byte {
		if bytes.HasPrefix(placeholder, []byte("$$")) {
			return placeholder
		}
		canonical := spaceOrQuoted.ReplaceAllFunc(placeholder, bytes.TrimSpace)
		token := fmt.Sprintf("%s%.6x", tokenPrefix, sha256.Sum256(canonical))
		if t[token] == "" {
			t[token] = string(placeholder)
		}
		return []byte(token)
	})
}

// restore replaces each token with its placeholder.
func (t tokens) restore(text string) string {
	return tokenPattern.ReplaceAllStringFunc(text, func(token string) string { return cmp.Or(t[token], token) })
}

// restoreInJSON is restore for encoded JSON, where a placeholder's quotes must be escaped.
func (t tokens) restoreInJSON(data []byte) []byte {
	return tokenPattern.ReplaceAllFunc(data, func(token []byte) []byte {
		return []byte(escapeJSON(t.restore(string(token))))
	})
}

// escapeJSON returns text as it is written between the quotes of a JSON string.
func escapeJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// restoreInSecret is restore for the data of a Secret, in which a generator has encoded its literals.
func (t tokens) restoreInSecret(d document) {
	if !d.isSecret() {
		return
	}
	data, _ := d.fields["data"].(map[string]any)
	for key, value := range data {
		encoded, _ := value.(string)
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil && tokenPattern.Match(plain) {
			data[key] = base64.StdEncoding.EncodeToString([]byte(t.restore(string(plain))))
		}
	}
}
