package notify

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/problem"
)

const stateFormat = 1

type storedState struct {
	Format int `json:"format"`
	// Fleet is the address of the reports.
	Fleet string `json:"fleet"`
	State
}

// stateFile keeps a State between runs. A nil stateFile keeps nothing.
type stateFile struct {
	path, fleet string
	lock        *os.File
	saved       []byte
}

// openStateFile locks the file, because two runs with one state would each send every message.
func openStateFile(path, fleet string) (*stateFile, State, error) {
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, State{}, problem.WithHint(fmt.Errorf("--state-file: %w", err),
			"use a file in a folder that exists, and to which tender can write")
	}
	f := &stateFile{path: path, fleet: fleet, lock: lock}
	state, err := f.load()
	if err != nil {
		f.close()
		return nil, State{}, err
	}
	return f, state, nil
}

func (f *stateFile) load() (_ State, err error) {
	if err := unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return State{}, problem.WithHint(fmt.Errorf("another `tender fleet` is using %s", f.path),
			"wait for it to end, or use another --state-file")
	} else if err != nil {
		return State{}, fmt.Errorf("--state-file: cannot lock %s: %w", f.lock.Name(), err)
	}
	var stored storedState
	switch f.saved, err = os.ReadFile(f.path); {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(f.saved) == 0:
		return State{}, nil
	case err != nil:
		return State{}, fmt.Errorf("--state-file: %w", err)
	case json.Unmarshal(f.saved, &stored) != nil || stored.Format != stateFormat:
		return State{}, problem.WithHint(
			fmt.Errorf("%s is not a state file that this version of tender can read", f.path),
			"check the path, or upgrade tender; if you delete the file, tender tells you of all current problems again")
	case stored.Fleet != f.fleet:
		return State{}, problem.WithHint(fmt.Errorf("%s belongs to the reports at %s", f.path, stored.Fleet),
			"use a separate --state-file for each fleet")
	default:
		return stored.State, nil
	}
}

// save writes only if something has changed.
func (f *stateFile) save(state State) error {
	if f == nil {
		return nil
	}
	data, err := json.Marshal(storedState{stateFormat, f.fleet, state})
	if err == nil && !bytes.Equal(data, f.saved) {
		err = disk.Replace(f.path, data, true)
	}
	if err != nil {
		return fmt.Errorf("cannot save the state file: %w", err)
	}
	f.saved = data
	return nil
}

func (f *stateFile) close() {
	if f != nil {
		_ = f.lock.Close() // Nothing was written to it.
	}
}
