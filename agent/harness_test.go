package agent

import (
	"context"
	"crypto"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/history"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/source"
)

// These tests run the whole daemon with a registry in the process, and with an engine that fails, hangs or panics
// on demand. The tests in e2e run it on a real API server.

// engine goes through the checkpoints of a sync, and writes nothing.
type engine struct {
	// With an empty inventory, the real engine's other methods make no request.
	*apply.Engine

	mu  sync.Mutex
	uid string
	// syncs has "bundle version mode" for each sync that is no repair, and "bundle delete" for each removal.
	syncs []string
	// faults has what happens after the writes of a version.
	faults map[string]func(context.Context) error
}

func (e *engine) ClusterUID(context.Context) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.uid, nil
}

func (e *engine) Sites(context.Context, []string) ([]string, error) { return nil, nil }

func (e *engine) Sync(ctx context.Context, request apply.Request) (apply.Result, error) {
	fault := e.record(request)
	for _, step := range []apply.Step{apply.Begun, apply.Written, apply.Succeeded, apply.Finished} {
		if err := request.Save(apply.Checkpoint{Step: step}); err != nil {
			return apply.Result{}, err
		}
		if step != apply.Written || fault == nil {
			continue
		}
		if err := fault(ctx); err != nil {
			return apply.Result{}, err
		}
	}
	return apply.Result{Health: apply.Healthy}, nil
}

func (e *engine) Delete(_ context.Context, request apply.Request, _ apply.DeleteOptions) (apply.Result, error) {
	e.mu.Lock()
	e.syncs = append(e.syncs, request.Owner.Bundle+" delete")
	e.mu.Unlock()
	return apply.Result{}, request.Save(apply.Checkpoint{Step: apply.Finished})
}

func (e *engine) record(request apply.Request) (fault func(context.Context) error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	version, _, _ := strings.Cut(request.Manifests[0].Origin, ".yaml")
	if request.Mode != apply.Repair {
		e.syncs = append(e.syncs, request.Owner.Bundle+" "+version+" "+history.KindOf(request.Mode))
	}
	return e.faults[version]
}

// takeSyncs returns the syncs since the last call.
func (e *engine) takeSyncs() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	syncs := e.syncs
	e.syncs = nil
	return syncs
}

func (e *engine) setFault(version string, fault func(context.Context) error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.faults[version] = fault
}

// hangAt has the syncs of a version wait until they are cancelled. The channel gets a value when one begins to.
func (e *engine) hangAt(version string) <-chan struct{} {
	waiting := make(chan struct{}, 100)
	e.setFault(version, func(ctx context.Context) error {
		waiting <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	})
	return waiting
}

// site is a box with a registry.
type site struct {
	*testing.T
	registry *httptest.Server
	// blocked, if set, holds up the requests for one bundle's manifest.
	blocked atomic.Pointer[blockage]
	engine  *engine
	setup   setup
	daemon  *daemon
}

const kubeconfigOfNoCluster = `{current-context: c, contexts: [{name: c, context: {cluster: c}}],
  clusters: [{name: c, cluster: {server: "http://127.0.0.1:1"}}]}`

func newSite(t *testing.T) *site {
	t.Parallel()
	idle, err := apply.New(&rest.Config{Host: "127.0.0.1:1"})
	require.NoError(t, err)
	// The control socket's path must be short, and that of t.TempDir has the test's name in it.
	dir, err := os.MkdirTemp("", "tender")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(kubeconfigOfNoCluster), 0o600))

	s := &site{
		T:      t,
		engine: &engine{Engine: idle, uid: "first", faults: map[string]func(context.Context) error{}},
		setup:  defaultSetup(Options{ConfigFile: filepath.Join(dir, "config.yaml")}),
	}
	s.startRegistry()
	s.setup.newEngine = func(*rest.Config) (cluster.Engine, error) { return s.engine, nil }
	t.Cleanup(s.stop)
	return s
}

type blockage struct {
	bundle         string
	arrived, ended chan struct{}
}

func (s *site) startRegistry() {
	embedded := testenv.EmbeddedRegistry()
	s.Cleanup(embedded.Close)
	s.registry = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b := s.blocked.Load(); b != nil && strings.HasPrefix(r.URL.Path, "/v2/"+b.bundle+"/manifests") {
			b.arrived <- struct{}{}
			select {
			case <-b.ended:
			case <-r.Context().Done():
			}
		}
		embedded.Config.Handler.ServeHTTP(w, r)
	}))
	s.Cleanup(s.registry.Close)
}

// block holds up the polls of a bundle until unblock. The channel gets a value when one arrives.
func (s *site) block(bundle string) (arrived <-chan struct{}, unblock func()) {
	b := &blockage{bundle, make(chan struct{}, 100), make(chan struct{})}
	s.blocked.Store(b)
	return b.arrived, func() {
		s.blocked.Store(nil)
		close(b.ended)
	}
}

func (s *site) ref(bundle string) source.Ref {
	return source.Ref{Host: s.registry.Listener.Addr().String(), Repository: bundle, Tag: "stable"}
}

// configure writes the config. Each bundle is its name, perhaps followed by a comma and more of its keys.
func (s *site) configure(bundles ...string) {
	text := "site: a\nstateDir: state\nkubeconfig: kubeconfig\ndefaults: {insecureSkipVerify: true}\nbundles:\n"
	for _, bundle := range bundles {
		name, _, _ := strings.Cut(bundle, ",")
		text += fmt.Sprintf("- {url: %q, name: %s}\n", s.ref(name), bundle)
	}
	require.NoError(s, os.WriteFile(s.setup.ConfigFile, []byte(text), 0o600))
}

// publish pushes a revision whose one file is named for the version.
func (s *site) publish(bundle, version string, keys ...crypto.Signer) source.Ref {
	files := map[string][]byte{version + ".yaml": []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")}
	revision := source.Bundle{Files: files, Keys: keys}
	ref, err := source.NewClient(source.Options{}).Push(s.Context(), s.ref(bundle), revision)
	require.NoError(s, err)
	return ref
}

func (s *site) start(bundles ...string) {
	s.configure(bundles...)
	s.startDaemon()
}

func (s *site) startDaemon() {
	var err error
	s.daemon, err = start(s.Context(), s.setup)
	require.NoError(s, err)
}

func (s *site) stop() {
	if s.daemon != nil {
		s.daemon.close()
		s.daemon = nil
	}
}

// do runs a command for one bundle, and returns that bundle's status.
func (s *site) do(verb control.Verb, bundle string) status.Bundle {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	after, err := s.daemon.api.Do(ctx, control.Request{Verb: verb, Name: bundle, For: time.Hour})
	require.NoError(s, err)
	return after.Bundles[0]
}

// poll fetches what is on offer, and does not wait for the reconciler.
func (s *site) poll(bundle string) {
	s.daemon.supervisor.Current().Workers(bundle).Fetcher.Poll(s.Context(), time.Now())
}
