package main

import (
	"errors"
	"io/fs"

	"github.com/tender-edge/tender/internal/config"
	"github.com/tender-edge/tender/internal/control"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/store"
)

// askTries covers a daemon that holds the store while it starts or stops.
const askTries = 5

// ask puts a question to the daemon or, when none runs, to the store. A running
// daemon answers even when the config has been broken since it started.
func ask[T output](file string, ofDaemon func(control.Client) (T, error), ofStore func(status.Reader) (T, error)) (T, error) {
	cfg, badConfig := config.Load(file)
	client := control.Client{StateDir: config.StateDir(file)}
	for try := 1; ; try++ {
		value, err := ofDaemon(client)
		switch {
		case badConfig != nil && err != nil:
			return value, badConfig
		case !errors.Is(err, control.ErrNoDaemon):
			return value, err
		}
		db, err := store.OpenReadOnly(cfg.StateDir)
		switch {
		case err == nil:
			value, err = ofStore(status.Reader{Config: cfg, Store: db})
			return value, errors.Join(err, db.Close())
		case errors.Is(err, fs.ErrNotExist):
			return ofStore(status.Reader{Config: cfg})
		case !errors.Is(err, store.ErrInUse) || try == askTries:
			return value, err
		}
	}
}
