package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/apply"
)

// Digest is a hash of the manifests, which is recorded in provenance. It leaves out Secrets and all that
// holds a decrypted value, since a short password could be guessed from it.
func (o Output) Digest() string {
	var forms [][]byte
	for _, secret := range o.Secrets {
		forms = append(forms, []byte(secret), []byte(escapeJSON(secret)))
	}
	hash := sha256.New()
	for _, m := range o.Manifests {
		if !isSecret(m) && !slices.ContainsFunc(forms, func(form []byte) bool { return bytes.Contains(m.JSON, form) }) {
			hash.Write(m.JSON)
		}
		hash.Write([]byte("\n"))
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

func isSecret(m apply.Manifest) bool {
	var head struct{ Kind string }
	return bytes.Contains(m.JSON, []byte(`"Secret"`)) && (json.Unmarshal(m.JSON, &head) != nil || head.Kind == "Secret")
}
