package channel

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNeedsRenewal(t *testing.T) {
	signedAt := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		maxAge string
		age    time.Duration
		want   bool
	}{
		"no maxAge":                        {"", 1000 * time.Hour, false},
		"before half":                      {"48h", 23 * time.Hour, false},
		"at half":                          {"48h", 24 * time.Hour, true},
		"signed by a clock that was ahead": {"48h", -1000 * time.Hour, true},
	} {
		d := Document{PublishedAt: signedAt, Operations: Operations{Settings: Settings{MaxAge: c.maxAge}}}
		assert.Equal(t, c.want, d.NeedsRenewal(signedAt.Add(c.age)), name)
	}
}
