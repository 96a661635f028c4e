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
	// suspects are the parts of the live text that may have been a span's value, by the index of that span.
	suspects map[int][]string
	// isExact says that the live text differs from the render in nothing but the spans.
	isExact bool
}

func matchSpans(renders []string, live string) match {
	m := match{spans: splitSpans(renders), kept: map[int]string{}, suspects: map[int][]string{}}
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
		m.kept[0], m.isExact = live, true
		return m
	case !utf8.ValidString(live) || !utf8.ValidString(renders[0]):
		m.suspects[random[0]] = []string{live}
		return m
	}

	places := m.findPlaces(renders[0], live, random)
	var values []string
	for _, at := range places {
		values = append(values, live[at[0]:at[1]])
	}
	newText, liveText := m.blanked(), blankOut(live, places)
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
	m.pair(random, values, ownersIn(newText), ownersIn(liveText))
	return m
}

// findPlaces returns where the live text may have generated values, in order and with no overlap.
// It also notes the suspects.
func (m match) findPlaces(rendered, live string, random []int) (places [][]int) {
	take := func(at []int) {
		if !slices.ContainsFunc(places, func(other []int) bool { return at[0] < other[1] && other[0] < at[1] }) {
			places = append(places, at)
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
				m.suspects[i] = append(m.suspects[i], value)
				// A line with no text of its own matches any line.
				if m.spans[i].fits(value) && (line.ownText > 0 || m.spans[i].couldBe(value)) {
					take(at)
				}
			}
		}
	}
	for _, i := range random {
		for _, at := range m.spans[i].search(live) {
			if value := live[at[0]:at[1]]; !strings.Contains(rendered, value) {
				m.suspects[i] = append(m.suspects[i], value)
				take(at)
			}
		}
		m.suspects[i] = append(m.suspects[i], m.spans[i].strayWords(rendered, live)...)
	}
	slices.SortFunc(places, func(a, b []int) int { return a[0] - b[0] })
	return places
}

// couldBe reports whether a value has a length that the chart gives the span.
func (s span) couldBe(value string) bool {
	return formatOf(s[0]) != "" || !s.hasOneLength() || len(value) == len(s[0])
}

// minStrayWordLength keeps short words, such as a port or a region, from being taken for generated values.
const minStrayWordLength = 8

// strayWords returns the words that only the live text has, and that may be a generated value of another length.
func (s span) strayWords(rendered, live string) []string {
	if formatOf(s[0]) != "" {
		return nil
	}
	hasAnySymbols := s.hasAnySymbols()
	return slices.DeleteFunc(alphanumeric.FindAllString(live, -1), func(word string) bool {
		isLikely := hasAnySymbols || (len(word) >= minStrayWordLength && s.resembles(word))
		return !isLikely || strings.Contains(rendered, word)
	})
}

// linePattern matches a line of the render, whatever values its random spans have.
type linePattern struct {
	pattern *regexp.Regexp
	spans   []int
	// ownText counts the bytes that are not random.
	ownText int
}

// linePatterns returns those with the most text of their own first.
func (m match) linePatterns() (lines []linePattern) {
	const mostRepeats = 1000 // the limit of package regexp
	var line linePattern
	pattern := ""
	for i, s := range append(slices.Clone(m.spans), span{"\n"}) {
		switch {
		case s.isRandom() && formatOf(s[0]) != "":
			pattern += "(" + formatted.String() + ")"
			line.spans = append(line.spans, i)
		case s.isRandom():
			pattern += fmt.Sprintf("(.{%d}|.+?)", min(max(len(s[0]), 1), mostRepeats))
			line.spans = append(line.spans, i)
		case s[0] != "\n":
			pattern += regexp.QuoteMeta(s[0])
			line.ownText += len(s[0])
		default:
			if len(line.spans) > 0 {
				// A line that is too long for a pattern is searched by the shapes of its spans alone.
				line.pattern, _ = regexp.Compile("(?m)^" + pattern + "$")
			}
			if line.pattern != nil {
				lines = append(lines, line)
			}
			line, pattern = linePattern{}, ""
		}
	}
	slices.SortStableFunc(lines, func(a, b linePattern) int { return b.ownText - a.ownText })
	return lines
}

// blanked returns the render with a blank for each random span.
func (m match) blanked() string {
	var text strings.Builder
	for _, s := range m.spans {
		if s.isRandom() {
			text.WriteString(blank)
		} else {
			text.WriteString(strings.ReplaceAll(s[0], blank, " "))
		}
	}
	return text.String()
}

func blankOut(text string, places [][]int) string {
	text = strings.ReplaceAll(text, blank, " ")
	for _, at := range slices.Backward(places) {
		text = text[:at[0]] + blank + text[at[1]:]
	}
	return text
}

// pair keeps a value only if the span and the value are each the other's single best match.
// The order settles ties only if no value has come or gone, and the words around each are the same.
func (m match) pair(random []int, values []string, owners, liveOwners []owner) {
	isOnlyPair := len(owners) == 1 && len(liveOwners) == 1
	rows := make([][]likeness, len(owners))
	columns := make([][]likeness, len(liveOwners))
	for n, o := range owners {
		s := m.spans[random[n]]
		for k, live := range liveOwners {
			isExtended := isOnlyPair && s.resembles(values[k]) && (o.extendsSettingOf(live) || live.extendsSettingOf(o))
			score := unlike
			if (o.hasSettingOf(live) || isExtended) && s.fits(values[k]) {
				score = o.likenessTo(live)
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

// singleBest returns -1 for a tie, and if nothing is alike.
func singleBest(scores []likeness) int {
	best, index := unlike, -1
	for i, score := range scores {
		if score > best {
			best, index = score, i
		} else if score == best {
			index = -1
		}
	}
	return index
}
