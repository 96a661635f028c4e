package e2e

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/source"
)

// testFleet is a test's fleet, seen from its publisher. In its texts $APP stands for a bundle's repository.
type testFleet struct {
	*box
	cluster                     *testenv.Cluster
	registry                    *testenv.Registry
	app, channel, list, reports string
	// key is the prefix of the pair that it signs with.
	key string
}

func newTestFleet(t testing.TB, c *testenv.Cluster, r *testenv.Registry) *testFleet {
	t.Helper()
	f := &testFleet{box: newBox(t, c, r, ""), cluster: c, registry: r}
	base := "oci://" + r.Host + "/" + f.name
	f.app = base + "/pos"
	f.channel = base + "/shops:stable"
	f.list = base + "/shops:keys"
	f.reports = base + "/reports"
	f.key = f.newKey("k1")
	f.newKey("root")
	return f
}

// newKey makes a pair with no password, which is quick to open.
func (f *testFleet) newKey(name string) string {
	f.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(f, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(f, err)
	require.NoError(f, os.WriteFile(f.path(name+".key"),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
	require.NoError(f, os.WriteFile(f.path(name+".pub"), keys.EncodePublic(private.Public()), 0o600))
	return name
}

func (f *testFleet) signer(name string) crypto.Signer {
	text, err := os.ReadFile(f.path(name + ".key"))
	require.NoError(f, err)
	key, err := keys.ParsePrivate(text, nil)
	require.NoError(f, err)
	return key
}

// newSite returns a box that follows the channel, with more top-level keys. An empty name is the box's own.
func (f *testFleet) newSite(name, more string) *box {
	b := newBox(f.TB, f.cluster, f.registry, "")
	f.setUp(b, name, more)
	return b
}

func (f *testFleet) setUp(b *box, name, more string) {
	kubeconfig, err := b.user.Kubeconfig()
	require.NoError(f, err)
	lines := []string{"site: " + cmp.Or(name, b.name), "stateDir: state", "kubeconfig: " + kubeconfig, f.fill(more)}
	for key, value := range map[string]string{
		"keys": f.path("k1.pub"), "rootKeys": f.path("root.pub"), "report": "{url: " + f.reports + "}",
		"channels": "[{url: \"" + f.channel +
			"\", interval: 500ms}]", "defaults": "{namespace: $NS, createNamespace: true}",
	} {
		if !strings.Contains("\n"+more, "\n"+key+":") {
			lines = append(lines, key+": "+value)
		}
	}
	require.NoError(f, os.WriteFile(b.path("config.new"), []byte(b.expand(strings.Join(lines, "\n")+"\n")), 0o600))
	require.NoError(f, os.Rename(b.path("config.new"), b.path("config.yaml")))
}

func (f *testFleet) fill(text string) string { return strings.ReplaceAll(text, "$APP", f.app) }

// release pushes a revision, and returns its address with the digest.
func (f *testFleet) release(version string, documents ...string) string {
	f.Helper()
	cmd := f.command("push", "-", f.app+":"+version, "--key", f.key+".key")
	cmd.Stdin = strings.NewReader(strings.Join(documents, "\n---\n"))
	words := strings.Fields(exitsWith(f, 0, cmd))
	return "oci://" + words[len(words)-1]
}

func (f *testFleet) publish(text string, flags ...string) string {
	f.Helper()
	return f.tryPublish(0, text, flags...)
}

func (f *testFleet) tryPublish(code int, text string, flags ...string) string {
	f.Helper()
	return exitsWith(f, code, f.publishing(text, flags...))
}

func (f *testFleet) publishing(text string, flags ...string) *exec.Cmd {
	require.NoError(f, os.WriteFile(f.path("channel.yaml"), []byte("reports: "+f.reports+"\n"+f.fill(text)), 0o600))
	return f.command(append([]string{"channel", "push", "channel.yaml", f.channel, "--key", f.key + ".key"},
		flags...)...)
}

func (f *testFleet) runChannel(code int, verb string, flags ...string) string {
	f.Helper()
	return f.run(code, append([]string{"channel", verb, f.channel, "--key", f.key + ".key"}, flags...)...)
}

// forge signs a channel that `channel push` would not write. The text is the rest of its fields.
func (f *testFleet) forge(key string, sequence uint64, text string) {
	f.Helper()
	ref, err := source.ParseRef(f.channel)
	require.NoError(f, err)
	document := fmt.Sprintf(`{"format": 1, "address": %q, "sequence": %d, %s}`, f.channel, sequence, text)
	_, err = source.NewClient(source.Options{}).Push(f.Context(), ref, source.Bundle{
		Files: map[string][]byte{"channel.json": []byte(document)}, Metadata: source.Metadata{Name: channel.SignedName},
		Keys: []crypto.Signer{f.signer(key)},
	})
	require.NoError(f, err)
}

// rotate publishes a list of keys, and keeps it as keys-NUMBER.json.
func (f *testFleet) rotate(number int, names ...string) {
	f.Helper()
	args := []string{"keys", "sign", f.list, "--key", "root.key", "--number", fmt.Sprint(number)}
	for _, name := range names {
		args = append(args, name+".pub")
	}
	file := fmt.Sprintf("keys-%d.json", number)
	require.NoError(f, os.WriteFile(f.path(file), []byte(f.run(0, args...)), 0o600))
	f.run(0, "keys", "push", file)
}

func (f *testFleet) crane(args ...string) string {
	f.Helper()
	for i := range args {
		args[i] = strings.TrimPrefix(args[i], "oci://")
	}
	cmd := exec.Command(testenv.NeedProgram(f, "crane"), args...)
	var stderr strings.Builder
	cmd.Env = []string{"HOME=" + f.dir}
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(f, err, "crane %v: %s", args, &stderr)
	return strings.TrimSpace(string(out))
}

// retag points a tag to a digest of its repository, as whoever can write to the registry could.
func (f *testFleet) retag(url, digest string) {
	f.Helper()
	at := strings.LastIndex(url, ":")
	f.crane("tag", url[:at]+"@"+digest, url[at+1:])
}

func (f *testFleet) view(flags ...string) (view overview.View) {
	f.Helper()
	out, err := f.command(append([]string{"fleet", f.reports, "-o", "json"}, flags...)...).Output()
	require.NoError(f, err)
	require.NoError(f, json.Unmarshal(out, &view))
	return view
}

// awaitSummary waits until the fleet's summary is want: "VERSION STATE COUNT", with commas between.
func (f *testFleet) awaitSummary(want string, flags ...string) {
	f.Helper()
	f.eventually(func() error {
		var got []string
		for _, g := range f.view(flags...).Summary {
			got = append(got, fmt.Sprint(g.Version, " ", g.State, " ", g.Sites))
		}
		slices.Sort(got)
		return is("the summary", strings.Join(got, ", "), want)
	})
}

func (f *testFleet) awaitCondition(site string, want overview.Condition, flags ...string) (found *overview.Site) {
	f.Helper()
	f.eventually(func() error {
		sites := f.view(append(flags, "--site", site)...).Sites
		if len(sites) != 1 {
			return fmt.Errorf("%d sites are named %s", len(sites), site)
		}
		found = sites[0]
		return is("the condition, for "+found.Reason+",", found.Condition, want)
	})
	return found
}

// awaitSequence waits until a daemon has taken the channel.
func (b *box) awaitSequence(sequence uint64) {
	b.Helper()
	b.eventually(func() error { return is("the sequence", b.site().Channels[0].Sequence, sequence) })
}

// once runs `tender run --once`, and returns the status after it.
func (b *box) once(code int) (site status.Site) {
	b.Helper()
	cmd := b.command("run", "--once", "-o", "json")
	var log strings.Builder
	cmd.Stderr = &log
	out, _ := cmd.Output()
	require.Equal(b, code, cmd.ProcessState.ExitCode(), "%s\n%s", out, log.String())
	require.NoError(b, json.Unmarshal(out, &site))
	return site
}

func codesOf(problems []status.Problem) (codes []string) {
	for _, p := range problems {
		codes = append(codes, p.Code)
	}
	return codes
}
