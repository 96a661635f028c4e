package overview

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

const url = "oci://r/shops:stable"

var (
	now = time.Now().UTC().Truncate(time.Second)
	key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
)

func sign(site status.Site, age time.Duration) []byte {
	r := report.New(site, 24*time.Hour, "", key.Public())
	r.ReportedAt = now.Add(-age)
	envelope, _ := r.Sign(key)
	return envelope
}

// site returns a site that has fetched the step and is healthy on its revision. words, joined by +, change that.
func site(name, words string) *Site {
	b := status.Bundle{
		Name: "pos", Channel: url, State: policy.Synced, Health: apply.Healthy,
		Running: &status.Revision{Digest: "new"}, Wanted: &status.Revision{Digest: "new"},
	}
	s := status.Site{Site: name, Channels: []status.Channel{{URL: url, Sequence: 5}}}
	age := time.Minute
	for word := range strings.SplitSeq(words, "+") {
		switch word {
		case "well":
		case "silent":
			age = 49 * time.Hour
		case "future":
			age = -time.Hour
		case "slow":
			age = 2 * time.Hour
		case "unaware":
			s.Channels[0].Sequence = 4
			b.Running.Digest = "old"
			b.Wanted.Digest = "old"
		case "gone":
			s.Channels[0].Sequence = 4
		case "empty":
			b.Running = nil
		case "stalled":
			b.Stalled = true
		case "paused":
			b.State = policy.Waiting
		case "window", "hold", "images", "dependency":
			b.Waiting = &policy.Wait{For: policy.Cause(word)}
		case "unselected":
			b.Name = "other"
		case "Degraded", "Unknown", "Progressing":
			b.Health = apply.Health(word)
		case "never-seen", "forged", "replayed", "unreadable":
			return placeholder(name, Condition(word), "")
		case problem.ClusterUnreachable, problem.PruneHeld, problem.SourceUnreachable, problem.KeyWithdrawn:
			b.Problems = []status.Problem{{Code: word}}
		case "mistyped":
			s.Channels[0].Sequence = 0
			s.Problems = []status.Problem{{Code: problem.SourceNotFound, Object: url}}
		case problem.Replayed:
			s.Problems = []status.Problem{{Code: word}}
		default:
			b.State = policy.State(word)
			b.Running.Digest = "old"
		}
	}
	s.Bundles = []status.Bundle{b}
	return Evaluator{Now: now}.Site(name, sign(s, age))
}

func TestConditions(t *testing.T) {
	for words, want := range map[string]Condition{
		"well": OK, "Waiting": OK, "DryRun": OK, "Orphaned": OK, "KeyWithdrawn": OK,
		"Syncing": Busy, "Progressing": Busy, "Syncing+PruneHeld": Busy, "silent": Silent, "future": Silent,
		"Unknown": Warning, "PruneHeld": Warning, "SourceUnreachable": Warning,
		"Syncing+slow": Failing, "Pending+SourceUnreachable": Failing, "Syncing+ClusterUnreachable": Failing,
		"mistyped": Failing, "RolledBack": Failing, "Refused": Failing, "Degraded": Failing,
		"ClusterUnreachable": Failing, "Replayed": Failing, "Waiting+Degraded": Failing,
		"Waiting+window": OK, "Waiting+window+empty": Failing, "Waiting+hold+empty": Failing, "Waiting+empty": Failing,
		"Waiting+images+empty": Busy, "Waiting+dependency+empty": Busy, "Waiting+dependency+empty+slow": Failing,
		"Pending+empty": Busy, "DryRun+empty": Warning, "Orphaned+empty": OK, "empty": Failing,
	} {
		require.Equal(t, want, site("shop", words).Condition, words)
	}
}

func TestControlCharactersAreEscapedInJSON(t *testing.T) {
	s := site("shop", "well")
	s.Bundles[0].Name = "pos\u202e\u009b"
	var out strings.Builder
	require.NoError(t, NewView([]*Site{s}, now).WriteJSON(&out))
	require.False(t, strings.ContainsAny(out.String(), "\u202e\u009b"))

	var view View
	require.NoError(t, json.Unmarshal([]byte(out.String()), &view))
	require.Equal(t, s.Bundles[0].Name, view.Summary[0].Bundle)
	require.Equal(t, s.Bundles[0].Name, view.Sites[0].Bundles[0].Name)
}

func TestDecide(t *testing.T) {
	// named returns the n-th name whose place is between two percents.
	named := func(n int, from, to float64) string {
		for i := 0; ; i++ {
			if name := fmt.Sprint("shop-", i); channel.Within(name, to) && !channel.Within(name, from) {
				n--
				if n < 0 {
					return name
				}
			}
		}
	}
	for _, c := range []struct {
		// The sites of the earlier step, of this one, and of none so far.
		earlier, step, outside string
		age                    time.Duration
		want                   Outcome
	}{
		{step: "well well", want: Advanced},
		{step: "well Waiting", want: Waiting},
		{step: "well paused", want: Waiting},
		{step: "well empty", want: Waiting},
		{step: "well Syncing", want: Waiting},
		{step: "well Unknown", want: Waiting},
		{step: "well Refused", want: Waiting},
		{step: "well ClusterUnreachable", want: Waiting},
		{step: "well forged", want: Waiting},
		{step: strings.Repeat("well ", 20) + "forged", want: Waiting},
		{earlier: "forged", step: "well", want: Waiting},
		{earlier: "replayed", step: "well", want: Waiting},
		{earlier: "unreadable", step: "well", want: Waiting},
		{step: "well", outside: "forged", want: Advanced},
		{step: strings.Repeat("well ", 9) + "Waiting", want: Advanced},
		{earlier: strings.Repeat("well ", 20), step: "Waiting", want: Waiting},
		{step: "well RolledBack", want: Halted},
		{step: "well Failed", want: Halted},
		{step: strings.Repeat("well ", 20) + "RolledBack+stalled", want: Waiting},
		{step: "well RolledBack+stalled+silent", want: Advanced},
		{step: "well RolledBack+silent", want: Halted},
		{earlier: "Degraded", step: "well", want: Halted},
		{step: "well", outside: "unaware+Degraded", want: Advanced},
		{step: "well silent never-seen Waiting+silent future unselected DryRun", want: Advanced},
		{step: "silent silent never-seen", outside: "Waiting", want: Waiting},
		{earlier: "well", step: "silent", want: Advanced},
		{step: "well unaware", want: Waiting},
		{earlier: "gone", step: "unaware", outside: "Waiting", age: time.Hour, want: Waiting},
		{earlier: "gone", outside: "Waiting", want: Waiting},
		{step: "well unaware", age: time.Hour, want: Advanced},
		{outside: "Waiting", want: Advanced},
		{outside: "unaware", want: Waiting},
		{want: Waiting},
	} {
		var sites []*Site
		for i, group := range []string{c.earlier, c.step, c.outside} {
			for n, words := range strings.Fields(group) {
				bounds := []float64{0, 10, 50, 100}
				sites = append(sites, site(named(n, bounds[i], bounds[i+1]), words))
			}
		}
		rollout := &channel.Rollout{URL: "oci://r/pos@new", Percent: 50}
		rollout.Publisher.Step = channel.Step{From: new(10.0), Sequence: 5, At: now.Add(-c.age)}
		entry := channel.Entry{Name: "pos", Rollout: rollout}
		rules := Rules{Steps: []float64{10, 50, 90, 100}, Healthy: 90, MinSites: 1, SyncTimeout: 30 * time.Minute}
		d := rules.Decide(url, entry, sites, now)
		require.Equal(t, c.want, d.Outcome, "%+v: %s", c, d.Reason)
		rules.Steps = []float64{10, 50, 100}
		if d.All.Healthy == 0 {
			outcome := rules.Decide(url, entry, sites, now).Outcome
			require.NotEqual(t, Advanced, outcome, "the last step is never the first try: %+v", c)
		}
		rules.Soak = 2 * time.Hour
		if d.Step.Healthy > 0 {
			require.NotEqual(t, Advanced, rules.Decide(url, entry, sites, now).Outcome, "%+v", c)
		}
	}
}

// Whatever a site signs, every view can be made of it.
func FuzzAReport(f *testing.F) {
	f.Add([]byte(`{"site": "shop", "channels": [{"url": "c", "sequence": 1}],
		"bundles": [{"name": "=x", "channel": "c", "state": "Synced", "rollout": {"digest": "d"}}, {}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var claimed status.Site
		if json.Unmarshal(data, &claimed) != nil {
			return
		}
		view := NewView([]*Site{Evaluator{Now: now}.Site("shop", sign(claimed, 0))}, now)
		var page, table, text strings.Builder
		require.NoError(t, Page{View: view}.Write(&page))
		require.NoError(t, view.WriteCSV(&table))
		require.NoError(t, view.WriteJSON(&text))
		require.Equal(t, 2, strings.Count(page.String(), "</script"))
		require.NotRegexp(t, `(^|\n|;)"?[=+@]`, table.String())
		require.True(t, json.Valid([]byte(text.String())))
	})
}

func TestAStalledSiteIsPending(t *testing.T) {
	s := site("a", "RolledBack")
	require.Equal(t, failed, revisionOutcome(s, &s.Bundles[0], "new"))
	s.Bundles[0].Stalled = true
	require.Equal(t, pending, revisionOutcome(s, &s.Bundles[0], "new"))
}
