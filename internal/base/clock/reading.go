package clock

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Reading is what the machine's clocks say at one moment. Pure rules take it as an argument.
type Reading struct {
	// Now is the wall clock, which somebody may set.
	Now time.Time
	// Boot identifies this boot, and Uptime is the time since it. Boot is empty where the system does not tell.
	Boot   string
	Uptime time.Duration
	// ProcessAge is the time since this process started.
	ProcessAge time.Duration
}

var processStart = time.Now()

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // other systems have none
	return strings.TrimSpace(string(id))
})

// Read reads the clocks.
func Read() Reading {
	reading := Reading{Now: time.Now(), ProcessAge: time.Since(processStart)}
	text, _ := os.ReadFile("/proc/uptime") // the parser refuses an empty text
	field, _, _ := strings.Cut(string(text), " ")
	if seconds, err := strconv.ParseFloat(field, 64); err == nil {
		reading.Boot = bootID()
		reading.Uptime = time.Duration(seconds * float64(time.Second))
	}
	return reading
}

// Timestamp returns the time as it is stored and shown: in UTC, and in whole seconds.
func Timestamp() time.Time { return time.Now().UTC().Truncate(time.Second) }
