package e2e

import (
	"crypto"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	client "github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/notify"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

const webhookSecret = "T0-s3cret"

// inbox is a webhook.
type inbox struct {
	url string

	mu       sync.Mutex
	status   int
	messages []notify.Message
}

func newInbox(t testing.TB) *inbox {
	in := &inbox{status: http.StatusOK}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		in.mu.Lock()
		defer in.mu.Unlock()
		var m notify.Message
		if in.status == http.StatusOK && json.NewDecoder(req.Body).Decode(&m) == nil {
			in.messages = append(in.messages, m)
		}
		http.Error(w, req.URL.Path, in.status)
	}))
	t.Cleanup(server.Close)
	in.url = server.URL + "/services/" + webhookSecret
	return in
}

func (in *inbox) answer(status int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.status = status
}

// summary has the kind of each message, with its number of sites.
func (in *inbox) summary() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	var all []string
	for _, m := range in.messages {
		all = append(all, strings.TrimSuffix(fmt.Sprint(m.Kind, " ", m.Count), " 0"))
	}
	return strings.Join(all, ", ")
}

// watcher is a running `tender fleet --listen`.
type watcher struct {
	*testenv.Process
	f   *testFleet
	url string
}

func (f *testFleet) watch(from string, flags ...string) *watcher {
	f.Helper()
	args := append([]string{"fleet", from, "--listen", ":0", "--interval", "200ms"}, flags...)
	log := f.path(fmt.Sprint("watch", boxes.Add(1), ".log"))
	process, err := testenv.Start(f.command(args...), log)
	require.NoError(f, err)
	f.Cleanup(func() {
		process.Stop(os.Kill)
		if f.Failed() {
			f.Log(process.Log())
		}
	})
	w := &watcher{Process: process, f: f}
	f.eventually(func() error {
		w.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(process.Log())
		return is("the address in the log", w.url != "", true)
	})
	return w
}

func (w *watcher) metrics() string {
	resp, err := http.Get(w.url + "/metrics")
	require.NoError(w.f, err)
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func (w *watcher) awaitMetric(sample string) {
	w.f.Helper()
	w.f.eventually(func() error {
		return is(sample, slices.Contains(strings.Split(w.metrics(), "\n"), sample), true)
	})
}

// awaitReads waits for reads in three different seconds, which is longer than any message of these tests waits.
func (w *watcher) awaitReads() {
	w.f.Helper()
	times := map[string]bool{}
	timestamp := regexp.MustCompile(`(?m)^tender_fleet_last_read_timestamp_seconds \d+`)
	w.f.eventually(func() error {
		times[timestamp.FindString(w.metrics())] = true
		delete(times, "")
		return is("the number of reads", len(times), 4)
	})
}

// reporter sends the reports of simulated sites to a fleet's registry.
type reporter struct {
	f          *testFleet
	repository *client.Repository
	keys       map[string]crypto.Signer
	sequence   uint64
}

func (f *testFleet) newReporter(sites int) *reporter {
	host := report.Host(f.registry.Host, nil, client.Link{StallTimeout: time.Minute})
	r := &reporter{f: f, repository: host.Writable(f.name + "/reports"), keys: map[string]crypto.Signer{}}
	require.NoError(f, os.Mkdir(f.path("keys"), 0o700))
	for i := range sites {
		name := fmt.Sprint("shop-", i)
		r.keys[name] = f.signer(f.newKey("keys/" + name))
		r.send(simulated(name), 0)
	}
	return r
}

func (r *reporter) send(site status.Site, age time.Duration) (envelope []byte) {
	key := r.keys[site.Site]
	signed := report.New(site, time.Hour, "v1.0.0", key.Public())
	r.sequence++
	signed.Sequence = r.sequence
	signed.ReportedAt = time.Now().Add(-age)
	envelope = must(signed.Sign(key))
	r.put(site.Site, envelope)
	return envelope
}

func (r *reporter) put(tag string, envelope []byte) {
	require.NoError(r.f, r.repository.PutNote(r.f.Context(), tag, client.EnvelopeType, envelope))
}

// rolledBack is a simulated site at which kiosk 2.0.0 has failed.
func rolledBack(name string) status.Site {
	site := simulated(name)
	kiosk := &site.Bundles[1]
	kiosk.State = policy.RolledBack
	kiosk.Wanted = &status.Revision{Digest: digestOf("kiosk2.0.0"), Version: "2.0.0"}
	kiosk.Problems = []status.Problem{{
		Code: problem.Unhealthy, Object: "Deployment/shop/kiosk", Since: time.Now(),
		Message: "container kiosk of pod kiosk-" + digestOf(name)[7:12] + " exited with code 3",
		Hint:    "fix the cause, and then push a new revision or retry this one",
	}}
	return site
}

func TestTheWatcherTellsOfARealFailureOnceAndOfItsRollout(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("1.0.0", configMap("a", "1"))
	f.release("2.0.0", configMap("a", "2"), slowApp)
	f.release("3.0.0", configMap("a", "3"))
	const pos = `bundles: [{name: pos, url: "$APP:1.0.0", timeout: 3s`
	f.publish(pos + "}]")
	site := f.newSite("", "")
	site.start()
	f.awaitSummary("1.0.0 Synced 1")
	f.runChannel(0, "advance")
	in := newInbox(t)
	f.env = []string{"WEBHOOK=" + in.url}
	flags := []string{
		"--channel", f.channel, "--key", "k1.pub", "--notify", "env://WEBHOOK", "--state-file", "watch.json",
	}
	w := f.watch(f.reports, flags...)
	await := func(want string) {
		t.Helper()
		f.eventually(func() error { return is("the messages", in.summary(), want) })
	}

	f.publish(pos + `, rollout: {url: "$APP:2.0.0", percent: 100}}]`)
	f.awaitSummary("1.0.0 RolledBack 1")
	await("failing 1")
	require.Equal(t, "pos 2.0.0", in.messages[0].Cause.Bundle+" "+in.messages[0].Cause.Version)
	require.Contains(t, f.run(1, append([]string{"fleet", f.reports}, flags...)...), "watch.json", "it is locked")
	require.Zero(t, w.Stop(syscall.SIGTERM))
	w = f.watch(f.reports, flags...)
	f.runChannel(1, "advance")
	site.awaitProblem(problem.RolloutHalted)
	w.awaitMetric(fmt.Sprintf(`tender_fleet_rollout_halted{channel=%q,bundle="pos",version="2.0.0"} 1`, f.channel))
	w.awaitReads()
	require.Equal(t, "failing 1, rollout-halted", in.summary())

	f.publish(pos + `, rollout: {url: "$APP:3.0.0", percent: 100}}]`)
	f.eventually(func() error {
		got := in.summary()
		return is(got, strings.Count(got, "rollout-ended") == 2 && strings.Count(got, "recovered 1") == 1, true)
	})
	f.publish(`bundles: [{name: pos, url: "$APP:3.0.0"}]`)
	w.awaitReads()
	require.Len(t, strings.Split(in.summary(), ", "), 5, in.summary())
	require.NotContains(t, w.Log()+contents(t, f.path("watch.json")), webhookSecret)
}

func TestTheWatcherOnlyReadsAndOutlivesItsRegistry(t *testing.T) {
	t.Parallel()
	r := ownRegistry(t)
	f := newTestFleet(t, cluster, r)
	sites := f.newReporter(30)
	in := newInbox(t)
	require.NoError(t, os.WriteFile(f.path("webhook"), []byte(in.url+"\n"), 0o600))
	before := len(r.Requests())
	w := f.watch(f.reports, "--site-keys", "keys", "--notify", "file://webhook", "--notify-wait", "2s")
	w.awaitReads()
	downloads := 0
	for _, call := range r.Requests()[before:] {
		require.Contains(t, []string{http.MethodGet, http.MethodHead}, call.Method)
		if call.Method == http.MethodGet && strings.Contains(call.Path, "/manifests/") {
			downloads++
		}
	}
	require.Equal(t, 30, downloads, "a report that has not changed is not downloaded again")

	for i := range 20 {
		sites.send(rolledBack(fmt.Sprint("shop-", i)), 0)
		if i%5 == 4 {
			w.awaitMetric(fmt.Sprintf(`tender_fleet_sites{condition="failing"} %d`, i+1))
		}
	}
	f.eventually(func() error { return is("the messages", in.summary(), "failing 20") })
	check := exec.Command(testenv.NeedProgram(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(w.metrics())
	exitsWith(t, 0, check)

	// This report is current now, and is too old by the time that the registry is back.
	sites.send(simulated("shop-29"), 2*time.Hour+7*time.Second)
	r.Stop()
	w.awaitMetric("tender_fleet_read_success 0")
	w.awaitMetric(`tender_fleet_sites{condition="failing"} 20`)
	require.NoError(t, r.Start())
	w.awaitMetric(`tender_fleet_sites{condition="silent"} 1`)
	w.awaitReads()
	w.awaitReads()
	require.Equal(t, "failing 20", in.summary())
}

func TestSingleRunsNotifyOnceAndTrustOnlySiteKeys(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	sites := f.newReporter(4)
	in := newInbox(t)
	run := func(code int, want string) {
		t.Helper()
		// Only the state file is kept between the runs of a CI job.
		require.NoError(t, os.RemoveAll(f.path("keys/seen.json")))
		out := f.run(code, "fleet", f.reports, "--site-keys", "keys", "--notify", in.url, "--state-file", "state.json")
		require.NotContains(t, out+contents(t, f.path("state.json")), webhookSecret)
		require.Equal(t, want, in.summary(), out)
	}
	well := sites.send(simulated("shop-0"), 0)
	run(0, "")
	sites.send(rolledBack("shop-0"), 0)
	sites.send(rolledBack("shop-1"), 0)
	sites.send(simulated("shop-2"), 3*time.Hour)
	in.answer(http.StatusServiceUnavailable)
	run(1, "")
	in.answer(http.StatusOK)
	run(0, "failing 2, silent 1")
	run(0, "failing 2, silent 1")

	sites.put("shop-0", well)
	forged, _ := signedReport(t, rolledBack("shop-3"), 0)
	sites.put("shop-3", forged)
	madeUp, _ := signedReport(t, rolledBack("made-up"), 0)
	sites.put("made-up", madeUp)
	run(0, "failing 2, silent 1, untrusted 2")
	sites.send(simulated("shop-1"), 0)
	sites.send(simulated("shop-2"), 0)
	run(0, "failing 2, silent 1, untrusted 2, recovered 2")

	for _, flags := range []string{
		"--notify " + in.url + " --watch", "--notify " + in.url + " --site-keys keys",
		"--watch --check", "--state-file s",
		"--notify= --site-keys keys --watch", "--watch --site-keys keys --enroll", "--listen 9090", "--interval 1s",
		"--notify " + in.url + " --site-keys keys --watch --condition failing", "--watch --site-keys missing",
	} {
		out := f.run(2, append([]string{"fleet", f.reports}, strings.Fields(flags)...)...)
		require.NotContains(t, out, webhookSecret)
	}
}

func TestSingleRunsTellOfRingsFromTheSignedChannel(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	sites := f.newReporter(1)
	in := newInbox(t)
	run := func(want string) {
		t.Helper()
		out := f.run(0, "fleet", f.reports, "--site-keys", "keys", "--channel", f.channel, "--key", "k1.pub",
			"--notify", in.url, "--state-file", "state.json")
		require.Equal(t, want, in.summary(), out)
	}
	f.release("1.0.0", configMap("a", "1"))
	const text = "rings: [{name: lab, percent: 10}, {name: rest}]\nbundles: [{name: pos, url: \"$APP:1.0.0\"}]\n"
	f.publish(text)
	liar := simulated("shop-0")
	liar.Channels[0].URL = f.channel
	liar.Channels[0].Ring = &status.Ring{Name: "lab", State: 900, Halted: "made up"}
	liar.Bundles[0].Rollout.Halted = "made up"
	sites.send(liar, 0)
	run("")
	f.publish(text + "variables: {a: b}")
	run("")
	f.runChannel(0, "halt")
	run("rollout-halted")
	run("rollout-halted")
	f.runChannel(0, "revert")
	run("rollout-halted, rollout-ended")
	run("rollout-halted, rollout-ended")
}

// BenchmarkFleetWatch measures one read of 5,000 unchanged reports by a watcher that verifies, notifies and serves.
func BenchmarkFleetWatch(b *testing.B) {
	f := newTestFleet(b, cluster, ownRegistry(b))
	f.newReporter(5000)
	w := f.watch(f.reports, "--site-keys", "keys", "--interval", "100ms", "--notify", newInbox(b).url)
	w.awaitMetric("tender_fleet_read_success 1")
	for b.Loop() {
		last := w.metrics()
		f.eventually(func() error { return is("a new read", w.metrics() != last, true) })
		resp, err := http.Get(w.url)
		require.NoError(b, err)
		require.NoError(b, resp.Body.Close())
	}
	_, peak, _ := strings.Cut(contents(b, fmt.Sprintf("/proc/%d/status", w.PID())), "VmHWM:")
	var kilobytes float64
	must(fmt.Sscan(peak, &kilobytes))
	b.ReportMetric(kilobytes/1024, "peak-MiB")
}
