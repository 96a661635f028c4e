// Package e2e drives the built binary against a real API server and registry.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/internal/trust/keys"
)

var (
	scratch, binary, privateKey, publicKey string
	cluster                                *testenv.Cluster
	registry                               *testenv.Registry
	boxes                                  atomic.Int32
)

// common is what tests here may use without asking. A test asks for anything else with testenv.Need.
var common = []testenv.Part{
	testenv.ControlPlane,
	testenv.Distribution,
	testenv.OnPath("go", "bash", "sh", "tar", "git", "openssl"),
	testenv.Tool("kubectl", "cosign2", "cosign3", "oras", "crane", "helm", "helm3", "kustomize", "sops", "age-keygen"),
}

func TestMain(m *testing.M) {
	missing := testenv.Check(common...)
	if testenv.IsFailure(missing) {
		fmt.Fprintln(os.Stderr, missing)
		os.Exit(1)
	}
	testenv.ReportLeftOut("e2e", missing)
	if missing != nil {
		return
	}
	dir, err := os.MkdirTemp("", "e2e-")
	if err == nil {
		err = setUp(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	defer cluster.Stop()
	defer registry.Stop()
	m.Run()
}

func setUp(dir string) (err error) {
	scratch = dir
	if binary, err = testenv.BuildTender(dir); err != nil {
		return err
	}
	if registry, err = testenv.StartRegistry(filepath.Join(dir, "registry"), testenv.RegistryOptions{}); err != nil {
		return err
	}
	if cluster, err = testenv.StartCluster(filepath.Join(dir, "cluster")); err != nil {
		return err
	}
	private, public, err := keys.Generate(nil)
	privateKey = filepath.Join(dir, "cosign.key")
	publicKey = filepath.Join(dir, "cosign.pub")
	return errors.Join(err, os.WriteFile(privateKey, private, 0o600), os.WriteFile(publicKey, public, 0o600))
}

// box is one site with one bundle. The bundle, its repository and its Namespace
// share a name, for which $NS stands in documents and object names.
type box struct {
	testing.TB
	name, dir, url string
	user           testenv.User
	objects        testenv.Objects
	daemon         *testenv.Process
	// host, if set, runs the commands on the box, in place of this machine.
	host host
	env  []string
}

func newBox(t testing.TB, c *testenv.Cluster, r *testenv.Registry, settings string) *box {
	t.Helper()
	name := fmt.Sprint("box", boxes.Add(1))
	b := &box{
		TB: t, name: name, dir: t.TempDir(), url: "oci://" + r.Host + "/" + name +
			":stable", user: c.NewAgent(), objects: c.Objects(),
	}
	b.configure(settings)
	t.Cleanup(func() {
		b.daemon.Stop(os.Kill)
		if b.daemon != nil && strings.Contains(b.daemon.Log(), "DATA RACE") {
			t.Error("the daemon has a data race")
		}
		if t.Failed() && b.daemon != nil {
			t.Log(b.daemon.Log())
		}
	})
	return b
}

func (b *box) path(name string) string   { return filepath.Join(b.dir, name) }
func (b *box) expand(text string) string { return strings.ReplaceAll(text, "$NS", b.name) }

// configure writes the config, with the bundle's settings as YAML pairs.
func (b *box) configure(settings string) {
	kubeconfig, err := b.user.Kubeconfig()
	require.NoError(b, err)
	text := fmt.Sprintf("site: test\nstateDir: state\nkubeconfig: %s\nkeys: [%s]\n"+
		"defaults: {namespace: $NS, createNamespace: true}\nbundles:\n- {name: $NS, url: %q, %s}\n",
		kubeconfig, publicKey, b.url, settings)
	require.NoError(b, os.WriteFile(b.path("config.yaml"), []byte(b.expand(text)), 0o600))
}

func (b *box) command(args ...string) *exec.Cmd {
	if b.host != nil && args[0] != "push" {
		return b.host.Command(append([]string{"tender"}, args...)...)
	}
	cmd := exec.Command(binary, args...)
	cmd.Dir = b.dir
	cmd.Env = append([]string{
		"HOME=" + b.dir, "COSIGN_PASSWORD=", "GORACE=atexit_sleep_ms=0", "TENDER_CONFIG=config.yaml", "PATH=" +
			b.path("bin"),
	}, b.env...)
	return cmd
}

// run asserts the exit code, and returns both streams.
func (b *box) run(code int, args ...string) string {
	b.Helper()
	return exitsWith(b, code, b.command(args...))
}

func exitsWith(t testing.TB, code int, cmd *exec.Cmd) string {
	t.Helper()
	out, _ := cmd.CombinedOutput()
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "%v:\n%s", cmd.Args, out)
	return string(out)
}

func (b *box) push(version string, documents ...string) {
	b.Helper()
	b.pushWith([]string{"--version", version}, documents...)
}

func (b *box) pushWith(flags []string, documents ...string) {
	b.Helper()
	cmd := b.command(append([]string{"push", "-", b.url, "--key", privateKey}, flags...)...)
	cmd.Stdin = strings.NewReader(b.expand(strings.Join(documents, "\n---\n")))
	out, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s", out)
}

func (b *box) start() {
	b.Helper()
	var err error
	b.daemon, err = testenv.Start(b.command("run"), b.path("tender.log"))
	require.NoError(b, err)
	b.eventually(func() error { return is("the daemon", b.site().Daemon, status.Running) })
}

// whileSuspended makes several changes with the daemon suspended. It follows its files, and
// would otherwise be free to act between any two of them.
func (b *box) whileSuspended(changes func()) {
	b.Helper()
	require.NoError(b, b.daemon.Signal(syscall.SIGSTOP))
	changes()
	require.NoError(b, b.daemon.Signal(syscall.SIGCONT))
}

func (b *box) site() (site status.Site) {
	b.Helper()
	require.NoError(b, json.Unmarshal([]byte(b.run(0, "status", "-o", "json")), &site))
	return site
}

func (b *box) bundle() status.Bundle { return b.site().Bundles[0] }

func (b *box) history() []status.Run {
	var history status.History
	require.NoError(b, json.Unmarshal([]byte(b.run(0, "history", b.name, "-o", "json")), &history))
	return history.Runs
}

func (b *box) eventually(try func() error) {
	b.Helper()
	require.NoError(b, testenv.Until(b.Context(), 2*time.Minute, try))
}

func is[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, not %v", what, got, want)
	}
	return nil
}

// await waits for the bundle's state and running version.
func (b *box) await(state policy.State, version string) (found status.Bundle) {
	b.Helper()
	b.eventually(func() error {
		found = b.bundle()
		running := ""
		if found.Running != nil {
			running = found.Running.Version
		}
		if err := errors.Join(is("the state", found.State, state), is("the version", running, version)); err != nil {
			return fmt.Errorf("%w: %v", err, found.Problems)
		}
		return nil
	})
	return found
}

func (b *box) awaitProblem(code string) {
	b.Helper()
	b.eventually(func() error {
		out := b.run(0, "status")
		return is("the problem in\n"+out, strings.Contains(out, code), true)
	})
}

// uid returns an object's UID, or "" if there is none.
func (b *box) uid(id string) string {
	b.Helper()
	object, err := b.objects.Get(b.Context(), b.expand(id))
	require.NoError(b, err)
	if object == nil {
		return ""
	}
	return string(object.GetUID())
}

func (b *box) awaitObject(id string, exists bool) {
	b.Helper()
	b.eventually(func() error { return is(id+" existing", b.uid(id) != "", exists) })
}

func (b *box) writes() int {
	writes, err := b.user.Writes()
	require.NoError(b, err)
	return len(writes)
}

func (b *box) storeFile() []byte {
	data, err := os.ReadFile(b.path("state/tender.db"))
	require.NoError(b, err)
	return bytes.Clone(data)
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {v: %q}}", name, value)
}

func configMaps(count int) []string {
	var all []string
	for i := range count {
		all = append(all, configMap(fmt.Sprint("c", i), "1"))
	}
	return all
}

func deployment(name, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s},
  spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}},
  spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, %[2]s}]}}}}`, name, container)
}

func ownRegistry(t testing.TB) *testenv.Registry {
	t.Helper()
	r, err := testenv.StartRegistry(t.TempDir(), testenv.RegistryOptions{})
	require.NoError(t, err)
	t.Cleanup(r.Stop)
	return r
}

func ownCluster(t testing.TB) *testenv.Cluster {
	t.Helper()
	c, err := testenv.StartCluster(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(c.Stop)
	return c
}

// value returns a field of an object as text, or "" if there is no such object.
func (b *box) value(id string, path ...string) string {
	b.Helper()
	object, err := b.objects.Get(b.Context(), b.expand(id))
	require.NoError(b, err)
	if object == nil {
		return ""
	}
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return fmt.Sprint(value)
}

// runs returns the history in short, the newest first.
func (b *box) runs() string {
	var all []string
	for _, run := range b.history() {
		all = append(all, run.Kind+" "+run.Outcome)
	}
	return strings.Join(all, ", ")
}
