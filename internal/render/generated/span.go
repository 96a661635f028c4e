package generated

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/mask"
)

// span is one piece of a string, with an entry for each render. A span is random if its entries differ, and else fixed.
type span []string

// timeFormat is what formatOf returns for a timestamp.
const timeFormat = "time"

const (
	timePattern = `(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:\.\d+)?(?: [+-]\d{4} \w+(?: m=\+[\d.]+)?)?`
	// encodingSymbols are what base64 and URL escapes add to letters and digits.
	encodingSymbols = "+/-_%.~"
)

var (
	// formatted matches the values that are partly the same in each render, and must not be split there:
	// a PEM block, also in base64, a bcrypt hash, a UUID and a time.
	formatted = lazy.Regexp(`(?s:-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----)|LS0tLS1CRUdJTi[\w+/]+=*|` +
		`\$2[aby]\$\d\d\$[\w./]{53}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|` + timePattern)
	wholeTime    = lazy.Regexp(`^` + timePattern + `$`)
	alphanumeric = lazy.Regexp(`[A-Za-z0-9]+`)
)

// splitSpans splits the renders of one text into pieces. Renders that cannot be lined up are one random piece.
func splitSpans(renders []string) (spans []span) {
	var columns []span
	for i, text := range renders {
		parts := splitLines(text)
		if i == 0 {
			columns = make([]span, len(parts))
		}
		if len(parts) != len(columns) || !utf8.ValidString(text) {
			return []span{renders}
		}
		for j, part := range parts {
			columns[j] = append(columns[j], part)
		}
	}
	for _, column := range columns {
		switch {
		case !column.isRandom() || formatOf(column[0]) != "":
			spans = append(spans, column)
		case column.hasOneLength():
			spans = append(spans, column.splitByPosition()...)
		default:
			spans = append(spans, column.splitAtEnds()...)
		}
	}
	return spans
}

// splitLines returns each line, each newline and each formatted value as a part of its own.
func splitLines(text string) (parts []string) {
	values := formatted().FindAllString(text, -1)
	for i, between := range formatted().Split(text, -1) {
		for j, line := range strings.Split(between, "\n") {
			if j > 0 {
				parts = append(parts, "\n")
			}
			parts = append(parts, line)
		}
		if i < len(values) {
			parts = append(parts, values[i])
		}
	}
	return parts
}

// formatOf names the format of a value that the pattern formatted matches as a whole. It returns "" for other text.
func formatOf(text string) string {
	switch block := decodePEM(text); {
	case text == "" || formatted().FindString(text) != text:
		return ""
	case block != nil:
		return block.Type
	case wholeTime().MatchString(text):
		return timeFormat
	case text[0] == '$':
		return "bcrypt"
	default:
		return "other"
	}
}

func isWordByte(b byte) bool {
	return b >= utf8.RuneSelf || ('a' <= b && b <= 'z') || ('A' <= b && b <= 'Z') || ('0' <= b && b <= '9')
}

func (s span) isRandom() bool {
	return slices.ContainsFunc(s, func(text string) bool { return text != s[0] })
}

func (s span) hasOneLength() bool {
	return !slices.ContainsFunc(s, func(text string) bool { return len(text) != len(s[0]) })
}

// mapEach applies part to the text of each render.
func (s span) mapEach(part func(string) string) (parts span) {
	for _, text := range s {
		parts = append(parts, part(text))
	}
	return parts
}

// splitByPosition splits only at symbols that all renders share, since a letter may be the same by chance.
func (s span) splitByPosition() (spans []span) {
	isBorder := func(i int) bool {
		return !isWordByte(s[0][i]) && !slices.ContainsFunc(s, func(text string) bool { return text[i] != s[0][i] })
	}
	start := 0
	for end := 1; end <= len(s[0]); end++ {
		if end == len(s[0]) || isBorder(end) != isBorder(start) {
			spans = append(spans, s.mapEach(func(text string) string { return text[start:end] }))
			start = end
		}
	}
	return spans
}

// splitAtEnds splits off the whole words with which all renders begin and end.
func (s span) splitAtEnds() []span {
	head, tail := s.sharedEnds()
	for head > 0 && isWordByte(s[0][head-1]) {
		head--
	}
	for tail > 0 && isWordByte(s[0][len(s[0])-tail]) {
		tail--
	}
	return []span{
		s.mapEach(func(text string) string { return text[:head] }),
		s.mapEach(func(text string) string { return text[head : len(text)-tail] }),
		s.mapEach(func(text string) string { return text[len(text)-tail:] }),
	}
}

// sharedEnds returns how many bytes are the same in all renders, at the start and at the end.
func (s span) sharedEnds() (head, tail int) {
	shortest := len(slices.MinFunc(s, byLength))
	for head < shortest && !s.mapEach(func(text string) string { return text[head : head+1] }).isRandom() {
		head++
	}
	for head+tail < shortest && !s.mapEach(func(text string) string { return text[len(text)-tail-1:] }).isRandom() {
		tail++
	}
	return head, tail
}

func byLength(a, b string) int { return len(a) - len(b) }

func symbolsIn(text string) string { return alphanumeric().ReplaceAllString(text, "") }

// hasAnySymbols reports whether the span may hold any symbol, as with randAscii.
// Only the text around such a value tells where the value ends.
func (s span) hasAnySymbols() bool {
	return formatOf(s[0]) == "" && strings.Trim(symbolsIn(strings.Join(s, "")), encodingSymbols) != ""
}

// fits reports whether a live value can take the span's place without losing or adding fixed text.
func (s span) fits(value string) bool {
	if format := formatOf(s[0]); format != "" || formatOf(value) != "" {
		return format == formatOf(value)
	}
	isSameLength := len(value) == len(s[0])
	symbols := symbolsIn(value)
	switch {
	case !s.hasFixedTextOf(value):
		return false
	case s.hasAnySymbols() && s.hasOneLength():
		return isSameLength || strings.Contains(value, `\`) // escapes make a value longer
	case s.hasAnySymbols():
		return len(value) <= len(slices.MaxFunc(s, byLength))*3/2
	default:
		mayHaveSymbols := isSameLength || symbolsIn(strings.Join(s, "")) != ""
		return symbols == "" || (mayHaveSymbols && strings.Trim(symbols, encodingSymbols) == "")
	}
}

// hasFixedTextOf reports whether a value has the ends and the words that are the same in all renders of the span.
func (s span) hasFixedTextOf(value string) bool {
	if strings.Trim(s[0], "0123456789") == "" {
		return true // a time in seconds keeps its first digits from one render to the next
	}
	head, tail := s.sharedEnds()
	if !strings.HasPrefix(value, s[0][:head]) || !strings.HasSuffix(value, s[0][len(s[0])-tail:]) {
		return false
	}
	if head+tail > 0 && s.hasOneLength() && len(value) != len(s[0]) {
		return false // a shorter value may end in the chart's letter by chance
	}
	for _, word := range alphanumeric().FindAllString(s[0], -1) {
		lacksWord := func(text string) bool { return !slices.Contains(alphanumeric().FindAllString(text, -1), word) }
		if !slices.ContainsFunc(s, lacksWord) && lacksWord(value) {
			return false
		}
	}
	return true
}

// looksGenerated tells a generated value from a word such as IfNotPresent.
func (s span) looksGenerated(value string) bool { return !mask.IsName(value) || mask.IsName(s[0]) }

// search returns where a text has values of the span's format, or of its alphabet and length.
func (s span) search(text string) [][]int {
	if formatOf(s[0]) != "" {
		misfits := func(at []int) bool { return !s.fits(text[at[0]:at[1]]) }
		return slices.DeleteFunc(formatted().FindAllStringIndex(text, -1), misfits)
	}
	if s.hasAnySymbols() {
		return nil
	}
	run := alphanumeric()
	if symbolsIn(strings.Join(s, "")) != "" {
		run = encodedRun()
	}
	return slices.DeleteFunc(run.FindAllStringIndex(text, -1), func(at []int) bool {
		return at[1]-at[0] != len(s[0]) || !s.fits(text[at[0]:at[1]])
	})
}

var encodedRun = lazy.Regexp(`[\w+/%.~-]+`)
