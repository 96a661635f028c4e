package sitekey

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"filippo.io/age"

	"github.com/tender-edge/tender/internal/base/disk"
)

const identityName = "site.agekey"

// Identity is the age key in a state folder, for which values are encrypted. It is generated on first use.
type Identity struct {
	file string

	mu  sync.Mutex
	key *age.X25519Identity
}

// IdentityIn returns the Identity of a state folder. It does not touch the disk.
func IdentityIn(stateDir string) *Identity {
	return &Identity{file: filepath.Join(stateDir, identityName)}
}

// Recipient returns the public key. It fails unless the key is on disk, since a value
// that is encrypted for any other key could not be read after the next start.
func (i *Identity) Recipient() (string, error) {
	key, err := i.get()
	if err != nil {
		return "", err
	}
	return key.Recipient().String(), nil
}

// Private returns the key as age-keygen writes it, or nil if there is none on disk.
func (i *Identity) Private() []byte {
	key, err := i.get()
	if err != nil {
		return nil
	}
	return []byte(key.String() + "\n")
}

func (i *Identity) get() (*age.X25519Identity, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.key != nil {
		return i.key, nil
	}
	key, err := readIdentity(i.file)
	if errors.Is(err, fs.ErrNotExist) {
		key, _ = age.GenerateX25519Identity() // randomness never fails
		err = disk.Replace(i.file, []byte(key.String()+"\n"), true)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read or save the site's age key: %w", err)
	}
	i.key = key
	return key, nil
}

// readIdentity renames a damaged key and returns fs.ErrNotExist, so that a new key is stored. Any other error is
// returned as it is: a key that cannot be read at the moment must not be replaced.
func readIdentity(file string) (*age.X25519Identity, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		if key, err := age.ParseX25519Identity(strings.TrimSpace(line)); err == nil {
			return key, nil
		}
	}
	return nil, cmp.Or(os.Rename(file, file+".damaged"), fs.ErrNotExist)
}
