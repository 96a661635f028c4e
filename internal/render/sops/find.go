package sops

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
)

const (
	// minValueLength is less than the length of any encrypted value, which has an IV and a tag.
	minValueLength = 64
	// maxEncodings is how many encodings, one inside the other, Find undoes.
	maxEncodings = 3
)

var (
	// wholeValue does not match a script that only looks for the mark.
	wholeValue = regexp.MustCompile(`ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:\w+\]`)
	anyMAC     = regexp.MustCompile(`mac\\?"?\s*[:=]\s*\\?["']?ENC\[`)
	urlEscape  = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	// toStandard also joins the lines of base64 that is wrapped.
	toStandard = strings.NewReplacer("-", "+", "_", "/", "\n", "", "\r", "")
)

// Ciphertext describes encrypted values that occur in a text.
type Ciphertext struct {
	// IsEncoded says that they are URL-escaped or in base64.
	IsEncoded bool
	// IsFile says that a MAC is with them, so that an app may be able to decrypt them.
	IsFile bool
}

// Find looks for encrypted values in a text, also where a template has encoded them.
func Find(text string) (Ciphertext, bool) { return find(text, 0) }

func find(text string, depth int) (Ciphertext, bool) {
	if len(text) < minValueLength {
		return Ciphertext{}, false
	}
	if wholeValue.MatchString(text) {
		return Ciphertext{IsEncoded: depth > 0, IsFile: anyMAC.MatchString(text)}, true
	}
	if depth == maxEncodings {
		return Ciphertext{}, false
	}
	for _, decoded := range decodings(text) {
		if found, ok := find(decoded, depth+1); ok {
			return found, true
		}
	}
	return Ciphertext{}, false
}

// decodings returns what a text, or a part of it, may be the encoding of.
func decodings(text string) (all []string) {
	if urlEscape.MatchString(text) {
		all = append(all, urlEscape.ReplaceAllStringFunc(text, func(escape string) string {
			char, _ := hex.DecodeString(escape[1:]) // the pattern allows only hex digits
			return string(char)
		}))
	}
	for run := range strings.FieldsFuncSeq(text, isOutsideBase64) {
		if len(run) < minValueLength {
			continue
		}
		run = toStandard.Replace(run)
		// Letters before the base64 shift its groups of four.
		for offset := range min(4, len(run)) {
			decoded, _ := base64.RawStdEncoding.DecodeString(run[offset:]) // it returns all that precedes a fault
			all = append(all, string(decoded))
		}
	}
	return all
}

func isOutsideBase64(r rune) bool {
	isAlphanumeric := ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9')
	return !isAlphanumeric && !strings.ContainsRune("+/-_\r\n", r)
}

// EncryptsNothing reports whether a file has been through SOPS, and has no encrypted value but its MAC.
func EncryptsNothing(content []byte) bool {
	return anyMAC.Match(content) && len(wholeValue.FindAllIndex(content, 2)) == 1
}
