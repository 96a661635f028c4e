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
	plainJSON  = regexp.MustCompile(`^(true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?)$`)
	firstLine  = regexp.MustCompile(`(?m)^[ \t]*[^#\s].*$`)
	assignment = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([^\s=:]+)[ \t]*=[ \t]*`)
	comment    = regexp.MustCompile(`(^|[ \t])#.*`)
)

// yamlExtensions includes .json, because JSON is read as YAML.
var yamlExtensions = []string{".yaml", ".yml", ".json"}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// IsFileName reports whether a name in a folder of site files is that of a variable file.
func IsFileName(name string) bool {
	return !strings.HasPrefix(name, ".") && (extension(name) == ".env" || slices.Contains(yamlExtensions, extension(name)))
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

// parseEnv expands nothing: a $ is a $.
func parseEnv(data string) (Set, *text.Error) {
	set := Set{}
	for left, line := data, 1; left != ""; {
		before := left
		if first, after, _ := strings.Cut(left, "\n"); strings.TrimSpace(comment.ReplaceAllString(first, "")) == "" {
			left, line = after, line+1
			continue
		}
		head := assignment.FindStringSubmatch(left)
		if head == nil {
			return nil, &text.Error{
				Line:    line,
				Message: "the line is not NAME=value",
				Hint:    "start a comment with #, and put quotes around a value of several lines",
			}
		}
		name := head[1]
		if _, taken := set[name]; taken {
			return nil, setTwice(name, line)
		}
		bad := CheckName(name, line)
		if bad == nil {
			set[name], left, bad = envValue(name, left[len(head[0]):], head[0])
		}
		if bad != nil {
			bad.Line = line
			return nil, bad
		}
		line += strings.Count(before[:len(before)-len(left)], "\n")
	}
	return set, nil
}

var (
	singleQuoted = regexp.MustCompile(`^'([^']*)'`)
	doubleQuoted = regexp.MustCompile(`(?s)^"((?:[^"\\]|\\.)*)"`)
	secondName   = regexp.MustCompile(`[ \t]\w+=`)
	escapes      = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, `$`)
)

// envValue returns the value at the start of data, and the lines after it. head is what stands before it on its line.
func envValue(name, data, head string) (value, left string, bad *text.Error) {
	line, left, _ := strings.Cut(data, "\n")
	var quoted []string
	switch {
	case strings.HasPrefix(line, "'"):
		if quoted = singleQuoted.FindStringSubmatch(data); quoted != nil {
			value = quoted[1]
		}
	case strings.HasPrefix(line, `"`):
		if quoted = doubleQuoted.FindStringSubmatch(data); quoted != nil {
			value = escapes.Replace(quoted[1])
		}
	case strings.HasPrefix(line, "“"), strings.HasPrefix(line, "‘"), strings.HasPrefix(line, "„"):
		return "", "", &text.Error{
			Message: "the value of " + label(name) + " starts with a typographic quote",
			Hint:    `type " in its place, or put " around it all`,
		}
	case strings.HasSuffix(head, "=") && strings.HasPrefix(line, "#"):
		return "#" + strings.TrimSpace(comment.ReplaceAllString("x"+line[1:], "")[1:]), left, nil
	case len(strings.Fields(strings.TrimRight(head, "= \t"))) > 1 && secondName.MatchString(comment.ReplaceAllString(line, "")):
		return "", "", &text.Error{
			Message: "the line of " + label(name) + " seems to set another variable too",
			Hint:    "give each its own line, or put quotes around the value",
		}
	default:
		return strings.TrimSpace(comment.ReplaceAllString(line, "")), left, nil
	}
	if quoted == nil {
		return "", "", &text.Error{
			Message: "the quote around the value of " + label(name) + " is not closed",
			Hint:    "close it; the file may have been cut off",
		}
	}
	if line, left, _ = strings.Cut(data[len(quoted[0]):], "\n"); strings.TrimSpace(comment.ReplaceAllString(line, "")) != "" {
		return "", "", &text.Error{
			Message: "text follows the closing quote of " + label(name),
			Hint:    `put one pair of quotes around it all, and write \" inside`,
		}
	}
	return value, left, nil
}
