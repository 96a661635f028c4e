package overview

import (
	"maps"

	"github.com/tender-edge/tender/internal/fleet/channel"
)

// NewKeyring returns a keyring with the keys of a publisher's record.
// With enroll, it trusts any other site's key on first use.
func NewKeyring(record map[string]channel.SiteKey, enroll bool) *Keyring {
	k := emptyKeyring("")
	if enroll {
		k.enrolls = func(string) bool { return true }
	}
	k.record = map[string]channel.SiteKey{}
	for site, known := range record {
		k.record[site] = known
		k.keys[site] = []string{known.Key}
		k.seen[site] = seenReport{known.Key, known.Failed}
	}
	return k
}

// isRecord reports whether the keyring comes from a publisher's record, and not from a folder.
func (k *Keyring) isRecord() bool { return k.record != nil }

// Record returns the record that the keyring was made from, with the keys that it has enrolled since.
func (k *Keyring) Record() map[string]channel.SiteKey {
	record := maps.Clone(k.record)
	for site := range k.newKeys {
		record[site] = channel.SiteKey{Key: k.keys[site][0], Failed: k.record[site].Failed}
	}
	return record
}

// RememberFailures records the sequence of each report that shows a failed rollout, so that an earlier report cannot be
// replayed in its place. Other sequences are not recorded, because the record would then be signed again at every run.
func (k *Keyring) RememberFailures(url string, entries []channel.Entry, sites []*Site) {
	for _, s := range sites {
		for _, entry := range entries {
			b := s.bundle(url, entry.Name)
			if b != nil && revisionOutcome(s, b, entry.Rollout.Digest()) == failed {
				k.record[s.Name()] = channel.SiteKey{Key: s.Key, Failed: k.seen[s.Name()].Sequence}
			}
		}
	}
}

// isExclusive reports whether the keyring lists all sites. A record that still enrolls sites does not.
func (k *Keyring) isExclusive() bool { return k != nil && (!k.isRecord() || k.enrolls == nil) }

func (k *Keyring) noKeyReason() string {
	if k.isRecord() {
		return "no key is on record for it; the next `tender channel advance` takes the one in its report"
	}
	return "no key is enrolled for it; --enroll takes the one in its report"
}

func (k *Keyring) otherKeyReason(site string) string {
	if k.isRecord() {
		return "its report is signed with another key than the one on record; " +
			"if the box was replaced, run `tender channel accept`"
	}
	return "its report is signed with another key than " + site + ".pub; if the box was replaced, replace that file"
}

func (k *Keyring) deletedReason() string {
	if k.isRecord() {
		return "its report has been deleted; if it is retired, run `tender channel accept --forget`"
	}
	return "its report has been deleted; if it is retired, remove its key"
}
