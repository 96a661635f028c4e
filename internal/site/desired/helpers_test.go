package desired_test

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/store"
)

const (
	siteName = "shop-7"
	// The addresses of two channels.
	stable = "oci://registry.invalid/shops:stable"
	pilot  = "oci://registry.invalid/pilots:stable"

	// The lines that the tests make their configs of.
	followStable = "channels: [{url: '" + stable + "'}]\n"
	followBoth   = "channels: [{url: '" + stable + "'}, {url: '" + pilot + "'}]\n"
	inNorth      = "variables: {region: north}\n"
	ownPOS       = "bundles: [{name: pos, url: 'oci://registry.invalid/pos:local'}]\n"
)

// The digests of two revisions of a bundle.
var (
	v1 = "sha256:" + strings.Repeat("1", 64)
	v2 = "sha256:" + strings.Repeat("2", 64)
)

// records is a store in memory.
type records struct {
	feeds  map[string]store.Feed
	states map[string]store.State
	// unreadable names a feed or a bundle whose record cannot be read.
	unreadable string
}

func (r *records) Feed(name string) (store.Feed, error) { return r.feeds[name], r.check(name) }

func (r *records) State(bundle string) (store.State, error) { return r.states[bundle], r.check(bundle) }

func (r *records) check(name string) error {
	if name == r.unreadable {
		return os.ErrPermission
	}
	return nil
}

// fixture is one site's folder and store. The site's config trusts the key "release".
type fixture struct {
	*records
	t    *testing.T
	dir  string
	keys map[string]*ecdsa.PrivateKey
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{
		records: &records{feeds: map[string]store.Feed{}, states: map[string]store.State{}},
		t:       t,
		dir:     t.TempDir(),
		keys:    map[string]*ecdsa.PrivateKey{},
	}
	for _, name := range []string{"release", "other", "root"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(f.dir, name+".pub"), keys.EncodePublic(key.Public()), 0o600))
		f.keys[name] = key
	}
	return f
}

func (f *fixture) publicKeys(names ...string) (public []crypto.PublicKey) {
	for _, name := range names {
		public = append(public, f.keys[name].Public())
	}
	return public
}

func (f *fixture) fingerprints(names ...string) []string {
	return cosign.Fingerprints(f.publicKeys(names...)...)
}

// config parses the given lines, with the site's name and its top-level keys added.
func (f *fixture) config(lines string) *config.Config {
	f.t.Helper()
	text := "site: " + siteName + "\nkeys: [release.pub]\n" + lines
	cfg, err := config.Parse(filepath.Join(f.dir, "config.yaml"), []byte(text))
	require.NoError(f.t, err)
	return cfg
}

func (f *fixture) resolve(configLines string) *desired.Site {
	f.t.Helper()
	cfg := f.config(configLines)
	site, err := desired.Resolve(cfg, cfg.ReadKeys(), f.records)
	require.NoError(f.t, err)
	return site
}

// publish stores a state of a channel that has the given entries.
func (f *fixture) publish(url string, entries ...channel.Entry) {
	f.publishDocument(url, channel.Document{Bundles: entries})
}

// publishDocument stores the next state of a channel, signed by the key "release".
func (f *fixture) publishDocument(url string, document channel.Document) {
	f.editFeed(url, func(feed *store.Feed) {
		feed.Sequence++
		document.Address = url
		document.Sequence = feed.Sequence
		feed.Document = document.JSON()
		feed.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256(feed.Document))
		feed.Site = siteName
	})
	f.sign(url, "release")
}

// sign replaces the signatures of a channel's stored state with cosign signatures by the named keys.
func (f *fixture) sign(url string, signers ...string) {
	const claim = `{"critical": {"type": "cosign container image signature", "image": {"docker-manifest-digest": %q}}}`
	payload := fmt.Appendf(nil, claim, f.feeds[url].Digest)
	sum := sha256.Sum256(payload)
	var signatures []cosign.Signature
	for _, name := range signers {
		value, err := ecdsa.SignASN1(rand.Reader, f.keys[name], sum[:])
		require.NoError(f.t, err)
		signatures = append(signatures, cosign.Signature{Payload: payload, Value: value})
	}
	f.editFeed(url, func(feed *store.Feed) { feed.Signatures = cosign.Encode(signatures) })
}

func (f *fixture) editFeed(name string, edit func(*store.Feed)) {
	feed := f.feeds[name]
	edit(&feed)
	f.feeds[name] = feed
}

func (f *fixture) editState(bundle string, edit func(*store.State)) {
	state := f.states[bundle]
	edit(&state)
	f.states[bundle] = state
}

// install records that a bundle runs under an entry of the channel stable.
func (f *fixture) install(entry channel.Entry) {
	encoded, err := json.Marshal(entry)
	require.NoError(f.t, err)
	f.editFeed(stable, func(feed *store.Feed) {
		if feed.LastEntries == nil {
			feed.LastEntries = map[string]json.RawMessage{}
		}
		feed.LastEntries[entry.Name] = encoded
		feed.KeptBundles = append(feed.KeptBundles, entry.Name)
	})
	f.editState(entry.Name, func(state *store.State) { state.Wanted.Channel = stable })
}

func revisionURL(digest string) string { return "oci://registry.invalid/pos@" + digest }

// pos returns an entry for a revision of the bundle pos.
func pos(digest string) channel.Entry { return channel.Entry{Name: "pos", URL: revisionURL(digest)} }

func withSelector(entry channel.Entry, selector string) channel.Entry {
	entry.Selector = selector
	return entry
}

// withSettings sets an entry's settings from a JSON object.
func (f *fixture) withSettings(entry channel.Entry, settings string) channel.Entry {
	entry.Settings = nil
	require.NoError(f.t, json.Unmarshal([]byte(settings), &entry.Settings))
	return entry
}

// withUnknownField returns an entry as a later release might write it.
func (f *fixture) withUnknownField(entry channel.Entry) channel.Entry {
	encoded, err := json.Marshal(entry)
	require.NoError(f.t, err)
	require.NoError(f.t, json.Unmarshal(append([]byte(`{"laterField": 1, `), encoded[1:]...), &entry))
	return entry
}

// outcome is what a Site says about the bundle pos. Its zero value means that the site has nothing to do with pos.
type outcome struct {
	// From is the channel that gives the bundle, or fromConfig.
	From, Digest string
	IsBlocked    bool
	InRollout    bool
	IsPending    bool
	IsRemoved    bool
	// Staged is a digest.
	Staged string
	// Refusal and Warnings are problem codes. Warnings are those of all channels.
	Refusal  string
	Warnings []string
}

const fromConfig = "config"

func outcomeOf(site *desired.Site) outcome {
	o := outcome{IsRemoved: site.Removal("pos") != nil}
	if b := site.Bundle("pos"); b != nil {
		o.From = cmp.Or(b.Delivery.Channel, fromConfig)
		o.Digest = b.Ref.Digest
		o.IsBlocked = b.BlockedReason != ""
		o.InRollout = b.Delivery.InRollout
	}
	if refusal := site.Refusal("pos"); refusal != nil {
		o.Refusal = refusal.Problem.Code
	}
	for _, staged := range site.Staged {
		o.Staged = staged.Ref.Digest
	}
	for _, c := range site.Channels {
		o.IsPending = o.IsPending || slices.Contains(c.PendingBundles, "pos")
		for _, warning := range c.Warnings {
			o.Warnings = append(o.Warnings, warning.Code)
		}
	}
	return o
}

// scenario is a row of a table test: what is stored, the config, and what must become of the bundle pos.
type scenario struct {
	store  func(f *fixture)
	config string
	want   outcome
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			s.store(f)
			site := f.resolve(s.config)
			require.Equal(t, s.want, outcomeOf(site))
			names := slices.Sorted(slices.Values(site.BundleNames()))
			require.Len(t, slices.Compact(names), len(site.Bundles), "two bundles have one name")
		})
	}
}
