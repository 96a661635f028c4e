package text

import "strings"

// Nearest returns the choice that word is most likely a typo of, or "".
func Nearest(word string, choices []string) string {
	word = fold(word)
	best := ""
	bound := max(2, len(word)/3) + 1
	for _, choice := range choices {
		d := distance(word, fold(choice))
		if len(word) >= 3 && strings.HasPrefix(fold(choice), word) {
			d = min(d, 2)
		}
		if d < bound && d < len(choice) {
			best = choice
			bound = d
		}
	}
	return best
}

func fold(word string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(word))
}

// distance returns the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			above := row[j+1]
			row[j+1] = min(diagonal, row[j]+1, above+1)
			diagonal = above
		}
	}
	return row[len(b)]
}
