package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	client "github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/internal/trust/keys"
)

// BenchmarkFleet reads the reports of 10,000 simulated sites from the real registry,
// verifies each, and writes JSON and the page.
func BenchmarkFleet(b *testing.B) {
	const sites, writers = 10_000, 4
	r := ownRegistry(b)
	f := newTestFleet(b, cluster, r)
	require.NoError(b, os.Mkdir(f.path("keys"), 0o700))
	repository := report.Host(r.Host, nil, client.Link{StallTimeout: time.Minute}).Writable("reports")
	var filling sync.WaitGroup
	for first := range writers {
		filling.Go(func() {
			for i := first; i < sites; i += writers {
				name := fmt.Sprintf("shop-%05d", i)
				envelope, key := signedReport(b, simulated(name), time.Hour)
				require.NoError(b, repository.PutNote(b.Context(), name, client.EnvelopeType, envelope))
				require.NoError(b, os.WriteFile(f.path("keys/"+name+".pub"), keys.EncodePublic(key.Public()), 0o600))
			}
		})
	}
	filling.Wait()
	link, err := testenv.NewLink(r.Host)
	require.NoError(b, err)
	defer link.Close()
	before, peak := len(r.Requests()), 0.0
	for b.Loop() {
		var out, progress bytes.Buffer
		cmd := f.command("fleet", "oci://"+link.Host+"/reports", "--site-keys", "keys", "--check", "-o", "json",
			"--html", "fleet.html")
		cmd.Stdout = &out
		cmd.Stderr = &progress
		peak = max(peak, peakOf(b, cmd))
		b.StopTimer()
		var view overview.View
		require.NoError(b, json.Unmarshal(out.Bytes(), &view))
		require.Equal(b, map[overview.Condition]int{overview.OK: sites}, view.Conditions)
		require.Contains(b, progress.String(), "of 10000 reports")
		b.StartTimer()
	}
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(float64(len(r.Requests())-before)/float64(b.N), "requests")
	b.ReportMetric(float64(link.Usage().Down+link.Usage().Up)/float64(b.N)/sites, "bytes/site")
}

// peakOf runs a command and returns its peak memory. A child's peak in rusage starts at the parent's,
// so peakOf samples /proc while the child runs.
func peakOf(t testing.TB, cmd *exec.Cmd) (mebibytes float64) {
	require.NoError(t, cmd.Start())
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(2 * time.Millisecond); ; {
		select {
		case err := <-done:
			require.NoError(t, err, cmd.Stderr)
			return mebibytes
		case <-tick:
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			_, line, _ := strings.Cut(string(text), "VmHWM:")
			var kilobytes float64
			_, _ = fmt.Sscan(line, &kilobytes) // it has ended
			mebibytes = max(mebibytes, kilobytes/1024)
		}
	}
}

// BenchmarkFleetLoad prints what each action of one site costs the real registry, over TLS with token auth.
// Each action runs in a new process, so it pays for a handshake and a token, as a site does after a pause.
func BenchmarkFleetLoad(b *testing.B) {
	certificate, err := testenv.NewCertificate(b.TempDir(), "registry")
	require.NoError(b, err)
	tokens, err := testenv.StartTokens(certificate, "shop", "password")
	require.NoError(b, err)
	defer tokens.Stop()
	r, err := testenv.StartRegistry(b.TempDir(), testenv.RegistryOptions{Server: certificate, Tokens: tokens})
	require.NoError(b, err)
	defer r.Stop()
	link, err := testenv.NewLink(r.Host)
	require.NoError(b, err)
	defer link.Close()
	f := newTestFleet(b, cluster, &testenv.Registry{Host: link.Host})
	f.env = []string{"SSL_CERT_FILE=" + certificate.CertFile}
	require.NoError(b, os.Mkdir(f.path(".docker"), 0o700))
	require.NoError(b, os.WriteFile(f.path(".docker/config.json"),
		fmt.Appendf(nil, `{"auths": {%q: {"username": "shop", "password": "password"}}}`, link.Host), 0o600))
	bundles := ""
	for _, name := range []string{"pos", "kiosk", "monitoring"} {
		f.release(name, configMap(name, "1"))
		bundles += fmt.Sprintf("\n- {name: %s, url: \"$APP:%[1]s\"}", name)
	}
	f.rotate(1, "k1")
	f.publish("bundles:" + bundles)
	site := f.newSite("", "")
	site.env = []string{f.env[0], "DOCKER_CONFIG=" + f.path(".docker")}
	site.once(0)
	cost := func(what, config string, prepare func()) {
		f.setUp(site, "", config)
		prepare()
		requests := len(r.Requests())
		issued := tokens.Issued.Load()
		usage := link.Usage().OnTheWire() + tokens.Link.Usage().OnTheWire()
		require.Equal(b, policy.Synced, site.once(0).Bundles[0].State)
		fmt.Printf("| %s | %d | %d | %.1f |\n", what, len(r.Requests())-requests, tokens.Issued.Load()-issued,
			float64(link.Usage().OnTheWire()+tokens.Link.Usage().OnTheWire()-usage)/1000)
	}
	for b.Loop() {
		fmt.Println("\n| One site | Requests | Tokens | kB on the wire |\n| --- | --: | --: | --: |")
		cost("A poll", "report: off\nrootKeys: []", func() {})
		cost("A poll, and one of the list of keys", "report: off", func() {})
		cost("Those, and a new channel", "report: off", func() { f.publish("bundles:" + bundles) })
		cost("Those polls, and a report", "", func() {})
	}
	b.ReportMetric(0, "ns/op")
}
