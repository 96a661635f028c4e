package attachment

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/status"
)

// evidenceLifetime is how long reports carry the evidence of a bundle that is in sync again.
const evidenceLifetime = 7 * 24 * time.Hour

// evidence encrypts to each channel's recipients only the evidence of that channel's bundles.
func (g Gatherer) evidence(site status.Site, runs runsByBundle) (all []report.SealedEvidence) {
	channels := g.Supervisor.Current().Desired.Channels
	for i := range channels {
		c := &channels[i]
		if len(c.Operations.Recipients) == 0 {
			continue
		}
		failures := g.failures(c, site, runs)
		if len(failures) == 0 {
			continue
		}
		sealed, err := report.SealEvidence(c.URL(), c.Operations.Recipients, failures)
		if err != nil {
			g.Supervisor.Env.Log.Warn("cannot encrypt the evidence, so the report leaves it out", "error", err)
			continue
		}
		all = append(all, sealed)
	}
	return all
}

// failures returns the latest failed run of each of a channel's bundles, the newest first, as far as they fit.
func (g Gatherer) failures(c *desired.Channel, site status.Site, all runsByBundle) (failures []report.Failure) {
	reader := g.Status.Reader()
	var latest []report.Failure
	for _, b := range site.Bundles {
		if b.Channel != c.URL() {
			continue
		}
		runs := all[b.Name]
		i := slices.IndexFunc(runs, func(run status.Run) bool { return run.HasEvidence })
		if i >= 0 && (b.Verdict() == status.OutOfSync || time.Since(runs[i].FinishedAt) < evidenceLifetime) {
			latest = append(latest, report.Failure{Bundle: b.Name, Run: runs[i]})
		}
	}
	slices.SortFunc(latest, func(a, b report.Failure) int { return b.Run.FinishedAt.Compare(a.Run.FinishedAt) })
	size := 0
	for _, failure := range latest {
		whole, _ := reader.Run(failure.Bundle, failure.Run.ID) // A run that has just been trimmed has no evidence.
		failure.Run.Evidence = whole.Evidence
		encoded, _ := json.Marshal(failure) // Text, numbers and times always encode.
		if size += len(encoded); size > report.MaxEvidenceBytes && len(failures) > 0 {
			break
		}
		failures = append(failures, failure)
	}
	return failures
}
