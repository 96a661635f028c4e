// Package systemd tells the service manager how the daemon is doing. The unit
// that expects these messages is tender.service, beside this file.
//
// Outside systemd every function does nothing.
package systemd

import "github.com/coreos/go-systemd/v22/daemon"

// Ready says that start-up has ended. It does not mean that the registry or the
// API server is up: a box must boot without them.
func Ready() error { return notify(daemon.SdNotifyReady) }

// Stopping says that a clean exit has begun.
func Stopping() error { return notify(daemon.SdNotifyStopping) }

func notify(state string) error {
	_, err := daemon.SdNotify(false, state)
	return err
}
