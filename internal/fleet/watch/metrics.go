package watch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/metrics"
)

// Sites choose the values of most labels, so the number of series and the length of each value are limited.
const (
	maxSeries     = 200
	maxFactSeries = 20
	maxLabel      = 80
	otherLabel    = "(other)"
)

// metricsOf has no series for a single site, so its size does not depend on the size of the fleet.
func metricsOf(status Status) []byte {
	var t metrics.Text
	v := status.View
	t.Gauge("tender_fleet_read_success", "1 if the last read of the reports has succeeded.")
	t.Flag(status.ReadError == nil && !v.At.IsZero())
	t.Gauge("tender_fleet_notifications_unsent", "Number of notifications that the webhook has not accepted yet.")
	t.Sample(float64(status.Unsent))
	if v.At.IsZero() {
		return t.Bytes() // Zeros would say that no site is failing.
	}
	t.Gauge("tender_fleet_last_read_timestamp_seconds", "When the reports were last read. The counts are from then.")
	t.Sample(float64(v.At.Unix()))
	t.Gauge("tender_fleet_sites", "Number of sites in each condition.")
	for _, condition := range overview.Conditions {
		t.Sample(float64(v.Conditions[condition]), "condition", string(condition))
	}
	t.Gauge("tender_fleet_bundle_sites", "Number of sites at which a bundle has a version, state and health.")
	bundles := counts{}
	for _, g := range v.Summary {
		bundles.add(g.Sites, g.Bundle, g.Version, g.State, g.Health)
	}
	bundles.write(&t, maxSeries, nil, "bundle", "version", "state", "health")
	t.Gauge("tender_fleet_failing_sites", "Number of sites that are failing for a cause.")
	failures := counts{}
	for _, f := range v.Failures {
		failures.add(len(f.Sites), f.Bundle, f.Version, f.Code)
	}
	failures.write(&t, maxSeries, nil, "bundle", "version", "code")
	t.Gauge("tender_fleet_fact_sites", "Number of sites at which a fact has a value, or is in a range.")
	for _, fact := range overview.Facts {
		values := counts{}
		for _, s := range v.Sites {
			values.add(1, fact.Group(s))
		}
		values.write(&t, maxFactSeries, []string{"fact", fact.Name}, "value")
	}
	writeRollouts(&t, v)
	return t.Bytes()
}

func writeRollouts(t *metrics.Text, v overview.View) {
	sites, halted := counts{}, counts{}
	add := func(channel, name, version, haltedFor string, c overview.Counts) {
		for outcome, n := range map[string]int{
			"healthy": c.Healthy, "pending": c.Pending, "failed": c.Failed, "silent": c.Silent,
		} {
			sites.add(n, channel, name, version, outcome)
		}
		halted.add(min(len(haltedFor), 1), channel, name, version)
	}
	for _, r := range v.Rollouts {
		add(r.Channel, r.Bundle, cmp.Or(r.Version, r.Digest), r.Halted, r.Counts)
	}
	t.Gauge("tender_fleet_rollout_sites", "Number of sites at which a rollout has an outcome.")
	sites.write(t, maxSeries, nil, "channel", "bundle", "version", "outcome")
	t.Gauge("tender_fleet_rollout_halted", "1 if a rollout is halted.")
	halted.write(t, maxSeries, nil, "channel", "bundle", "version")
	clear(sites)
	clear(halted)
	for _, r := range v.Rings {
		add(r.Channel, r.Name, fmt.Sprint(r.State), r.Halted, r.Counts)
	}
	t.Gauge("tender_fleet_ring_sites", "Number of sites at which the state of their ring has an outcome.")
	sites.write(t, maxSeries, nil, "channel", "ring", "state", "outcome")
	t.Gauge("tender_fleet_ring_halted", "1 if the state of a ring is halted.")
	halted.write(t, maxSeries, nil, "channel", "ring", "state")
}

// labelValues has the values of one series.
type labelValues [4]string

// counts are the samples of one metric.
type counts map[labelValues]int

func (c counts) add(n int, values ...string) {
	var key labelValues
	for i, value := range values {
		key[i] = term.Safe(fmt.Sprintf("%.*s", maxLabel, value))
	}
	c[key] += n
}

// write writes the largest samples up to a limit, and the sum of the rest. Each also gets the fixed labels.
func (c counts) write(t *metrics.Text, limit int, fixed []string, names ...string) {
	var other labelValues
	for i := range names {
		other[i] = otherLabel
	}
	keys := slices.Collect(maps.Keys(c))
	sort.Slice(keys, func(i, j int) bool {
		return cmp.Or(c[keys[j]]-c[keys[i]], slices.Compare(keys[i][:], keys[j][:])) < 0
	})
	if len(keys) > limit {
		keys = slices.DeleteFunc(keys, func(key labelValues) bool { return key == other })
		for _, key := range keys[limit:] {
			c[other] += c[key]
		}
		keys = append(keys[:limit], other)
	}
	for _, key := range keys {
		labels := slices.Clone(fixed)
		for i, name := range names {
			labels = append(labels, name, key[i])
		}
		t.Sample(float64(c[key]), labels...)
	}
}
