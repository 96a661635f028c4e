package generated

import (
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
)

// hole takes the place of each generated value in a text whose structure is parsed.
const hole = "\x00"

// statement is a setting, a section's header or a list's item, in a file of any common format.
type statement struct {
	words []string
	// parent is an index, or -1 at the top.
	parent int
	depth  int
}

const (
	sectionDepth = -1
	// bracketDepth is more than any indentation, which does not count inside brackets.
	bracketDepth = 1000
)

var (
	wordOrBlank = lazy.Regexp(`[\pL\pN_.-]*[\pL\pN]|\x00`)
	iniSection  = lazy.Regexp(`^\s*\[\[?[^\[\]{},\x00]+\]\]?\s*$`)
	indentation = lazy.Regexp(`^[ \t]*(- +|-$)?`)
	nextSetting = lazy.Regexp(`[\s;&,]+([\w.-]+=)`)
	// afterLogin is the host and the path of an address. They may change while the account stays.
	afterLogin  = lazy.Regexp(`(://[^\s/@]*\x00)@[^\s\x00"',]*`)
	onlyAddress = lazy.Regexp(`^([\w+.-]+://)[^\s/@\x00]*(\x00@[^\s\x00,]*\s*)$`)
	// accountKey matches the settings that say whose the password beside them is.
	accountKey = lazy.Regexp(`(?i)(user|name|login|account|role|id)$`)
)

// structure is the statements of a text, in their order.
type structure []statement

func readStructure(text string) structure {
	var s structure
	brackets := 0
	for line := range strings.SplitSeq(afterLogin().ReplaceAllString(text, "$1"), "\n") {
		start := indentation().FindStringSubmatch(line)
		switch {
		case strings.HasPrefix(strings.TrimSpace(line), "#"):
			// A comment's indentation and brackets mean nothing.
			s.add(line, (brackets+1)*bracketDepth-1)
		case brackets == 0 && iniSection().MatchString(line):
			s.add(line, sectionDepth)
		default:
			if start[1] != "" && brackets == 0 {
				s.add("", len(start[0])-len(start[1])+1)
			}
			brackets = s.addLine(line[len(start[0]):], len(start[0]), brackets)
		}
	}
	return s
}

// addLine adds the statements of one line. It returns how many brackets are open after the line.
func (s *structure) addLine(line string, indent, brackets int) int {
	for line != "" {
		depth := indent
		separators := "{}[]"
		if brackets > 0 {
			depth = brackets * bracketDepth
			separators = "{}[],"
		}
		end := strings.IndexAny(line, separators)
		if end < 0 {
			s.addSettings(line, depth)
			break
		}
		s.addSettings(line[:end], depth)
		switch line[end] {
		case '{', '[':
			if !wordOrBlank().MatchString(line[:end]) {
				s.add("", depth)
			}
			brackets++
		case '}', ']':
			brackets = max(brackets-1, 0)
		}
		line = line[end+1:]
	}
	return brackets
}

// addSettings reads a row of key=value. Words in front of the row are its header.
func (s *structure) addSettings(text string, depth int) {
	for i, setting := range strings.Split(nextSetting().ReplaceAllString(text, "\n$1"), "\n") {
		if wordOrBlank().MatchString(setting) {
			s.add(setting, depth)
			if i == 0 && !strings.Contains(setting, "=") {
				depth++
			}
		}
	}
}

func (s *structure) add(text string, depth int) {
	parent := len(*s) - 1
	for parent >= 0 && (*s)[parent].depth >= depth {
		parent = (*s)[parent].parent
	}
	*s = append(*s, statement{wordOrBlank().FindAllString(text, -1), parent, depth})
}

// valueContext is the text around one generated value. It tells which account the value belongs to.
type valueContext struct {
	// path has the sections and keys above the value.
	path string
	// before and after are the words of the value's own setting.
	before, after []string
	// accounts has the nearest settings above and below the value that name an account, by their keys.
	accounts map[string][2]string
	// left and right are the words on each side, nearest first, up to the next value of such a setting.
	left, right []string
	// isAmbiguous says that the path and the setting do not tell this value from others in the text.
	isAmbiguous bool
}

// contextsIn returns the valueContext of each hole in a text.
func contextsIn(text string) (contexts []valueContext) {
	// In a field that holds only a URL, the field's key identifies the account. So the URL's user may change.
	s := readStructure(onlyAddress().ReplaceAllString(text, "$1$2"))
	var words []string
	var positions []int
	settings := map[string]int{}
	for i := range s {
		settings[s.setting(i)]++
	}
	for i, st := range s {
		for j, word := range st.words {
			if word == hole {
				positions = append(positions, len(words)+j)
				isBareLine := len(st.words) == 1 && len(s) > 1
				contexts = append(contexts, valueContext{
					path:        s.path(i),
					before:      st.words[:j],
					after:       st.words[j+1:],
					accounts:    s.accounts(i),
					isAmbiguous: settings[s.setting(i)] > 1 || isBareLine,
				})
			}
		}
		words = append(words, st.words...)
	}
	for i := range contexts {
		isAlike := map[int]bool{}
		for j, other := range contexts {
			isAlike[positions[j]] = contexts[i].hasSettingOf(other)
		}
		contexts[i].left = contexts[i].neighbors(words, isAlike, positions[i], -1)
		contexts[i].right = contexts[i].neighbors(words, isAlike, positions[i], 1)
	}
	return contexts
}

// neighbors returns the words from a position in one direction, up to the next value of the same setting.
// It goes past such values until it has a word that can tell them apart.
func (o valueContext) neighbors(words []string, isAlike map[int]bool, from, step int) (found []string) {
	isDistinctive := false
	for i := from + step; i >= 0 && i < len(words) && (!isDistinctive || !isAlike[i]); i += step {
		found = append(found, words[i])
		isOwn := words[i] == hole || slices.Contains(o.before, words[i]) || slices.Contains(o.after, words[i])
		isDistinctive = isDistinctive || !isOwn
	}
	return found
}

func (s structure) path(i int) (path string) {
	for i = s[i].parent; i >= 0; i = s[i].parent {
		path = strings.Join(s[i].words, " ") + "/" + path
	}
	return path
}

// setting is a statement's path and key.
func (s structure) setting(i int) string {
	return s.path(i) + strings.Join(s[i].words[:min(len(s[i].words), 1)], "")
}

// accounts returns the nearest settings that name an account, among the siblings of a statement and of its parents.
func (s structure) accounts(i int) map[string][2]string {
	found := map[string][2]string{}
	for ; i >= 0; i = s[i].parent {
		for _, j := range s.namesBeside(i) {
			key := s.setting(j)
			value := strings.Join(s[j].words, " ")
			nearest := found[key]
			if j < i {
				nearest[0] = value
			} else if nearest[1] == "" {
				nearest[1] = value
			}
			found[key] = nearest
		}
	}
	return found
}

// namesBeside returns the statements that name an account. In a list's item that has none, any statement may.
func (s structure) namesBeside(i int) []int {
	parent := s[i].parent
	var names, all []int
	for j := parent + 1; j < len(s) && s[j].parent >= parent; j++ {
		if j == i || len(s[j].words) == 0 {
			continue
		}
		all = append(all, j)
		if key := s[j].words[0]; s[j].parent == parent && accountKey().MatchString(key) && key != "hostname" {
			names = append(names, j)
		}
	}
	isItem := parent >= 0 && len(s[parent].words) == 0 && (s[parent].parent >= 0 || s[parent].depth > 0)
	if isItem && len(names) == 0 {
		return all
	}
	return names
}

func (o valueContext) hasSettingOf(other valueContext) bool {
	return o.path == other.path && slices.Equal(o.before, other.before) && slices.Equal(o.after, other.after)
}

// extendsSettingOf reports whether the settings differ only by words that were added right beside the value.
func (o valueContext) extendsSettingOf(other valueContext) bool {
	extra := len(o.after) - len(other.after)
	return o.path == other.path && len(o.before) >= len(other.before) && extra >= 0 &&
		slices.Equal(o.before[:len(other.before)], other.before) && slices.Equal(o.after[extra:], other.after)
}

func (o valueContext) namesOtherAccountThan(other valueContext) bool {
	for key, mine := range o.accounts {
		theirs, isShared := other.accounts[key]
		differs := func(side int) bool { return mine[side] != "" && theirs[side] != "" && mine[side] != theirs[side] }
		hasCommon := slices.ContainsFunc(mine[:], func(name string) bool {
			return name != "" && slices.Contains(theirs[:], name)
		})
		if isShared && (differs(0) || differs(1) || !hasCommon) {
			return true
		}
	}
	return false
}

// similarity is how sure it is that two values of one setting belong to the same account.
type similarity int

const (
	dissimilar similarity = iota
	// sameSetting is a setting that each text has once, with other words around it.
	sameSetting
	// sameNearby has the same words on both sides, as far as both texts go.
	sameNearby
	sameAround
)

func (o valueContext) similarityTo(other valueContext) similarity {
	agree := func(a, b []string) bool {
		shared := min(len(a), len(b))
		return slices.Equal(a[:shared], b[:shared])
	}
	switch {
	case o.namesOtherAccountThan(other):
		return dissimilar
	case slices.Equal(o.left, other.left) && slices.Equal(o.right, other.right):
		return sameAround
	case agree(o.left, other.left) && agree(o.right, other.right):
		return sameNearby
	case (o.isAmbiguous || other.isAmbiguous) && !o.isNamedAs(other):
		return dissimilar
	default:
		return sameSetting
	}
}

// isNamedAs reports whether a name stands beside both values, and all names beside them are the same.
func (o valueContext) isNamedAs(other valueContext) bool {
	return len(o.accounts) > 0 && maps.Equal(o.accounts, other.accounts)
}
