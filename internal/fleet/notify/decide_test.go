package notify

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

const address = "oci://r/shops:stable"

var (
	start = time.Date(2026, 5, 1, 0, 0, 0, 0, time.UTC)
	key   = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
)

// siteIn evaluates a real report. The site runs v1 and is healthy; words, joined by +, change that.
func siteIn(name, words string) *overview.Site {
	v := func(version string) *status.Revision { return &status.Revision{Digest: version, Version: version} }
	b := status.Bundle{
		Name: "pos", Channel: address, State: policy.Synced, Health: apply.Healthy, Running: v("v1"), Wanted: v("v1"),
	}
	site := status.Site{Site: name, Channels: []status.Channel{{URL: address, Sequence: 9}}}
	reportedAt, isVerified := start, true
	for word := range strings.SplitSeq(words, "+") {
		switch word {
		case "ok":
		case "silent":
			reportedAt = start.Add(-72 * time.Hour)
		case "unverified":
			isVerified = false
		case "forged", "replayed", "unenrolled", "never-seen":
			return &overview.Site{Site: status.Site{Site: name}, Condition: overview.Condition(word), Silent: true}
		case "Degraded", "Unknown":
			b.Health = apply.Health(word)
		case "halted":
			b.Rollout = &status.Rollout{Digest: "v2", Version: "v2"}
			b.Problems = []status.Problem{{Code: problem.RolloutHalted}}
		case problem.ClusterUnreachable:
			b.Problems = []status.Problem{{Code: word}}
		case "kiosk":
			site.Bundles = []status.Bundle{{Name: word, State: policy.Failed}}
		default:
			state, version, _ := strings.Cut(word, ":")
			b.State = policy.State(state)
			b.Wanted = v(version)
			if b.State == policy.Synced {
				b.Running = b.Wanted
			}
		}
	}
	site.Bundles = append(site.Bundles, b)
	r := report.New(site, 24*time.Hour, "", key.Public())
	r.ReportedAt = reportedAt
	envelope, _ := r.Sign(key)
	s := overview.Evaluator{Now: start}.Site(name, envelope)
	s.Verified = isVerified
	return s
}

// run passes readings to Rules, one a minute, and keeps the state as a file does.
type run struct {
	*testing.T
	rules  Rules
	state  State
	minute int
	// sent has each message as MINUTE:KIND, with *COUNT for several sites.
	sent []string
}

func (r *run) read(document *channel.Document, sites ...*overview.Site) {
	before, err := json.Marshal(r.state)
	require.NoError(r, err)
	state, messages := r.rules.Decide(r.state, Reading{At: r.now(), Sites: sites, Channel: document})
	after, _ := json.Marshal(r.state)
	require.Equal(r, string(before), string(after), "Decide must not change its arguments")
	r.keep(state, messages)
}

func (r *run) now() time.Time { return start.Add(time.Duration(r.minute) * time.Minute) }

func (r *run) keep(state State, messages []Message) {
	stored, _ := json.Marshal(state)
	r.state = State{}
	require.NoError(r, json.Unmarshal(stored, &r.state))
	for _, m := range messages {
		text := fmt.Sprintf("%d:%s", r.minute, m.Kind)
		if m.Count > 1 {
			text += fmt.Sprint("*", m.Count)
		}
		r.sent = append(r.sent, text)
	}
	r.minute++
}

// play takes readings with spaces between them. A reading has each site's words, with commas between them.
// "down" is a read that fails, and "12m" repeats the last reading for that long.
func (r *run) play(script string) string {
	var sites []*overview.Site
	for step := range strings.FieldsSeq(script) {
		if step == "down" {
			r.keep(decideBlind(r.state, r.now()))
			continue
		}
		duration, err := time.ParseDuration(step)
		if err != nil {
			duration = time.Minute
			sites = nil
			for i, words := range strings.Split(step, ",") {
				sites = append(sites, siteIn(fmt.Sprint("shop-", i), words))
			}
		}
		for range duration / time.Minute {
			r.read(nil, sites...)
		}
	}
	return strings.Join(r.sent, " ")
}

func TestEventsOfSites(t *testing.T) {
	const bad = "RolledBack:v2"
	for name, c := range map[string]struct{ script, want string }{
		"a good update": {"ok Syncing:v2 Synced:v2", ""},
		"one bad revision": {
			"ok Syncing:v2 Syncing:v2+Degraded Failed:v2 Syncing:v2 " + bad + " halted 60m", "2:failing",
		},
		"its retries": {
			bad + " Waiting:v2 Syncing:v2 Syncing:v2+Degraded " + bad + " 60m", "0:failing",
		},
		"a fix":     {bad + " Syncing:v2 Synced:v2 60m", "0:failing 2:recovered"},
		"a bad fix": {bad + " Syncing:v3 RolledBack:v3", "0:failing 2:failing"},
		"a second bundle": {
			bad + " " + bad + "+kiosk " + bad + " " + bad + "+kiosk", "0:failing 1:failing",
		},
		"unknown health is no recovery": {"Degraded Unknown Degraded ok", "0:failing 3:recovered"},
		"a relapse":                     {"Degraded ok Degraded", "0:failing 1:recovered 2:failing"},
		"a lost cluster": {
			"ClusterUnreachable,ClusterUnreachable+Synced:v7 ok,ok", "0:failing*2 1:recovered*2",
		},
		"silence":               {"ok silent 60m Syncing:v2 Synced:v2", "1:silent 63:recovered"},
		"silence while failing": {bad + " silent " + bad + " 60m", "0:failing 1:silent 2:reporting"},
		"back with a failure":   {"silent " + bad, "0:silent 1:failing"},
		"two causes":            {bad + ",RolledBack:v3," + bad, "0:failing*2 0:failing"},
		"latecomers": {
			bad + ",ok,ok " + bad + "," + bad + ",ok " + bad + "," + bad + ",halted 60m", "0:failing 30:failing*2",
		},
		"sites that nobody vouches for": {"unenrolled,never-seen,Degraded+unverified,silent+unverified", ""},
		"a replay is no recovery":       {bad + " replayed 5m " + bad, "0:failing 1:untrusted 7:reporting"},
		"forging one report after another": {
			"forged,ok,ok ok,ok,ok ok,forged,ok ok,ok,ok ok,ok,forged 40m", "0:untrusted 1:recovered 30:untrusted",
		},
		"an outage":                    {bad + ",ok down down " + bad + ",silent 8m " + bad + ",ok 60m", "0:failing"},
		"silent well after the outage": {"ok down silent 60m", "12:silent"},
		"a failure is not excused":     {"ok down " + bad, "2:failing"},
		"a long outage": {
			strings.Repeat("down ", 40) + "silent ok ok", "15:watcher-failing 40:watcher-recovered",
		},
		"endless short outages": {strings.Repeat("down silent ", 40), "61:silent"},
	} {
		r := &run{T: t, rules: Rules{Every: 30 * time.Minute}}
		assert.Equal(t, c.want, r.play(c.script), name)
	}
}

func TestMessagesWaitForFurtherSites(t *testing.T) {
	rules := Rules{Wait: 2 * time.Minute, Every: 30 * time.Minute}
	trickle := func(perRead int) string {
		r := &run{T: t, rules: rules}
		var sites []*overview.Site
		for range 60 {
			for i := 0; i < perRead && len(sites) < 500; i++ {
				sites = append(sites, siteIn(fmt.Sprint("shop-", len(sites)), "RolledBack:v2"))
			}
			r.read(nil, sites...)
		}
		return strings.Join(r.sent, " ")
	}
	assert.Equal(t, "6:failing*500", trickle(100))
	assert.Equal(t, "10:failing*220 40:failing*280", trickle(20), "a long trickle does not delay the news for ever")
	assert.Empty(t, (&run{T: t, rules: rules}).play("Degraded Degraded ok 10m"), "it was over before its turn")
}

func TestSitesCannotFlood(t *testing.T) {
	r := &run{T: t}
	for i := range 180 {
		r.read(nil, siteIn("liar", fmt.Sprint("RolledBack:v", i)))
	}
	assert.Len(t, r.sent, siteBurst+2)
	r.play("Degraded")
	assert.Equal(t, "180:failing", r.sent[len(r.sent)-1], "other sites are not affected")

	r = &run{T: t}
	var causes []string
	for i := range 100 {
		causes = append(causes, fmt.Sprint("RolledBack:v", i))
	}
	assert.Equal(t, "0:failing 0:failing 0:failing 0:failing 0:failing*96", r.play(strings.Join(causes, ",")))
}

func TestTheStateForgetsSites(t *testing.T) {
	r := &run{T: t}
	r.play("Degraded,Degraded ok,Degraded")
	r.minute += int(2 * forgetAfter / time.Minute)
	r.play("ok")
	assert.Empty(t, r.state.Sites)
}

func TestEventsOfRollouts(t *testing.T) {
	rollout := func(version string, percent float64, halted string) *channel.Document {
		r := &channel.Rollout{URL: "oci://r/pos@" + version, Percent: percent, Halted: halted}
		r.Publisher.Step = channel.Step{Sequence: 9, At: start}
		return &channel.Document{Bundles: []channel.Entry{{Name: "pos", URL: "oci://r/pos@v1", Rollout: r}}}
	}
	rings := func(stable uint64, states ...channel.State) *channel.Document {
		return &channel.Document{Rings: &channel.Rings{Stable: stable, States: states}}
	}
	documents := map[string]*channel.Document{
		"none": {}, "10": rollout("v2", 10, ""), "halt": rollout("v2", 10, "why"), "100": rollout("v2", 100, ""),
		"other": rollout("v3", 10, ""), "old": rollout("v2", 10, ""),
		"stable": rings(1), "flight": rings(1, channel.State{ID: 2}), "through": rings(2),
		"stuck": rings(1, channel.State{ID: 2, Halted: "why"}),
	}
	for name, document := range documents {
		document.Address = address
		if name != "old" {
			document.Sequence = 9
		}
	}
	for script, want := range map[string]string{
		"10 halt halt unread halt": "1:rollout-halted",
		"halt 10 halt":             "0:rollout-halted 2:rollout-halted",
		"halt old halt":            "0:rollout-halted",
		"10 100 100/Synced:v2 100/Syncing:v2 100/Synced:v2 none": "2:rollout-ended",
		"100/Synced:v2 none": "",
		"10 unread 10 none":  "3:rollout-ended",
		"halt other":         "0:rollout-halted 1:rollout-ended",
		"stable flight stuck stuck flight through through": "2:rollout-halted 5:rollout-ended",
		"stable through": "1:rollout-ended",
		"through":        "",
	} {
		r := &run{T: t}
		for step := range strings.FieldsSeq(script) {
			name, words, hasWords := strings.Cut(step, "/")
			if !hasWords {
				words = "ok"
			}
			r.read(documents[name], siteIn("shop", words))
		}
		assert.Equal(t, want, strings.Join(r.sent, " "), script)
	}
}
