package overview

import (
	"maps"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/status"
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
		k.seen[site] = SeenReport{known.Key, known.Failed}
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
				k.rememberReport(s)
			}
		}
	}
}

// RememberRingFailures is RememberFailures for the states of a channel that are in flight.
func (k *Keyring) RememberRingFailures(rings *channel.Rings, sites []*Site) {
	for _, flight := range rings.InFlight() {
		for _, s := range sites {
			if outcomeOfState(s.ring(rings.Address), flight.State.ID, rings.Stable) == status.ChangeFailed {
				k.rememberReport(s)
			}
		}
	}
}

func (k *Keyring) rememberReport(s *Site) {
	k.record[s.Name()] = channel.SiteKey{Key: s.Key, Failed: k.seen[s.Name()].Sequence}
}

// isExclusive reports whether the keyring lists all sites. A record that still enrolls sites does not.
func (k *Keyring) isExclusive() bool { return k != nil && (!k.isRecord() || k.enrolls == nil) }

func (k *Keyring) noKeyReason(site string) string {
	if k.isRecord() {
		return "no key is recorded for this site; the next `tender channel advance` records the key in its report"
	}
	return "the --site-keys folder has no " + site + ".pub; " +
		"save the output of `tender site-key` there, or run `tender fleet --enroll`"
}

func (k *Keyring) otherKeyReason(site string) string {
	if k.isRecord() {
		return "the report is not signed with the key recorded for this site; " +
			"if the machine was replaced, run `tender channel accept`"
	}
	return "the report is not signed with the key in " + site + ".pub; " +
		"if the machine was replaced, save the output of `tender site-key` to that file"
}

func (k *Keyring) deletedReason() string {
	if k.isRecord() {
		// A record does not say whether its key came from a report or from `channel accept --site-key`.
		return "the site has a recorded key, but its report was deleted or has not been sent yet; " +
			"if the site is retired, run `tender channel accept --forget`"
	}
	return "the site's report was deleted; if the site is retired, delete its key from the --site-keys folder"
}
