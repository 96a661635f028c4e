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

// estate is a test's fleet, seen from its publisher. In its texts $APP stands for a bundle's repository.
type estate struct {
	*box
	cluster                     *testenv.Cluster
	registry                    *testenv.Registry
	app, channel, list, reports string
	// key is the prefix of the pair that it signs with.
	key string
}

func newEstate(t testing.TB, c *testenv.Cluster, r *testenv.Registry) *estate {
	t.Helper()
	e := &estate{box: newBox(t, c, r, ""), cluster: c, registry: r}
	base := "oci://" + r.Host + "/" + e.name
	e.app = base + "/pos"
	e.channel = base + "/shops:stable"
	e.list = base + "/shops:keys"
	e.reports = base + "/reports"
	e.key = e.newKey("k1")
	e.newKey("root")
	return e
}

// newKey makes a pair with no password, which is quick to open.
func (e *estate) newKey(name string) string {
	e.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(e, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(e, err)
	require.NoError(e, os.WriteFile(e.path(name+".key"),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
	require.NoError(e, os.WriteFile(e.path(name+".pub"), keys.EncodePublic(private.Public()), 0o600))
	return name
}

func (e *estate) signer(name string) crypto.Signer {
	text, err := os.ReadFile(e.path(name + ".key"))
	require.NoError(e, err)
	key, err := keys.ParsePrivate(text, nil)
	require.NoError(e, err)
	return key
}

// newSite returns a box that follows the channel, with more top-level keys. An empty name is the box's own.
func (e *estate) newSite(name, more string) *box {
	b := newBox(e.TB, e.cluster, e.registry, "")
	e.setUp(b, name, more)
	return b
}

func (e *estate) setUp(b *box, name, more string) {
	kubeconfig, err := b.user.Kubeconfig()
	require.NoError(e, err)
	lines := []string{"site: " + cmp.Or(name, b.name), "stateDir: state", "kubeconfig: " + kubeconfig, e.fill(more)}
	for key, value := range map[string]string{
		"keys": e.path("k1.pub"), "rootKeys": e.path("root.pub"), "report": "{url: " + e.reports + "}",
		"channels": "[{url: \"" + e.channel +
			"\", interval: 500ms}]", "defaults": "{namespace: $NS, createNamespace: true}",
	} {
		if !strings.Contains("\n"+more, "\n"+key+":") {
			lines = append(lines, key+": "+value)
		}
	}
	require.NoError(e, os.WriteFile(b.path("config.new"), []byte(b.expand(strings.Join(lines, "\n")+"\n")), 0o600))
	require.NoError(e, os.Rename(b.path("config.new"), b.path("config.yaml")))
}

func (e *estate) fill(text string) string { return strings.ReplaceAll(text, "$APP", e.app) }

// release pushes a revision, and returns its address with the digest.
func (e *estate) release(version string, documents ...string) string {
	e.Helper()
	cmd := e.command("push", "-", e.app+":"+version, "--key", e.key+".key")
	cmd.Stdin = strings.NewReader(strings.Join(documents, "\n---\n"))
	words := strings.Fields(exitsWith(e, 0, cmd))
	return "oci://" + words[len(words)-1]
}

func (e *estate) publish(text string, flags ...string) string {
	e.Helper()
	return e.tryPublish(0, text, flags...)
}

func (e *estate) tryPublish(code int, text string, flags ...string) string {
	e.Helper()
	return exitsWith(e, code, e.publishing(text, flags...))
}

func (e *estate) publishing(text string, flags ...string) *exec.Cmd {
	require.NoError(e, os.WriteFile(e.path("channel.yaml"), []byte("reports: "+e.reports+"\n"+e.fill(text)), 0o600))
	return e.command(append([]string{"channel", "push", "channel.yaml", e.channel, "--key", e.key + ".key"},
		flags...)...)
}

func (e *estate) steer(code int, verb string, flags ...string) string {
	e.Helper()
	return e.run(code, append([]string{"channel", verb, e.channel, "--key", e.key + ".key"}, flags...)...)
}

// forge signs a channel that `channel push` would not write. The text is the rest of its fields.
func (e *estate) forge(key string, sequence uint64, text string) {
	e.Helper()
	ref, err := source.ParseRef(e.channel)
	require.NoError(e, err)
	document := fmt.Sprintf(`{"format": 1, "address": %q, "sequence": %d, %s}`, e.channel, sequence, text)
	_, err = source.NewClient(source.Options{}).Push(e.Context(), ref, source.Bundle{
		Files: map[string][]byte{"channel.json": []byte(document)}, Metadata: source.Metadata{Name: channel.SignedName},
		Keys: []crypto.Signer{e.signer(key)},
	})
	require.NoError(e, err)
}

// rotate publishes a list of keys, and keeps it as keys-NUMBER.json.
func (e *estate) rotate(number int, names ...string) {
	e.Helper()
	args := []string{"keys", "sign", e.list, "--key", "root.key", "--number", fmt.Sprint(number)}
	for _, name := range names {
		args = append(args, name+".pub")
	}
	file := fmt.Sprintf("keys-%d.json", number)
	require.NoError(e, os.WriteFile(e.path(file), []byte(e.run(0, args...)), 0o600))
	e.run(0, "keys", "push", file)
}

func (e *estate) crane(args ...string) string {
	e.Helper()
	for i := range args {
		args[i] = strings.TrimPrefix(args[i], "oci://")
	}
	cmd := exec.Command(testenv.NeedProgram(e, "crane"), args...)
	var stderr strings.Builder
	cmd.Env = []string{"HOME=" + e.dir}
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(e, err, "crane %v: %s", args, &stderr)
	return strings.TrimSpace(string(out))
}

// retag points a tag to a digest of its repository, as whoever can write to the registry could.
func (e *estate) retag(url, digest string) {
	e.Helper()
	at := strings.LastIndex(url, ":")
	e.crane("tag", url[:at]+"@"+digest, url[at+1:])
}

func (e *estate) view(flags ...string) (view overview.View) {
	e.Helper()
	out, err := e.command(append([]string{"fleet", e.reports, "-o", "json"}, flags...)...).Output()
	require.NoError(e, err)
	require.NoError(e, json.Unmarshal(out, &view))
	return view
}

// awaitSummary waits until the fleet's summary is want: "VERSION STATE COUNT", with commas between.
func (e *estate) awaitSummary(want string, flags ...string) {
	e.Helper()
	e.eventually(func() error {
		var got []string
		for _, g := range e.view(flags...).Summary {
			got = append(got, fmt.Sprint(g.Version, " ", g.State, " ", g.Sites))
		}
		slices.Sort(got)
		return is("the summary", strings.Join(got, ", "), want)
	})
}

func (e *estate) awaitCondition(site string, want overview.Condition, flags ...string) (found *overview.Site) {
	e.Helper()
	e.eventually(func() error {
		sites := e.view(append(flags, "--site", site)...).Sites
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
