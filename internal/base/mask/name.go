package mask

import (
	"regexp"
	"strings"
)

const maxNameLength = 80

// nameWord is lower case, UPPER CASE, or camelCase with at most an abbreviation at its end, as in hostIPC.
const nameWord = `(?:\p{Lu}+|\p{Lu}?\p{Ll}+(?:\p{Lu}\p{Ll}{2,}|A[st]|By|I[dfns]|No|O[fn]|To|Up)*(?:\p{Lu}{2,4}s?)?)`

var plainName = regexp.MustCompile(`^\.?` + nameWord + `(?:[._/-]` + nameWord + `)*$`)

// IsName reports whether a key looks like the name of a field: words, with no digit or symbol.
// A missing quote or space turns a value into a key, so an error about secret input quotes no other key.
func IsName(key string) bool { return len(key) <= maxNameLength && plainName.MatchString(key) }

// Name returns the key if IsName holds for it, and Hidden otherwise.
func Name(key string) string {
	if IsName(key) {
		return key
	}
	return Hidden
}

// pathStep is an index, a key in brackets, a key, or the dot between two keys.
var (
	pathStep = regexp.MustCompile(`(?s)\[.*?(?:\]|$)|[^.\[]+|\.`)
	index    = regexp.MustCompile(`^\[\d{1,3}\]$`)
)

// Path returns the path of a field, such as spec.ports[0].name, with Hidden for each key that show refuses.
func Path(path string, show func(key string) bool) string {
	return pathStep.ReplaceAllStringFunc(path, func(step string) string {
		switch {
		case step == ".", index.MatchString(step), show(step):
			return step
		case !strings.HasPrefix(step, "["):
			return Hidden
		case show(strings.Trim(step, "[]")):
			return step
		default:
			return "[" + Hidden + "]"
		}
	})
}
