package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

func newLink(t testing.TB, address string) *testenv.Link {
	link, err := testenv.NewLink(address)
	require.NoError(t, err)
	t.Cleanup(link.Close)
	return link
}

// pullFrom has the box pull through another address than the one it pushes to.
func (b *box) pullFrom(host string) {
	ref, err := url.Parse(b.url)
	require.NoError(b, err)
	b.edit(ref.Host, host)
}

// pushLarge pushes a bundle that does not compress.
func (b *box) pushLarge(version string, size int, flags ...string) {
	b.Helper()
	noise := make([]byte, size)
	rand.Read(noise)
	require.NoError(b, os.MkdirAll(b.path("large"), 0o700))
	b.write("large/noise.bin", string(noise))
	b.write("large/a.yaml", configMap("a", version))
	b.run(0, append([]string{"push", "large", b.url, "--key", privateKey, "--version", version}, flags...)...)
}

// privateBox pulls from a real registry with TLS and token auth, which it knows as host.
func privateBox(t *testing.T, host func(*testenv.Registry) string) (_ *box, caFile string) {
	certificate, err := testenv.NewCertificate(t.TempDir(), "server")
	require.NoError(t, err)
	tokens, err := testenv.StartTokens(certificate, "shop", "hunter2")
	require.NoError(t, err)
	t.Cleanup(tokens.Stop)
	r, err := testenv.StartRegistry(t.TempDir(), testenv.RegistryOptions{Server: certificate, Tokens: tokens})
	require.NoError(t, err)
	t.Cleanup(r.Stop)
	b, known := newBox(t, cluster, r, ""), host(r)
	require.NoError(t, os.Mkdir(b.path(".docker"), 0o700))
	b.write(".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"username": "shop", "password": "hunter2"}}}`, r.Host))
	b.write("password", "hunter2")
	b.pullFrom(known)
	b.edit("keys:", fmt.Sprintf("registries: {%q: {caFile: %s, username: shop, passwordFile: password}}\nkeys:", known,
		certificate.CertFile))
	return b, certificate.CertFile
}

func TestALinkThatDropsEvery300kB(t *testing.T) {
	t.Parallel()
	const size = 3_000_000
	var link *testenv.Link
	b, caFile := privateBox(t, func(r *testenv.Registry) string {
		link = newLink(t, r.Host)
		return link.Host
	})
	b.pushLarge("1", size, "--ca-file", caFile)
	link.Set(testenv.Faults{CutEvery: 300_000})
	b.run(0, "run", "--once")
	used := link.Usage()
	t.Logf("%d connections, %.3f times the bundle", used.Connections, float64(used.Down+used.Up)/size)
	require.Greater(t, used.Connections, int64(10))
	require.Less(t, used.Down+used.Up, int64(size*1.1))

	// The count includes the token service, and excludes the bytes in flight at each drop.
	traffic := b.site().Traffic
	require.InEpsilon(t, used.Down, traffic.Received, 0.01)
	require.Contains(t, b.run(0, "status"), "MB of traffic since")
}

func TestEverythingGoesThroughTheProxyToTheRegistryAlone(t *testing.T) {
	t.Parallel()
	var asked sync.Map
	var behind string
	b, caFile := privateBox(t, func(r *testenv.Registry) string {
		behind = r.Host
		return "registry.test" // only the proxy knows that name
	})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.Method+" "+r.Host, true)
		far, err := net.Dial("tcp", behind)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(near, far) //nolint:errcheck // either end may go first
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()
	b.pushLarge("1", 10, "--ca-file", caFile)
	cmd := b.command("run", "--once")
	cmd.Env = append(cmd.Env, "HTTPS_PROXY="+proxy.URL, "HTTP_PROXY="+proxy.URL)
	require.NotContains(t, exitsWith(t, 0, cmd), "hunter2")
	for target := range asked.Range {
		require.Equal(t, "CONNECT registry.test:443", target)
	}
}

func (b *box) awaitPulled(least int64) {
	b.Helper()
	b.eventually(func() error {
		progress := b.site().Bundles[0].Progress
		return is("pulling", progress != nil && progress.Phase == status.Pulling && progress.Done >= least, true)
	})
}

func TestADownloadOutlivesAKillAndGarbageCollection(t *testing.T) {
	t.Parallel()
	const size = 1_000_000
	b := newBox(t, cluster, registry, "")
	link := newLink(t, registry.Host)
	other := newBox(t, cluster, registry, "")
	b.pullFrom(link.Host)
	b.pushLarge("1", size)
	link.Set(testenv.Faults{StallAfter: 600_000})
	b.start()
	b.awaitPulled(550_000)
	b.daemon.Stop(os.Kill)

	link.Set(testenv.Faults{Down: true})
	other.push("1", configMap("b", "1"))
	b.write("config.yaml", contents(t, b.path("config.yaml"))+fmt.Sprintf("- {name: other, url: %q}\n", other.url))
	b.run(1, "run", "--once")
	b.awaitObject("ConfigMap/$NS/b", true)

	link.Set(testenv.Faults{})
	b.run(0, "run", "--once")
	require.Less(t, link.Usage().Down, int64(size*1.1))
}

func TestAMovingTagLeavesOnePartialDownload(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	link := newLink(t, registry.Host)
	b.pullFrom(link.Host)
	for version := range 3 {
		b.pushLarge(fmt.Sprint(version), 300_000)
		link.Set(testenv.Faults{StallAfter: 200_000})
		b.start()
		b.awaitPulled(150_000)
		b.daemon.Stop(os.Interrupt)
	}
	blobs, err := filepath.Glob(b.path("state/blobs/sha256/*"))
	require.NoError(t, err)
	require.Len(t, blobs, 2, "a manifest and a draft")
}

// spy notes the requests to the registry, or answers them with 429.
type spy struct {
	mu                  sync.Mutex
	requests            []string
	clients             map[string]bool
	host                string
	throttled, noRanges atomic.Bool
}

func (b *box) spy() *spy {
	s := &spy{clients: map[string]bool{}}
	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+strings.TrimPrefix(r.URL.Path, "/v2/"+b.name))
		s.clients[r.RemoteAddr] = true
		s.mu.Unlock()
		if s.noRanges.Load() {
			r.Header.Del("Range")
		}
		if !s.throttled.Load() {
			upstream.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "999999999")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	b.Cleanup(server.Close)
	s.host = server.Listener.Addr().String()
	b.pullFrom(s.host)
	return s
}

func (s *spy) seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// awaitOnly asserts that the next requests are all the same one.
func (s *spy) awaitOnly(b *box, want string) {
	b.Helper()
	from := len(s.seen())
	b.eventually(func() error { return is("five more requests", len(s.seen()) >= from+5, true) })
	require.Equal(b, []string{want}, slices.Compact(slices.Clone(s.seen()[from:])))
}

func TestAnUnchangedPollIsOneRequestOnOneConnection(t *testing.T) {
	t.Parallel()
	for semver, want := range map[string]string{"": "HEAD /manifests/1.0.0", "1.x": "GET /tags/list"} {
		b := newBox(t, cluster, registry, "")
		b.url = strings.Replace(b.url, ":stable", ":1.0.0", 1)
		b.configure("interval: 100ms")
		if semver != "" {
			b.edit(`:1.0.0",`, `", semver: 1.x,`)
		}
		s := b.spy()
		b.push("1.0.0", configMap("a", "1"))
		b.start()
		b.await(policy.Synced, "1.0.0")
		s.awaitOnly(b, want)
		s.mu.Lock()
		require.Len(t, s.clients, 1)
		s.mu.Unlock()

		b.push("1.0.0", configMap("a", "moved"))
		b.run(0, "sync")
		require.Equal(t, "moved", b.value("ConfigMap/$NS/a", "data", "v"))
	}
}

func TestARegistryThatAsksForYearsStopsNoRepair(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 100ms")
	s := b.spy()
	b.push("1", configMap("a", "1"))
	b.start()
	b.await(policy.Synced, "1")
	s.throttled.Store(true)
	b.awaitProblem("429")
	asked := len(s.seen())
	for range 3 {
		b.awaitRepair()
	}
	require.Len(t, s.seen(), asked)
	s.throttled.Store(false)
	b.push("2", configMap("a", "2"))
	b.await(policy.Synced, "2")
}

func TestAnOldRevisionIsRefusedBeforeItsLayers(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	s := b.spy()
	old := b.pushTo("stable", "old")
	b.pushTo("stable", "new")
	b.once(0)
	from := len(s.seen())
	b.moveTag(old)
	b.requireRefusedDowngrade("new")
	blobs := slices.DeleteFunc(s.seen()[from:], func(r string) bool { return !strings.Contains(r, "/blobs/") })
	require.Len(t, blobs, 1, "the signature's payload")
}

func TestTheDownloadWindowHoldsLayersOnly(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 100ms")
	s, later := b.spy(), time.Now().UTC().Add(3*time.Hour)
	b.edit("keys:", fmt.Sprintf("download: {window: %s-%s UTC, rateLimit: 1MB/s}\nkeys:", later.Format("15:04"),
		later.Add(time.Hour).Format("15:04")))
	b.push("1", configMap("a", "1"))
	b.run(0, "run", "--once")
	b.start()
	waiting := b.await(policy.Waiting, "").Waiting
	require.Equal(t, policy.ForDownload, waiting.For)
	require.Equal(t, later.Truncate(time.Minute), waiting.Until)
	b.run(0, "sync")
	s.awaitOnly(b, "HEAD /manifests/stable")
	require.Empty(t, b.uid("ConfigMap/$NS/a"))

	b.run(0, "sync", "--now")
	b.await(policy.Synced, "1")
	b.push("2", configMap("a", "2"))
	b.await(policy.Waiting, "1")
	b.edit(later.Format("15:04")+"-", time.Now().UTC().Add(-time.Minute).Format("15:04")+"-")
	b.run(0, "reload")
	b.await(policy.Synced, "2")
}

func TestADamagedLayerIsNotDownloadedAtEachPoll(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 100ms")
	s := b.spy()
	b.pushLarge("1", 50_000)
	manifest := shell(t, b.dir, testenv.NeedProgram(t, "crane")+" manifest "+strings.TrimPrefix(b.url, "oci://"))
	layer := registry.BlobFile(manifest[strings.LastIndex(manifest, "sha256:"):][:71])
	good := contents(t, layer)
	require.NoError(t, os.WriteFile(layer, make([]byte, len(good)), 0o600))
	b.start()
	b.awaitProblem(problem.DigestMismatch)
	s.awaitOnly(b, "HEAD /manifests/stable")
	require.NoError(t, os.WriteFile(layer, []byte(good), 0o600))
	b.await(policy.Synced, "1")
}

func TestAFixDoesNotWaitForTheDownloadThatItReplaces(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 200ms")
	b.edit("keys:", "download: {rateLimit: 10kB/s}\nkeys:")
	b.pushLarge("1", 5_000_000)
	b.start()
	b.awaitPulled(1)
	b.pushLarge("2", 4_000_000)
	b.eventually(func() error {
		progress := b.bundle().Progress
		return is("pulling the second", progress != nil && progress.Total < 5_000_000, true)
	})
	b.push("3", configMap("a", "3"))
	b.run(0, "sync")
	b.await(policy.Synced, "3")
}

func TestALayerThatCannotBeResumedIsNotBegunAtEachPoll(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 100ms")
	s := b.spy()
	s.noRanges.Store(true)
	link := newLink(t, s.host)
	link.Set(testenv.Faults{CutEvery: 300_000})
	b.edit(s.host, link.Host)
	b.pushLarge("1", 1_000_000)
	b.start()
	b.awaitProblem("cannot resume")
	b.eventually(func() error {
		all := s.seen()
		return is("five polls in a row", len(slices.Compact(all[max(0, len(all)-5):])), 1)
	})
}
