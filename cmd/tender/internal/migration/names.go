package migration

import (
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
)

// Names gives out bundle names, each only once.
type Names map[string]bool

// Take returns the first of the wishes that is free, as a DNS label. If none is free, it numbers the last one.
func (taken Names) Take(wishes ...string) string {
	var name string
	for _, wish := range wishes {
		if name = asLabel(wish); !taken[name] {
			break
		}
	}
	for n := 2; taken[name]; n++ {
		name = asLabel(wishes[len(wishes)-1] + "-" + strconv.Itoa(n))
	}
	taken[name] = true
	return name
}

var notInLabel = lazy.Regexp(`[^a-z0-9]+`)

func asLabel(text string) string {
	text = notInLabel().ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[max(0, len(text)-63):], "-")
}
