// Package systemd tells the service manager how the daemon is doing, and holds
// the unit that expects these messages.
//
// Outside systemd every function does nothing.
package systemd

import (
	"context"
	_ "embed" // the unit
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

//go:embed tender.service
var unit string

// Unit returns tender.service, for the program at path.
func Unit(path string) string { return strings.ReplaceAll(unit, "/usr/bin/tender", path) }

// Ready says that start-up has ended. It does not mean that the registry or the
// API server is up: a site must start without them.
func Ready() error { return notify(daemon.SdNotifyReady) }

// Stopping says that a clean exit has begun.
func Stopping() error { return notify(daemon.SdNotifyStopping) }

// Status sets the line that `systemctl status` shows.
func Status(line string) error {
	// A second line would be another message.
	return notify("STATUS=" + strings.Join(strings.Fields(line), " "))
}

// FeedWatchdog feeds the watchdog each time that alive reports true, until ctx
// ends. It returns at once if the unit has no watchdog.
func FeedWatchdog(ctx context.Context, alive func(context.Context) bool) error {
	limit, err := daemon.SdWatchdogEnabled(false)
	if limit == 0 {
		return err
	}
	// Three times a period, so that one slow answer is not fatal.
	tick := time.Tick(limit / 3)
	for {
		if alive(ctx) {
			_ = notify(daemon.SdNotifyWatchdog) // the next message may get through
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
}

func notify(state string) error {
	_, err := daemon.SdNotify(false, state)
	return err
}
