package argocd

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/lazy"
)

// While an ApplicationSet's template is converted, a token stands for each value that differs between sites.
// A token is a plain word, so that YAML, kustomize and the rules for names treat it as they treat such a value.
// Its last letter is one of these marks.
const (
	textMark = "x"
	// typedMark is on a token that Helm would read as a number or a boolean, if its value looks like one.
	typedMark = "t"
	// addressMark is on the token for a cluster's server, whose value is never written.
	addressMark = "a"
)

var token = lazy.Regexp(`tendersite(\d+)([xta])`)

func hasToken(text string) bool { return token().MatchString(text) }

// needsValue is the error for a token whose value decides what the bundle has, so that no placeholder can replace it.
type needsValue struct {
	token string
	// choices are the values with which a path exists. With isOptional, any other value is right too.
	choices    []string
	isOptional bool
}

func (n *needsValue) Error() string {
	return "the objects depend on " + n.token + ", whose values are not in the input"
}

// requireValues fails for a text with a token.
func requireValues(text string) error {
	if hasToken(text) {
		return &needsValue{token: token().FindString(text)}
	}
	return nil
}

// choicesIn returns the values of a path's first token with which the path names a file or a folder.
func choicesIn(files migration.Files, name string) []string {
	const word = `[A-Za-z0-9][\w.-]*`
	quoted := strings.Replace(regexp.QuoteMeta(name), token().FindString(name), "("+word+")", 1)
	pattern := regexp.MustCompile("^" + token().ReplaceAllLiteralString(quoted, word) + "(/|$)")
	choices := map[string]bool{}
	for file := range files {
		if match := pattern.FindStringSubmatch(file); match != nil {
			choices[match[1]] = true
		}
	}
	return slices.Sorted(maps.Keys(choices))
}

var numberPart = lazy.Regexp(`^[-+.\d]*$`)

// asTyped is for a text that gets its type from what it looks like.
func asTyped(text string) (string, error) {
	switch {
	case text == token().FindString(text) && strings.HasSuffix(text, textMark):
		return strings.TrimSuffix(text, textMark) + typedMark, nil
	case text != token().FindString(text) && numberPart().MatchString(token().ReplaceAllString(text, "")):
		return text, requireValues(text)
	default:
		return text, nil
	}
}
