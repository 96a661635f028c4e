package render

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/sops"
	"github.com/tender-edge/tender/internal/render/variables"
)

const leaveEncryptedHint = "; if the app decrypts the value itself, annotate the object with " +
	"kustomize.toolkit.fluxcd.io/decrypt: disabled"

const ciphertextHint = "push the encrypted file exactly as SOPS wrote it, " +
	"or decrypt the file before a tool such as `helm template` reads it"

const (
	strayValue     = "a value from `tender site encrypt` is in the bundle itself, where no site decrypts it"
	strayValueHint = "move the value under sites in the channel file, and write a placeholder in its place"
)

// decryptValues decrypts, in place, each value of a Secret that is a whole SOPS file, as Flux does.
// It refuses any other ciphertext that would be taken for the password.
func decryptValues(d document, opener *sops.Opener) error {
	if (!d.isSecret() && !d.isConfigMap()) || d.hasDisabled("decrypt") {
		return nil
	}
	for _, field := range []string{"data", "stringData", "binaryData"} {
		values, _ := d.fields[field].(map[string]any)
		isEncoded := field == "binaryData" || (field == "data" && d.isSecret())
		for _, key := range slices.Sorted(maps.Keys(values)) {
			content, _ := values[key].(string)
			if decoded, err := base64.StdEncoding.DecodeString(content); err == nil && isEncoded {
				content = string(decoded)
			}
			plain, err := decryptValue(d, key, content, opener)
			switch {
			case err != nil:
				return err
			case plain == content:
			case isEncoded:
				values[key] = base64.StdEncoding.EncodeToString([]byte(plain))
			case utf8.ValidString(plain):
				values[key] = plain
			default:
				d.moveToData(key, plain)
			}
		}
	}
	return nil
}

// moveToData takes a binary value out of a Secret's stringData, where JSON would damage it.
func (d document) moveToData(key, value string) {
	data, _ := d.fields["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	d.fields["data"] = data
	plain, _ := d.fields["stringData"].(map[string]any)
	delete(plain, key)
}

// decryptValue leaves a SOPS file in a ConfigMap as it is, since an app may decrypt that file itself.
func decryptValue(d document, key, content string, opener *sops.Opener) (string, error) {
	refuse := func(reason, hint string) error {
		message := d.origin + ": the " + d.text("kind") + "'s key " + mask.Name(key) + ": " + reason
		return problem.New(problem.DecryptionFailed, message).WithHint(hint + leaveEncryptedHint)
	}
	if d.isSecret() {
		plain, bad := opener.Open(key, []byte(content))
		if bad != nil {
			return "", refuse(bad.Message, bad.Hint)
		}
		content = string(plain)
	}
	if d.isSecret() && isSiteValue(content) {
		return "", refuse(strayValue, strayValueHint)
	}
	_, hasCiphertext := sops.Find(content)
	if strings.HasPrefix(content, sops.Mark) || (d.isSecret() && hasCiphertext) {
		return "", refuse("the value is encrypted, but its sops metadata is missing or incomplete", ciphertextHint)
	}
	return content, nil
}

// refuseCiphertext finds encrypted values that a template has put into any field, such as a container's variable.
// It allows a whole SOPS file, which an app may decrypt, and an example in a text of several lines.
func refuseCiphertext(d document) error {
	if d.hasDisabled("decrypt") {
		return nil
	}
	if anyText(d.fields, isSiteValue) {
		return problem.New(problem.DecryptionFailed, d.origin+": "+strayValue).WithHint(strayValueHint)
	}
	hasCiphertext := anyText(d.fields, func(text string) bool {
		found, ok := sops.Find(text)
		if !ok || found.IsFile {
			return false
		}
		isOneLine := !strings.Contains(strings.TrimSpace(text), "\n")
		return found.IsEncoded || (isOneLine && !hasSopsSection(d.fields))
	})
	if !hasCiphertext {
		return nil
	}
	message := d.origin + ": the " + d.text("kind") + " has a value that is still encrypted with SOPS"
	return problem.New(problem.DecryptionFailed, message).WithHint(ciphertextHint + leaveEncryptedHint)
}

// isSiteValue reports whether a text has a whole value that was encrypted for a site. An example does not count.
func isSiteValue(text string) bool {
	return variables.IsEncrypted(text) && variables.IsWellFormed(text)
}

// hasSopsSection reports whether an object embeds a SOPS file as fields, for an operator to decrypt.
func hasSopsSection(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasSopsSection)
	case map[string]any:
		section, _ := value["sops"].(map[string]any)
		return section["mac"] != nil || slices.ContainsFunc(slices.Collect(maps.Values(value)), hasSopsSection)
	default:
		return false
	}
}

// CheckEncryption refuses a file that looks encrypted and is not, before it is published. That is what the
// usual SOPS pattern for a Secret makes of a values file. A manifest is accepted, because
// many repositories run SOPS over all of their manifests, and only the Secrets have anything to encrypt.
func CheckEncryption(files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, _ := text.Decode(files[name]) // the render reports a damaged file
		if !sops.EncryptsNothing(content) {
			continue
		}
		objects, _ := Objects(name, content)
		if !slices.ContainsFunc(objects, func(o Object) bool { return o.GetKind() != "" }) {
			return invalid(name+": the file has been through SOPS, but none of its values is encrypted",
				"decrypt the file, and encrypt it again with no --encrypted-regex, or with one that matches its keys")
		}
	}
	return nil
}
