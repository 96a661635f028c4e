// Package mask keeps secrets out of what people see.
//
// Another program's error may spell a secret in any way, so it is never searched and cleaned. Where it may
// hold one, a summary is made of tender's own words in its place. Only parsed values, as in a diff, are masked.
package mask

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Hidden replaces what must not be shown.
const Hidden = "***"

// minInWordLength is the length below which a value is masked only as a whole
// word. To mask an "e" inside words would garble the text, and give it away.
const minInWordLength = 6

// Text returns text with *** for each secret.
func Text(text string, secrets []string) string {
	return With(text, secrets, func(string) string { return Hidden })
}

// With returns text with each secret replaced by cover(secret).
func With(text string, secrets []string, cover func(secret string) string) string {
	present := slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return !Holds(text, secret) })
	if len(present) == 0 {
		return text
	}
	// The longest go first, so that a secret that contains a shorter secret is masked whole.
	slices.SortFunc(present, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var out strings.Builder
	for at := 0; at < len(text); {
		if i := slices.IndexFunc(present, func(secret string) bool { return matchesAt(text, secret, at) }); i >= 0 {
			out.WriteString(cover(present[i]))
			at += len(present[i])
		} else {
			out.WriteByte(text[at])
			at++
		}
	}
	return out.String()
}

// Holds reports whether Text would find the secret.
func Holds(text, secret string) bool {
	for at := 0; secret != ""; at++ {
		i := strings.Index(text[at:], secret)
		if i < 0 {
			return false
		}
		at += i
		if matchesAt(text, secret, at) {
			return true
		}
	}
	return false
}

// HoldsAny reports whether Text would find one of the secrets.
func HoldsAny(text string, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(secret string) bool { return Holds(text, secret) })
}

// minLetters keeps a secret that is mostly symbols from matching every text.
const minLetters = 4

var escapeOrSymbol = regexp.MustCompile(`\\+(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt])|[^a-zA-Z0-9]`)

// Mentions is HoldsAny that also sees through escapes and changed spaces. It is for text
// that is not expected to hold a secret: where one is expected, withhold the text without looking.
func Mentions(text string, secrets []string) bool {
	if len(secrets) == 0 {
		return false
	}
	letters := escapeOrSymbol.ReplaceAllString(text, "")
	return HoldsAny(text, secrets) || slices.ContainsFunc(secrets, func(secret string) bool {
		secretLetters := escapeOrSymbol.ReplaceAllString(secret, "")
		return len(secretLetters) >= minLetters && strings.Contains(letters, secretLetters)
	})
}

func matchesAt(text, secret string, at int) bool {
	if !strings.HasPrefix(text[at:], secret) {
		return false
	}
	return len(secret) >= minInWordLength || (!inWord(text, at-1) && !inWord(text, at+len(secret)))
}

func inWord(text string, at int) bool {
	if at < 0 || at >= len(text) {
		return false
	}
	c := text[at]
	return c == '_' || ('0' <= c && c <= '9') || ('a' <= c|0x20 && c|0x20 <= 'z')
}
