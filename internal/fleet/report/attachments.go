package report

import (
	"time"

	"github.com/tender-edge/tender/internal/site/status"
)

// Attachments are what a report has for `tender site`, beyond the status. The fleet view does not keep them.
type Attachments struct {
	// History has the site's latest runs, the newest first.
	History []Run `json:"history,omitempty"`
	// Evidence has one item for each channel that has recipients and a failing bundle.
	Evidence       []SealedEvidence `json:"evidence,omitempty"`
	BlockedDeletes []BlockedDeletes `json:"blockedDeletes,omitempty"`
	Archives       []Archive        `json:"archives,omitempty"`
}

// Run is the outline of a status.Run.
type Run struct {
	Bundle     string    `json:"bundle"`
	ID         uint64    `json:"id"`
	Kind       string    `json:"kind"`
	Digest     string    `json:"digest"`
	Version    string    `json:"version,omitempty"`
	Outcome    string    `json:"outcome"`
	FinishedAt time.Time `json:"finishedAt"`
	// Code is that of the run's first problem.
	Code string `json:"code,omitempty"`
}

// BlockedDeletes is what `tender prune` would delete of a bundle.
type BlockedDeletes struct {
	Bundle  string          `json:"bundle"`
	Objects []status.Result `json:"objects"`
	// More counts the objects that did not fit in the list.
	More int `json:"more,omitempty"`
	// Listing is a fingerprint that only the site can make. The action prune sends it back.
	Listing string `json:"listing"`
}

// Archive is a support archive that is encrypted to a channel's recipients.
type Archive struct {
	Channel string `json:"channel"`
	// Action is the ID of the action that has asked for the archive.
	Action string    `json:"action"`
	MadeAt time.Time `json:"madeAt"`
	Digest string    `json:"digest"`
	Size   int64     `json:"size"`
	// Data is left out in a registry. There the archive is a layer of the report, so that it is uploaded only once.
	Data []byte `json:"data,omitempty"`
}
