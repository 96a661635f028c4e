package status

import (
	"encoding/json"

	"github.com/tender-edge/tender/internal/base/evidence"
	"github.com/tender-edge/tender/internal/render/rendercache"
	"github.com/tender-edge/tender/store"
)

// evidenceFormat starts stored evidence. A new format needs a new text.
const evidenceFormat = "tender-evidence-1\n"

// Evidence is what the failing containers of a run have printed, and the warning events about them.
// It may hold secrets, so it must leave the machine only encrypted.
type Evidence = evidence.Evidence

// SealEvidence returns evidence as it is stored. With an error the result is usable, but its key is not on the disk.
func SealEvidence(keys *rendercache.Dir, e *Evidence) ([]byte, error) {
	plain, _ := json.Marshal(e) // text, numbers and times always encode
	return keys.Seal(evidenceFormat, plain)
}

// RunsWithEvidence returns a bundle's newest runs, at most limit, with their evidence and without their objects.
func (r Reader) RunsWithEvidence(name string, limit int) ([]Run, error) {
	runs := []Run{}
	err := r.viewKnown(name, func(tx *store.Tx) error {
		stored, err := tx.Runs()
		for _, run := range stored[:min(len(stored), limit)] {
			runs = append(runs, r.describeWithEvidence(tx, run))
		}
		return err
	})
	return runs, err
}

func (r Reader) describeWithEvidence(tx *store.Tx, stored store.Run) Run {
	run := describeRun(tx, stored)
	if !run.HasEvidence {
		return run
	}
	run.Evidence = &Evidence{}
	plain, ok := r.SealKeys.Unseal(evidenceFormat, tx.Evidence(run.ID))
	if !ok || json.Unmarshal(plain, run.Evidence) != nil {
		const message = "cannot decrypt the evidence: the seal key has changed or is missing; " +
			"if systemd provides that key, start the daemon and try again"
		run.Evidence = &Evidence{Gaps: []evidence.Gap{{Cause: evidence.Undecryptable, Message: message}}}
	}
	return run
}
