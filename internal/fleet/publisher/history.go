package publisher

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// attempt is one try to publish a state. No two attempts have the same digest.
type attempt struct {
	sequence uint64
	digest   string
}

// stage is a point that an attempt has reached. A stage is never taken back.
type stage string

const (
	// claimed asks for the attempt's sequence.
	claimed stage = "claimed"
	// committed makes the attempt the state that later publishers build on.
	committed stage = "committed"
	// closed says that the attempt's publisher will not move the channel's tag any more.
	closed stage = "closed"
	// void says that another publisher has invalidated the attempt.
	void stage = "void"
)

// mark is a tag beside the channel's own. It is written once, and only its name is read.
type mark struct {
	attempt
	stage stage
}

// maxPrefixLength leaves room for the rest of a mark in a tag of 128 characters.
const maxPrefixLength = 36

var markSuffix = regexp.MustCompile(`^(\d{1,16})\.([0-9a-f]{64})\.([a-z]+)$`)

// tagPrefix returns the start of every tag that belongs to the channel with this tag.
func tagPrefix(channelTag string) string {
	if len(channelTag) > maxPrefixLength {
		return fmt.Sprintf("%.19s-%.8x.", channelTag, sha256.Sum256([]byte(channelTag)))
	}
	return channelTag + "."
}

func (m mark) tag(channelTag string) string {
	hash := strings.TrimPrefix(m.digest, "sha256:")
	return fmt.Sprintf("%s%d.%s.%s", tagPrefix(channelTag), m.sequence, hash, m.stage)
}

// history is the marks of one channel.
type history map[mark]bool

func parseHistory(channelTag string, tags []string) history {
	h := history{}
	prefix := tagPrefix(channelTag)
	for _, tag := range tags {
		suffix, isOurs := strings.CutPrefix(tag, prefix)
		parts := markSuffix.FindStringSubmatch(suffix)
		if isOurs && parts != nil {
			sequence, _ := strconv.ParseUint(parts[1], 10, 64) // Sixteen digits always fit.
			h[mark{attempt{sequence, "sha256:" + parts[2]}, stage(parts[3])}] = true
		}
	}
	return h
}

func (h history) is(a attempt, s stage) bool { return h[mark{a, s}] }

// attempts returns the attempts that have reached a stage and are not void, by rising sequence.
func (h history) attempts(s stage) []attempt {
	var all []attempt
	for m := range h {
		if m.stage == s && !h.is(m.attempt, void) {
			all = append(all, m.attempt)
		}
	}
	slices.SortFunc(all, func(a, b attempt) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.digest, b.digest))
	})
	return all
}

// head returns the newest committed attempt, or the zero value.
func (h history) head() attempt {
	all := h.attempts(committed)
	if len(all) == 0 {
		return attempt{}
	}
	return all[len(all)-1]
}

// find returns the attempt that has a digest.
func (h history) find(digest string) (attempt, bool) {
	for m := range h {
		if m.digest == digest {
			return m.attempt, true
		}
	}
	return attempt{}, false
}

// nextSequence returns the first unclaimed sequence above last. It does not jump to the highest
// claim: marks are not signed, and one made-up tag must not use up the channel's sequences.
func (h history) nextSequence(last uint64) uint64 {
	taken := map[uint64]bool{}
	for m := range h {
		taken[m.sequence] = true
	}
	next := last + 1
	for taken[next] {
		next++
	}
	return next
}

// hasConflict reports whether another attempt than own has been claimed or committed since before.
func (h history) hasConflict(own attempt, before history) bool {
	for m := range h {
		if m.attempt != own && !before[m] && (m.stage == claimed || m.stage == committed) {
			return true
		}
	}
	return false
}
