package publisher

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

func newKey(seed byte) crypto.Signer {
	return ed25519.NewKeyFromSeed(append(make([]byte, ed25519.SeedSize-1), seed))
}

// fixture is a registry that can pause a publisher before each of its steps.
type fixture struct {
	*testing.T
	host  string
	blobs source.Blobs
	// old and next are the two revisions of the bundle pos, with their digests.
	old, next string

	mu       sync.Mutex
	actors   map[string]*actor
	channels int
}

func newFixture(t *testing.T) *fixture {
	db, err := store.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	b := &fixture{T: t, blobs: db.Blobs(), actors: map[string]*actor{}}
	inner := testenv.EmbeddedRegistry()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a := b.actorOf(r); a == nil || !isStep(r) || a.await() {
			inner.Config.Handler.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusGone)
		}
	}))
	t.Cleanup(func() {
		front.Close()
		inner.Close()
		require.NoError(t, db.Close())
	})
	b.host = front.Listener.Addr().String()
	b.old = b.release("1.0.0", "1.0.0", time.Unix(1, 0))
	b.next = b.release("2.0.0", "2.0.0", time.Unix(2, 0))
	return b
}

// isStep is true of the requests whose order the protocol depends on: writes of a mark or the tag, and lists.
func isStep(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/tags/list") ||
		(r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/stable"))
}

func (b *fixture) actorOf(r *http.Request) *actor {
	b.mu.Lock()
	defer b.mu.Unlock()
	name, _, _ := strings.Cut(r.UserAgent(), " ")
	return b.actors[name]
}

func (b *fixture) release(tag, version string, created time.Time) string {
	return b.pushRelease(tag, version, created, newKey(0))
}

// moveTag points a tag at a release, and signs nothing.
func (b *fixture) moveTag(tag, version string, created time.Time) {
	b.pushRelease(tag, version, created)
}

func (b *fixture) pushRelease(tag, version string, created time.Time, keys ...crypto.Signer) string {
	bundle := source.Bundle{
		Files:    map[string][]byte{"a.yaml": []byte(version)},
		Metadata: source.Metadata{Version: version, Created: created},
		Keys:     keys,
	}
	ref := source.Ref{Host: b.host, Repository: "pos", Tag: tag}
	ref, err := source.NewClient(source.Options{}).Push(b.Context(), ref, bundle)
	require.NoError(b, err)
	return ref.String()
}

// newChannel returns the publisher of a channel that does not exist yet, and to which no site reports.
func (b *fixture) newChannel() Publisher {
	b.channels++
	return as("tender", Publisher{
		Ref:  source.Ref{Host: b.host, Repository: fmt.Sprint("shops-", b.channels), Tag: "stable"},
		Keys: []crypto.Signer{newKey(0)}, Blobs: b.blobs, Note: func(string) {},
		Reports: func(context.Context, string, *overview.Keyring) ([]*overview.Site, error) { return nil, nil },
	})
}

// as returns the publisher with connections of its own, which the registry knows by name.
func as(name string, p Publisher) Publisher {
	p.Client = source.NewClient(source.Options{UserAgent: name})
	p.Host = registry.NewHost(p.Ref.Host, registry.Config{}, registry.Link{UserAgent: name, StallTimeout: time.Minute})
	return p
}

func (b *fixture) file(percent float64) *channel.Document {
	rollout := &channel.Rollout{URL: b.next, Percent: percent, Sites: []string{"shop"}}
	return &channel.Document{
		Publisher: channel.Notes{Reports: "oci://" + b.host + "/reports"},
		Bundles:   []channel.Entry{{Name: "pos", URL: b.old, Rollout: rollout}},
	}
}

func (b *fixture) push(p Publisher, file *channel.Document) State {
	b.Helper()
	pushed, err := p.Push(b.Context(), file, PushOptions{})
	require.NoError(b, err)
	return pushed.State
}

// retag points the channel's tag to a digest, as a careless person or a lagging replica would.
func (b *fixture) retag(p Publisher, digest string) {
	require.NoError(b, p.Host.Writable(p.Ref.Repository).Tag(b.Context(), digest, p.Ref.Tag))
}

// actor is a command that takes a step only when the test lets it.
type actor struct {
	arrived chan struct{}
	granted chan bool
	done    chan struct{}
	// err is set once done is closed.
	err error
}

// start returns when the command has come to its first step.
func (b *fixture) start(name string, p Publisher, command func(Publisher) error) *actor {
	a := &actor{arrived: make(chan struct{}), granted: make(chan bool), done: make(chan struct{})}
	b.mu.Lock()
	b.actors[name] = a
	b.mu.Unlock()
	go func() {
		defer close(a.done)
		a.err = command(as(name, p))
	}()
	a.waitForStep()
	b.Cleanup(a.kill)
	return a
}

func (a *actor) await() (goesOn bool) {
	a.arrived <- struct{}{}
	return <-a.granted
}

func (a *actor) waitForStep() {
	select {
	case <-a.arrived:
	case <-a.done:
	}
}

// answer reports false if the command has ended before it.
func (a *actor) answer(goesOn bool) bool {
	select {
	case a.granted <- goesOn:
		a.waitForStep()
		return true
	case <-a.done:
		return false
	}
}

// run reports whether the command had that many steps left.
func (a *actor) run(steps int) bool {
	for range steps {
		if !a.answer(true) {
			return false
		}
	}
	return true
}

func (a *actor) finish() error {
	for a.answer(true) {
		continue
	}
	return a.err
}

// kill lets no further step reach the registry.
func (a *actor) kill() {
	for a.answer(false) {
		continue
	}
}
