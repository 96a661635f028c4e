package variables

import (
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

// IsFileName reports whether a name in a folder of site files is that of a variable file.
func IsFileName(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json", ".env"}, extension)
}

// isEnv goes by the first line, and not by the file's name. A fleet shares one config, so every site
// installs its variable file under the same name, such as site.yaml, whatever that file's format is.
func isEnv(data []byte) bool { return assignment.Match(firstLine.Find(data)) }

// Parse reads a YAML, JSON or .env file. A value that SOPS has encrypted becomes a token.
func Parse(raw []byte) (Set, *text.Error) {
	data, bad := text.DecodeWhole(raw)
	switch {
	case bad != nil:
		return nil, bad
	case IsSOPSFile(data):
		return parseSOPS(data)
	default:
		return parseClear(data)
	}
}

func parseClear(data []byte) (Set, *text.Error) {
	if isEnv(data) {
		return parseEnv(string(data))
	}
	node, bad := text.Document(data)
	if bad != nil || node == nil {
		return Set{}, bad
	}
	return FromNode(node)
}
