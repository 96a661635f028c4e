package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/store"
)

func TestAHoldLastsItsLengthWhateverTheClockDoes(t *testing.T) {
	const h = time.Hour
	hold := NewHold(clock.Reading{Now: noon, Boot: "first", Uptime: h}, 6*h, "stocktaking")
	until := func(end time.Time) *Hold { return &Hold{Until: end, Reason: "stocktaking"} }
	announced := until(noon.Add(6 * h))
	epoch := time.Unix(0, 0).UTC()
	nextYear := noon.AddDate(1, 0, 0)
	for name, c := range map[string]struct {
		now  clock.Reading
		want *Hold
	}{
		"an hour later":             {clock.Reading{Now: noon.Add(h), Boot: "first", Uptime: 2 * h}, announced},
		"the clock is a second off": {clock.Reading{Now: noon.Add(time.Second), Boot: "first", Uptime: h}, announced},
		"at its end":                {clock.Reading{Now: noon.Add(6 * h), Boot: "first", Uptime: 7 * h}, nil},

		"the clock is set forward": {
			clock.Reading{Now: nextYear, Boot: "first", Uptime: 2 * h}, until(nextYear.Add(5 * h)),
		},
		"the clock is set back": {
			clock.Reading{Now: epoch, Boot: "first", Uptime: 2 * h}, until(epoch.Add(5 * h)),
		},
		"it ends by the uptime alone": {clock.Reading{Now: noon, Boot: "first", Uptime: 8 * h}, nil},

		"after a reboot":             {clock.Reading{Now: noon.Add(h), Boot: "second", Uptime: 9 * h}, announced},
		"at its end, after a reboot": {clock.Reading{Now: noon.Add(6 * h), Boot: "second"}, nil},
		"a system with no boot ID":   {clock.Reading{Now: noon.Add(h)}, announced},

		"a reboot has set the clock back": {
			clock.Reading{Now: epoch, Boot: "second", ProcessAge: h}, until(epoch.Add(5 * h)),
		},
		"it ends by the age of the process": {clock.Reading{Now: epoch, Boot: "second", ProcessAge: 6 * h}, nil},
	} {
		assert.Equal(t, c.want, ActiveHold(hold, c.now), name)
	}
	assert.Nil(t, ActiveHold(store.Hold{}, clock.Reading{Now: noon}))
}
