package sitekey

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tender-edge/tender/internal/base/disk"
)

const (
	ownerName = "owner.json"
	// sealName is the key of the render cache.
	sealName = "seal.key"
	// clonedPattern names a folder with the keys that a cloned disk came with.
	clonedPattern = "cloned-keys-"
)

// privateNames are the files with private keys that a daemon makes in its state folder.
var privateNames = []string{privateName, identityName, sealName}

// Exist reports whether a state folder has a private key.
func Exist(stateDir string) bool {
	for _, name := range privateNames {
		if _, err := os.Stat(filepath.Join(stateDir, name)); err == nil {
			return true
		}
	}
	return false
}

// Owner is the site and the machine that last used the keys of a state folder.
type Owner struct {
	Site string `json:"site"`
	// Hardware is a fingerprint of the machine, or "" if its firmware gives none.
	Hardware string `json:"hardware,omitempty"`
}

// OwnerOf returns the recorded owner of a state folder, or the zero value.
func OwnerOf(stateDir string) (owner Owner) {
	data, _ := os.ReadFile(filepath.Join(stateDir, ownerName)) // without a record, nothing counts as a clone
	if json.Unmarshal(data, &owner) != nil {
		return Owner{}
	}
	return owner
}

// Record makes o the recorded owner. It writes only if it must.
func (o Owner) Record(stateDir string) error {
	if OwnerOf(stateDir) == o {
		return nil
	}
	data, _ := json.Marshal(o) // strings always encode
	return disk.Replace(filepath.Join(stateDir, ownerName), append(data, '\n'), true)
}

// IsCloneOf reports whether a state folder has come to o in a disk image of another site. Each sign has an innocent
// cause when it is alone: a site gets renamed, and a disk gets moved. So all must agree, and an unknown one counts
// against. wasRestored says that the files were written anew, as from a backup, which a disk image does not do.
func (o Owner) IsCloneOf(recorded Owner, wasRestored bool) bool {
	isOtherSite := recorded.Site != "" && recorded.Site != o.Site
	isOtherMachine := recorded.Hardware != "" && o.Hardware != "" && recorded.Hardware != o.Hardware
	return isOtherSite && isOtherMachine && !wasRestored
}

// SetAside moves the keys of a state folder to a new folder in it, so that new keys are made. It deletes no key.
func SetAside(stateDir string) (folder string, _ error) {
	folder, err := os.MkdirTemp(stateDir, clonedPattern)
	if err != nil {
		return "", err
	}
	for _, name := range append([]string{publicName}, privateNames...) {
		err := os.Rename(filepath.Join(stateDir, name), filepath.Join(folder, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return folder, err
		}
	}
	// If the old owner stayed on record, the next start would set the new keys aside too.
	err = os.RemoveAll(filepath.Join(stateDir, ownerName))
	return folder, errors.Join(err, disk.Sync(folder), disk.Sync(stateDir))
}
