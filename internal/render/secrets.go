package render

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/tender-edge/tender/internal/problem"
	"github.com/tender-edge/tender/internal/sops"
)

// open decrypts a file, if it is encrypted.
func (w *workshop) open(name string, content []byte) ([]byte, error) {
	w.inputs[name] = content
	plain, bad := w.opener.Open(name, content)
	if bad != nil {
		return nil, problem.New(problem.DecryptionFailed, bad.In(name)).WithHint(bad.Hint)
	}
	return plain, nil
}

// checkDecrypted refuses ciphertext that would be taken for the password.
func checkDecrypted(d document) error {
	if (!d.isSecret() && !d.generated) || d.isMarked("decrypt") {
		return nil
	}
	for _, key := range []string{"data", "stringData"} {
		values, _ := d.fields[key].(map[string]any)
		for _, value := range values {
			text, _ := value.(string)
			if decoded, _ := base64.StdEncoding.DecodeString(text); strings.HasPrefix(text, sops.Mark) || bytes.HasPrefix(decoded, []byte(sops.Mark)) {
				return problem.New(problem.DecryptionFailed, d.origin+": the "+d.text("kind")+" has encrypted values, and no whole sops section beside them").
					WithHint("push the file as SOPS wrote it")
			}
		}
	}
	return nil
}
