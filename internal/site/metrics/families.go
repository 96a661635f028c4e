package metrics

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

var healths = []apply.Health{apply.Healthy, apply.Progressing, apply.Degraded, apply.Unknown}

func (p *page) site(site status.Site) {
	p.family("tender_info", "gauge", "The site, and the release of tender.")
	p.sample(1, "site", site.Site, "version", version.String())
	p.family("tender_problems", "gauge", "Problems of the box itself, by code.")
	p.problems(site.Problems)
	p.family("tender_channel_sequence", "gauge", "The sequence of the channel in force, or 0.")
	for _, c := range site.Channels {
		p.sample(float64(c.Sequence), "channel", c.URL)
	}
	p.family("tender_channel_last_contact_timestamp_seconds", "gauge",
		"When the registry last said what the channel is.")
	for _, c := range site.Channels {
		if !c.LastContact.IsZero() {
			p.sample(float64(c.LastContact.Unix()), "channel", c.URL)
		}
	}
}

func (p *page) problems(problems []status.Problem, labels ...string) {
	counts := map[string]float64{}
	for _, problem := range problems {
		counts[problem.Code]++
	}
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		p.sample(counts[code], append(labels, "code", code)...)
	}
}

func (p *page) bundles(bundles []status.Bundle) {
	gauge := func(name, help string, each func(status.Bundle)) {
		p.family("tender_bundle_"+name, "gauge", help)
		for _, b := range bundles {
			each(b)
		}
	}
	gauge("state", "1 for the bundle's state, and 0 for the others.", func(b status.Bundle) {
		for _, state := range policy.States {
			p.sample(oneIf(b.State == state), "bundle", b.Name, "state", string(state))
		}
	})
	gauge("health", "1 for the bundle's health, and 0 for the others.", func(b status.Bundle) {
		for _, health := range healths {
			p.sample(oneIf(b.Health == health), "bundle", b.Name, "health", string(health))
		}
	})
	gauge("revision_info", "The running and the wanted revision.", func(b status.Bundle) {
		p.revision(b.Name, "running", b.Running)
		p.revision(b.Name, "wanted", b.Wanted)
	})
	gauge("objects", "Objects in the bundle.", func(b status.Bundle) {
		p.sample(float64(b.Objects), "bundle", b.Name)
	})
	gauge("problems", "Problems and warnings, by code.", func(b status.Bundle) {
		p.problems(b.Problems, "bundle", b.Name)
	})
	gauge("last_contact_timestamp_seconds", "When the registry last said what it offers.", func(b status.Bundle) {
		p.timestamp(b.Name, b.LastContact)
	})
	gauge("checked_timestamp_seconds", "When health was last judged.", func(b status.Bundle) {
		p.timestamp(b.Name, b.CheckedAt)
	})
	gauge("applied_timestamp_seconds", "When the running revision went in.", func(b status.Bundle) {
		if b.Running != nil {
			p.timestamp(b.Name, b.Running.AppliedAt)
		}
	})
}

func (p *page) revision(bundle, role string, r *status.Revision) {
	if r != nil {
		p.sample(1, "bundle", bundle, "role", role, "digest", r.Digest, "version", r.Version)
	}
}

func (p *page) timestamp(bundle string, at time.Time) {
	if !at.IsZero() {
		p.sample(float64(at.Unix()), "bundle", bundle)
	}
}

func (p *page) counters(m *Meter, bundles []status.Bundle) {
	p.family("tender_runs_total", "counter", "Passes over a bundle, by kind and outcome.")
	for _, b := range bundles {
		outcomes := m.countsOf(b.Name).outcomes
		for _, o := range slices.SortedFunc(maps.Keys(outcomes), compareOutcomes) {
			p.sample(float64(outcomes[o]), "bundle", b.Name, "kind", o.kind, "outcome", o.outcome)
		}
	}
	p.family("tender_run_duration_seconds", "histogram", "How long passes took, with their health gate.")
	for _, b := range bundles {
		durations := m.countsOf(b.Name).durations
		for _, kind := range slices.Sorted(maps.Keys(durations)) {
			p.histogram(durations[kind], "bundle", b.Name, "kind", kind)
		}
	}
	p.family("tender_drift_repairs_total", "counter", "Objects that had drifted, and were put back.")
	for _, b := range bundles {
		p.sample(float64(m.countsOf(b.Name).repaired), "bundle", b.Name)
	}
	p.family("tender_pulled_bytes_total", "counter", "Bytes received for a registry, TLS included.")
	p.byRegistry(m.pulled)
	p.family("tender_sent_bytes_total", "counter", "Bytes sent for a registry, TLS included.")
	p.byRegistry(m.sent)
}

func compareOutcomes(a, b outcome) int { return cmp.Compare(a.kind+a.outcome, b.kind+b.outcome) }

func (p *page) histogram(h *histogram, labels ...string) {
	for i, limit := range buckets {
		p.suffixedSample("_bucket", float64(h.within[i]), append(labels, "le", number(limit))...)
	}
	p.suffixedSample("_bucket", float64(h.count), append(labels, "le", "+Inf")...)
	p.suffixedSample("_sum", h.sum, labels...)
	p.suffixedSample("_count", float64(h.count), labels...)
}

func (p *page) byRegistry(bytes map[string]int64) {
	for _, registry := range slices.Sorted(maps.Keys(bytes)) {
		p.sample(float64(bytes[registry]), "registry", registry)
	}
}

func (p *page) process(started time.Time) {
	p.family("process_start_time_seconds", "gauge", "When the daemon started.")
	p.sample(float64(started.Unix()))
	p.family("go_goroutines", "gauge", "Goroutines that exist.")
	p.sample(float64(runtime.NumGoroutine()))
	var size, resident float64
	statm, _ := os.ReadFile("/proc/self/statm") // not on every system
	if _, err := fmt.Sscan(string(statm), &size, &resident); err == nil {
		p.family("process_resident_memory_bytes", "gauge", "Resident memory.")
		p.sample(resident * float64(os.Getpagesize()))
	}
}
