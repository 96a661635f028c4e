package generated

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// match says which parts of a live text belong to the random spans of a new render.
type match struct {
	spans []span
	// kept has the live values, by the index of their span.
	kept map[int]string
	// candidates are the parts of the live text that may have been a span's value, by the index of that span.
	candidates map[int][]string
	// isExact says that the live text differs from the render in nothing but the spans.
	isExact bool
}

func matchSpans(renders []string, live string) match {
	m := match{spans: splitSpans(renders), kept: map[int]string{}, candidates: map[int][]string{}}
	var random []int
	for i, s := range m.spans {
		if s.isRandom() {
			random = append(random, i)
		}
	}
	switch {
	case live == "":
		return m
	case len(m.spans) == 1 && m.spans[0].fits(live):
		m.kept[0] = live
		m.isExact = true
		return m
	case !utf8.ValidString(live) || !utf8.ValidString(renders[0]):
		m.candidates[random[0]] = []string{live}
		return m
	}

	ranges := m.findRanges(renders[0], live, random)
	var values []string
	for _, at := range ranges {
		values = append(values, live[at[0]:at[1]])
	}
	newText := m.withHoles()
	liveText := replaceWithHoles(live, ranges)
	m.isExact = newText == liveText
	for n, i := range random {
		m.isExact = m.isExact && m.spans[i].fits(values[n])
	}
	if m.isExact {
		for n, i := range random {
			m.kept[i] = values[n]
		}
		return m
	}
	m.pair(random, values, contextsIn(newText), contextsIn(liveText))
	return m
}

// findRanges returns where the live text may have generated values, in order and with no overlap.
// It also records the candidates.
func (m match) findRanges(rendered, live string, random []int) (ranges [][]int) {
	take := func(at []int) {
		if !slices.ContainsFunc(ranges, func(other []int) bool { return at[0] < other[1] && other[0] < at[1] }) {
			ranges = append(ranges, at)
		}
	}
	renderedLines := strings.Split(rendered, "\n")
	for _, line := range m.linePatterns() {
		for _, found := range line.pattern.FindAllStringSubmatchIndex(live, -1) {
			if slices.Contains(renderedLines, live[found[0]:found[1]]) {
				continue
			}
			for n, i := range line.spans {
				at := found[2*n+2 : 2*n+4]
				value := live[at[0]:at[1]]
				m.candidates[i] = append(m.candidates[i], value)
				// A line with no fixed text matches any line.
				if m.spans[i].fits(value) && (line.fixedBytes > 0 || m.spans[i].allowsLengthOf(value)) {
					take(at)
				}
			}
		}
	}
	for _, i := range random {
		for _, at := range m.spans[i].search(live) {
			if value := live[at[0]:at[1]]; !strings.Contains(rendered, value) {
				m.candidates[i] = append(m.candidates[i], value)
				take(at)
			}
		}
		m.candidates[i] = append(m.candidates[i], m.spans[i].unplacedWords(rendered, live)...)
	}
	slices.SortFunc(ranges, func(a, b []int) int { return a[0] - b[0] })
	return ranges
}

// allowsLengthOf reports whether a value has a length that the chart gives the span.
func (s span) allowsLengthOf(value string) bool {
	return formatOf(s[0]) != "" || !s.hasOneLength() || len(value) == len(s[0])
}

// minUnplacedWordLength keeps short words, such as a port or a region, from being taken for generated values.
const minUnplacedWordLength = 8

// unplacedWords returns the words that only the live text has, and that may be a generated value of another length.
func (s span) unplacedWords(rendered, live string) []string {
	if formatOf(s[0]) != "" {
		return nil
	}
	hasAnySymbols := s.hasAnySymbols()
	return slices.DeleteFunc(alphanumeric().FindAllString(live, -1), func(word string) bool {
		isLikely := hasAnySymbols || (len(word) >= minUnplacedWordLength && s.looksGenerated(word))
		return !isLikely || strings.Contains(rendered, word)
	})
}

// linePattern matches a line of the render, whatever values its random spans have.
type linePattern struct {
	pattern *regexp.Regexp
	spans   []int
	// fixedBytes counts the bytes that are not random.
	fixedBytes int
}

// linePatterns returns a pattern for each line that has a random span, with the most fixed text first.
func (m match) linePatterns() (lines []linePattern) {
	const maxRepeats = 1000 // the limit of package regexp
	var line linePattern
	pattern := ""
	for i, s := range append(slices.Clone(m.spans), span{"\n"}) {
		switch {
		case s.isRandom() && formatOf(s[0]) != "":
			pattern += "(" + formatted().String() + ")"
			line.spans = append(line.spans, i)
		case s.isRandom():
			pattern += fmt.Sprintf("(.{%d}|.+?)", min(max(len(s[0]), 1), maxRepeats))
			line.spans = append(line.spans, i)
		case s[0] != "\n":
			pattern += regexp.QuoteMeta(s[0])
			line.fixedBytes += len(s[0])
		default:
			if len(line.spans) > 0 {
				// A line that is too long for a pattern is searched by the shapes of its spans alone.
				line.pattern, _ = regexp.Compile("(?m)^" + pattern + "$")
			}
			if line.pattern != nil {
				lines = append(lines, line)
			}
			line = linePattern{}
			pattern = ""
		}
	}
	slices.SortStableFunc(lines, func(a, b linePattern) int { return b.fixedBytes - a.fixedBytes })
	return lines
}

// withHoles returns the render with a hole for each random span.
func (m match) withHoles() string {
	var text strings.Builder
	for _, s := range m.spans {
		if s.isRandom() {
			text.WriteString(hole)
		} else {
			text.WriteString(strings.ReplaceAll(s[0], hole, " "))
		}
	}
	return text.String()
}

func replaceWithHoles(text string, ranges [][]int) string {
	text = strings.ReplaceAll(text, hole, " ")
	for _, at := range slices.Backward(ranges) {
		text = text[:at[0]] + hole + text[at[1]:]
	}
	return text
}

// pair keeps a value only if the span and the value are each the other's single best match.
// The order settles ties only if no value has come or gone, and the words around each are the same.
func (m match) pair(random []int, values []string, contexts, liveContexts []valueContext) {
	isOnlyPair := len(contexts) == 1 && len(liveContexts) == 1
	rows := make([][]similarity, len(contexts))
	columns := make([][]similarity, len(liveContexts))
	for n, o := range contexts {
		s := m.spans[random[n]]
		for k, live := range liveContexts {
			oneExtendsOther := o.extendsSettingOf(live) || live.extendsSettingOf(o)
			isExtended := isOnlyPair && oneExtendsOther && s.looksGenerated(values[k])
			score := dissimilar
			if (o.hasSettingOf(live) || isExtended) && s.fits(values[k]) {
				score = o.similarityTo(live)
			}
			rows[n] = append(rows[n], score)
			columns[k] = append(columns[k], score)
		}
	}
	isInOrder := len(rows) == len(columns)
	for n, row := range rows {
		isInOrder = isInOrder && row[n] >= sameNearby && row[n] == slices.Max(row)
	}
	for n, row := range rows {
		if isInOrder {
			m.kept[random[n]] = values[n]
		} else if k := singleBest(row); k >= 0 && singleBest(columns[k]) == n {
			m.kept[random[n]] = values[k]
		}
	}
}

// singleBest returns the index of the highest score, or -1 if there is a tie or nothing is similar.
func singleBest(scores []similarity) int {
	best := dissimilar
	index := -1
	for i, score := range scores {
		if score > best {
			best = score
			index = i
		} else if score == best {
			index = -1
		}
	}
	return index
}
