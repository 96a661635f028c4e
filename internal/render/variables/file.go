package variables

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/text"
)

var (
	plainJSON = regexp.MustCompile(`^(true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?)$`)
	firstLine = regexp.MustCompile(`(?m)^[ \t]*[^#\s].*$`)
)

// yamlExtensions includes .json, because JSON is read as YAML.
var yamlExtensions = []string{".yaml", ".yml", ".json"}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// IsFileName reports whether a name in a folder of site files is that of a variable file.
func IsFileName(name string) bool {
	isKnown := extension(name) == ".env" || slices.Contains(yamlExtensions, extension(name))
	return isKnown && !strings.HasPrefix(name, ".")
}

// isEnv goes by a file's extension. Only for a name that does not tell, such as /etc/os-release, does it look
// at the first line.
func isEnv(name string, data []byte) bool {
	if slices.Contains(yamlExtensions, extension(name)) {
		return false
	}
	return extension(name) == ".env" || assignment.Match(firstLine.Find(data))
}

// Parse reads a YAML, JSON or .env file.
func Parse(name string, raw []byte) (Set, *text.Error) {
	data, bad := text.DecodeWhole(raw)
	switch {
	case bad != nil:
		return nil, bad
	case bytes.Contains(data, []byte("ENC[AES256_GCM,")):
		return nil, &text.Error{
			Message: "a variable file cannot be encrypted with SOPS",
			Hint:    "decrypt it, or put the secret in an encrypted manifest of the bundle",
		}
	case isEnv(name, data):
		return parseEnv(string(data))
	}
	node, bad := text.Document(data)
	if bad != nil || node == nil {
		return Set{}, bad
	}
	return FromNode(node)
}
