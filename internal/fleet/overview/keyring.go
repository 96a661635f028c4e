package overview

import (
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/sitelist"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keys"
)

const (
	seenFileName = sitelist.SeenFile
	seenFormat   = 1
)

// seenFile is the content of the file that has the highest sequence of each site's reports.
type seenFile struct {
	Format int                   `json:"format"`
	Sites  map[string]SeenReport `json:"sites"`
}

// Keyring is the key of each enrolled site, and the highest sequence that has been seen of each.
// It comes from a folder with a SITE.pub for each, or from a publisher's record.
type Keyring struct {
	dir    string
	record map[string]channel.SiteKey
	// enrolls, if set, selects the sites whose key is trusted on first use.
	enrolls func(site string) bool

	mu      sync.Mutex
	keys    map[string][]string
	seen    map[string]SeenReport
	newKeys map[string]crypto.PublicKey
	changed bool
	// sitesByKey is made on first use.
	sitesByKey map[string][]string
}

// SeenReport is the newest report seen from a site. It applies to one key, so a replaced machine starts again at 0.
type SeenReport struct {
	Key      string `json:"key"`
	Sequence uint64 `json:"sequence"`
}

func emptyKeyring(dir string) *Keyring {
	return &Keyring{
		dir: dir, keys: map[string][]string{}, seen: map[string]SeenReport{}, newKeys: map[string]crypto.PublicKey{},
	}
}

// OpenKeyring reads a folder of site keys.
func OpenKeyring(dir string) (*Keyring, error) {
	k := emptyKeyring(dir)
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		name, isKey := strings.CutSuffix(file.Name(), ".pub")
		if !isKey || !config.IsSiteName(name) {
			continue
		}
		found, err := keys.LoadPublic(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		k.keys[name] = cosign.Fingerprints(found...)
	}
	path := filepath.Join(dir, seenFileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return k, nil
	}
	stored := seenFile{Sites: k.seen}
	if err == nil && (json.Unmarshal(data, &stored) != nil || stored.Format != seenFormat) {
		err = problem.WithHint(fmt.Errorf("%s is damaged, or was written by a newer version of tender", path),
			"restore the file or upgrade tender; if you delete the file, tender forgets which reports it has seen")
	}
	return k, err
}

// Names returns the enrolled sites.
func (k *Keyring) Names() (all []string) {
	for name := range k.keys {
		all = append(all, name)
	}
	return all
}

// knows reports whether a site is enrolled, and whether a report signed
// with its enrolled key has been seen. A nil Keyring knows no site.
func (k *Keyring) knows(site string) (enrolled, seen bool) {
	if k == nil {
		return false, false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.keys[site] != nil, slices.Contains(k.keys[site], k.seen[site].Key)
}

// verify checks a report's key and sequence, and remembers them if they pass.
func (k *Keyring) verify(site, fingerprint string, key crypto.PublicKey, sequence uint64) (Condition, string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.keys[site] == nil && k.enrolls != nil && k.enrolls(site) {
		k.keys[site] = []string{fingerprint}
		k.newKeys[site] = key
	}
	last := k.seen[site]
	switch {
	case k.keys[site] == nil:
		return Unenrolled, k.noKeyReason(site)
	case !slices.Contains(k.keys[site], fingerprint):
		return Forged, k.otherKeyReason(site)
	case last.Key == fingerprint && sequence < last.Sequence:
		return Replayed, fmt.Sprintf("the site's report (number %d) is older than one seen before (number %d); "+
			"check whether the registry was restored from a backup, and who can write to it",
			sequence, last.Sequence)
	case last != SeenReport{fingerprint, sequence}:
		k.seen[site] = SeenReport{fingerprint, sequence}
		k.changed = true
	}
	return OK, ""
}

// otherSiteWith returns another site that is enrolled with a key, or "".
func (k *Keyring) otherSiteWith(fingerprint, site string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sitesByKey == nil {
		k.sitesByKey = map[string][]string{}
		for name, fingerprints := range k.keys {
			for _, key := range fingerprints {
				k.sitesByKey[key] = append(k.sitesByKey[key], name)
			}
		}
	}
	for _, name := range k.sitesByKey[fingerprint] {
		if name != site {
			return name
		}
	}
	return ""
}

// shareSeen leaves the keyring and other with the newer of their reports for each enrolled site.
// It deletes from other what is not about an enrolled key. Either may be nil.
func (k *Keyring) shareSeen(other map[string]SeenReport) {
	if k == nil || other == nil {
		return
	}
	for site, theirs := range other {
		ours := k.seen[site]
		if !slices.Contains(k.keys[site], theirs.Key) {
			delete(other, site)
		} else if !slices.Contains(k.keys[site], ours.Key) ||
			(ours.Key == theirs.Key && ours.Sequence < theirs.Sequence) {
			k.seen[site] = theirs
		}
	}
	maps.Copy(other, k.seen)
}

// Save writes the new keys and sequences to the folder, and returns the number of keys that it has enrolled.
func (k *Keyring) Save() (enrolled int, _ error) {
	for site, key := range k.newKeys {
		if err := disk.Replace(filepath.Join(k.dir, site+".pub"), keys.EncodePublic(key), false); err != nil {
			return enrolled, err
		}
		delete(k.newKeys, site)
		enrolled++
	}
	if !k.changed {
		return enrolled, nil
	}
	data, _ := json.MarshalIndent(seenFile{seenFormat, k.seen}, "", " ") // Strings and numbers always encode.
	k.changed = false
	return enrolled, disk.Replace(filepath.Join(k.dir, seenFileName), append(data, '\n'), true)
}
