package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

func fetchRows() []transitionRow {
	settings := newBundle("app")
	blobs := []string{"v2", "layer"}
	history := []store.AcceptedRevision{{Digest: "v2"}}
	downloading := func(s *store.State) { s.Poll = store.Poll{Deferred: "v2", Fetching: blobs} }
	refusing := func(s *store.State) { s.Poll = store.Poll{Refused: "v3", Problems: recorded(problem.Unsigned)} }
	contacted := func(s *store.State) { s.Poll = store.Poll{LastContact: noon} }
	withLocalValues := newBundle("app")
	withLocalValues.Local.Rendering = "values"
	withNewPath := newBundle("app")
	withNewPath.Local.Rendering = "values"
	withNewPath.Path = "overlay"
	withNewPath.Ref.Tag = "beta"

	return []transitionRow{
		{"a poll succeeds", downloading, Polled{Offered: "v1"}, asObservation, contacted},
		{"a poll ends a refusal", refusing, Polled{Offered: "v1"}, asObservation, contacted},
		{"a pinned digest needs no contact", nil, Polled{Offered: "v1", IsPinned: true}, asObservation, nil},
		{
			"a download waits for its window", downloading, Polled{Offered: "v3", IsDeferred: true}, asObservation,
			func(s *store.State) { s.Poll = store.Poll{LastContact: noon, Deferred: "v3", Fetching: blobs} },
		},
		{
			"a source is down", downloading, Polled{Problems: found(problem.SourceUnreachable)}, asObservation,
			func(s *store.State) { s.Poll.Problems = recorded(problem.SourceUnreachable) },
		},
		{
			"an offer is refused", nil, Polled{Offered: "v3", Problems: found(problem.Unsigned)}, asObservation,
			func(s *store.State) {
				refusing(s)
				s.Poll.LastContact = noon
			},
		},
		{
			"a source only lags", nil,
			Polled{Offered: "v0", Problems: found(problem.Downgrade), IsBehind: true}, asObservation,
			func(s *store.State) { s.Poll = store.Poll{LastContact: noon, Problems: recorded(problem.Downgrade)} },
		},
		{"a download ends", nil, Downloaded{}, asObservation, contacted},
		{
			"a source catches up with a file",
			func(s *store.State) { s.Imported = "v1" },
			SourceCaughtUp{}, asObservation,
			func(s *store.State) { s.Imported = "" },
		},
		{
			"a revision is arriving", nil, RevisionArriving{Blobs: blobs}, asObservation,
			func(s *store.State) { s.Poll.Fetching = blobs },
		},
		{
			"a revision is accepted",
			func(s *store.State) {
				downloading(s)
				s.Imported = "v1"
			},
			RevisionAccepted{Settings: settings, Digest: "v2", History: history}, asDurable,
			func(s *store.State) {
				s.Wanted.Digest = "v2"
				s.Accepted = history
				s.Imported = ""
				s.Poll = store.Poll{}
			},
		},
		{
			"an import ends a refusal", refusing,
			RevisionAccepted{Settings: settings, Digest: "v2", IsImported: true}, asDurable,
			func(s *store.State) {
				s.Wanted.Digest = "v2"
				s.Imported = "v2"
				s.Poll = store.Poll{}
			},
		},
		{
			"an import of the wanted revision is not ahead of the source", nil,
			RevisionAccepted{Settings: settings, Digest: "v1", IsImported: true}, asDurable, nil,
		},
		{
			"a revision is previewed", refusing, RevisionPreviewed{Settings: settings, Digest: "v2"}, asObservation,
			func(s *store.State) {
				s.Wanted.Digest = "v2"
				s.Poll = store.Poll{}
			},
		},
		{
			"a key is withdrawn", nil, SignaturesVerified{Problems: found(problem.KeyWithdrawn)}, asObservation,
			func(s *store.State) { s.Poll.Distrusted = recorded(problem.KeyWithdrawn) },
		},
		{
			"a signature with no time is remembered",
			func(s *store.State) { s.Accepted = []store.AcceptedRevision{{Digest: "v1"}} },
			SignaturesAdded{Digest: "v1", Publications: []source.Publication{{ID: "a"}, {ID: "b", At: noon}}},
			asBestEffort,
			func(s *store.State) { s.Accepted[0].Signatures = []string{"a"} },
		},
		{
			"the settings still give the good release", nil, SettingsSeen{Settings: withLocalValues}, asObservation,
			func(s *store.State) {
				s.Good.Local = "values"
				s.Good.Address = store.Address{URL: settings.Ref.String(), App: "app"}
			},
		},
		{"the settings give another release", nil, SettingsSeen{Settings: withNewPath}, asObservation, nil},
	}
}

func TestAChannelMustEarnTheRightToRemoveABundle(t *testing.T) {
	for name, c := range map[string]struct {
		state  store.State
		digest string
		dryRun apply.DryRun
		want   string
	}{
		"the bundle is new to the box":         {store.State{}, "v2", apply.NoDryRun, channelURL},
		"the channel names the running digest": {syncedStateWith(), "v1", apply.NoDryRun, channelURL},
		"the channel names another digest":     {syncedStateWith(), "v2", apply.NoDryRun, ""},
		"the entry is a dry run":               {syncedStateWith(), "v1", apply.ClientDryRun, ""},
		"the store was lost":                   {store.State{InventoryLost: true}, "v2", apply.NoDryRun, ""},
	} {
		settings := newBundle("app")
		settings.Delivery.Channel = channelURL
		settings.DryRun = c.dryRun
		assert.Equal(t, c.want, WantedOf(settings, c.state, c.digest).Channel, name)
	}
}

func TestIsAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		state store.State
		code  string
		want  bool
	}{
		"an unsigned offer":                   {syncedStateWith(), problem.Unsigned, true},
		"a source that is down":               {syncedStateWith(), problem.SourceUnreachable, false},
		"a source that lags":                  {syncedStateWith(), problem.Downgrade, false},
		"a source that lags behind a file":    {store.State{Imported: "v1"}, problem.Downgrade, true},
		"nothing was ever published":          {store.State{}, problem.SourceNotFound, true},
		"a 404 from a source that has served": {syncedStateWith(), problem.SourceNotFound, false},
	} {
		assert.Equal(t, c.want, IsAnswer(c.state, c.code, ""), name)
	}
}

func TestWhichPollsLeaveABundlesObjectsUnknown(t *testing.T) {
	refused := func(digest, code string) store.Poll { return store.Poll{Refused: digest, Problems: recorded(code)} }
	for name, c := range map[string]struct {
		poll                    store.Poll
		isPending, isUnverified bool
	}{
		"nothing new":          {store.Poll{}, false, false},
		"a download":           {store.Poll{Fetching: []string{"v2"}}, true, false},
		"a deferred download":  {store.Poll{Deferred: "v2"}, true, false},
		"an unsigned revision": {refused("v2", problem.Unsigned), false, true},
		"an older revision":    {refused("v0", problem.Downgrade), false, false},
		"the wanted revision's key has been withdrawn": {refused("v1", problem.Untrusted), false, false},
	} {
		settings := newBundle("app")
		state := syncedState(settings)
		state.Poll = c.poll
		assert.Equal(t, c.isPending, IsDownloadPending(settings, state), name)
		assert.Equal(t, c.isUnverified, OffersUnverified(settings, state), name)

		settings.DryRun = apply.ClientDryRun
		assert.False(t, IsDownloadPending(settings, state) || OffersUnverified(settings, state), name)
	}
}
