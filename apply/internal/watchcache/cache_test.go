package watchcache_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/apply/internal/watchcache"
)

const site = "shop-1"

var (
	pos  = plan.Owner{Site: site, Bundle: "pos"}
	till = plan.Owner{Site: site, Bundle: "till"}

	listAll  = request{verb: "list"}
	watchAll = request{verb: "watch"}
)

// The kinds of events, as describe names them.
const (
	gap       = "gap"
	deleted   = "deleted"
	drift     = "drift"
	unmanaged = "unmanaged"
	health    = "health"
)

func describe(event watchcache.Event) string {
	switch {
	case event.Gap:
		return gap
	case event.Deleted && event.Drift:
		return deleted
	case event.Drift:
		return drift
	case event.Unmanaged:
		return unmanaged
	default:
		return health
	}
}

func deployment(namespace, name string, owner plan.Owner) object {
	return object{namespace: namespace, name: name, owner: owner, generation: 1, ownedField: "spec", available: 1}
}

func (o object) ref() kube.Ref {
	id := kube.ID{Group: "apps", Kind: "Deployment", Namespace: o.namespace, Name: o.name}
	return kube.Ref{ID: id, Version: "v1", Resource: "deployments"}
}

func forbidAllNamespaces(r request) int {
	if r.namespace == "" {
		return http.StatusForbidden
	}
	return 0
}

// fixture is a cache on a fake server that has one Deployment, web.
type fixture struct {
	*testing.T
	server     *fakeServer
	client     *kube.Client
	cache      *watchcache.Cache
	web        object
	isStarting atomic.Bool
}

func runInBubble(t *testing.T, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, server: newFakeServer()}
		client, err := kube.New(&rest.Config{Host: "http://cluster.invalid", Transport: f.server})
		require.NoError(t, err)
		f.client = client
		f.cache = watchcache.New(f.ready)
		f.web = f.server.put(deployment("shop", "web", pos))
		test(f)
	})
}

func (f *fixture) ready(context.Context) error {
	if f.isStarting.Load() {
		return errors.New("the server is starting")
	}
	return nil
}

type subscriber struct {
	*watchcache.Subscription
	events chan string
}

func (f *fixture) newSubscriber() subscriber {
	events := make(chan string, 100)
	subscription := f.cache.Subscribe(func(event watchcache.Event) { events <- describe(event) })
	f.Cleanup(subscription.Close)
	return subscriber{subscription, events}
}

// subscribe watches the kinds of the objects, and discards the events of the first list.
func (f *fixture) subscribe(owner plan.Owner, objects ...object) subscriber {
	var refs []kube.Ref
	for _, o := range objects {
		refs = append(refs, o.ref())
	}
	s := f.newSubscriber()
	require.NoError(f, s.Watch(f.Context(), f.client, owner, refs))
	s.takeEvents()
	return s
}

// takeEvents returns the events since its last call.
func (s subscriber) takeEvents() (events []string) {
	synctest.Wait()
	for len(s.events) > 0 {
		events = append(events, <-s.events)
	}
	return events
}

// get requires that the cache is in sync for the object.
func (f *fixture) get(o object) *kube.Live {
	f.Helper()
	live, known := f.cache.Get(f.client, site, o.ref())
	require.True(f, known)
	return live
}

func (f *fixture) isKnown(o object) bool {
	_, known := f.cache.Get(f.client, site, o.ref())
	return known
}

// recordWrite passes an object to the cache as the answer to a write.
func (f *fixture) recordWrite(o object) {
	data, err := o.MarshalJSON()
	require.NoError(f, err)
	f.cache.RecordWrite(f.client, site, o.ref(), f.client.Describe(o.ref(), data))
	synctest.Wait()
}

func TestTheCacheHasOnlyTheSitesObjectsAndOnlyTheirMarks(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		otherSite := f.server.put(deployment("shop", "theirs", plan.Owner{Site: "shop-2", Bundle: "pos"}))
		require.False(f, f.isKnown(f.web))
		f.subscribe(pos, f.web)

		live := f.get(f.web)
		require.Equal(f, f.web.ref().ID, live.ID)
		require.Equal(f, "uid-web", live.UID)
		require.Equal(f, "1", live.ResourceVersion)
		require.NotEmpty(f, live.Fields)
		require.Equal(f, map[string]string{plan.OwnerAnnotation: "shop-1/pos"}, live.Annotations)
		require.Nil(f, f.get(otherSite))
	})
}

func TestSubscriptionsShareAWatchThatEndsWithTheLastOfThem(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		first := f.subscribe(pos, f.web)
		second := f.subscribe(till, deployment("elsewhere", "till", till))
		require.Equal(f, []request{listAll, watchAll}, f.server.takeRequests())

		first.Close()
		require.Len(f, f.server.openWatches(), 1)
		require.True(f, f.isKnown(f.web))

		second.Close()
		require.Empty(f, f.server.openWatches())
		require.False(f, f.isKnown(f.web))
		require.Zero(f, f.cache.Epoch())
		advance(time.Hour)
		require.Empty(f, f.server.takeRequests())
	})
}

func TestAKindThatASubscriptionDropsIsNotWatched(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		s := f.subscribe(pos, f.web)
		require.NoError(f, s.Watch(f.Context(), f.client, pos, []kube.Ref{kube.Jobs("shop")}))
		require.Len(f, f.server.openWatches(), 1)
		require.False(f, f.isKnown(f.web))
	})
}

func TestDifferentUsersDoNotShareAWatch(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		f.subscribe(pos, f.web)
		tenant := *f.client
		tenant.User = "tenant"
		f.client = &tenant
		require.False(f, f.isKnown(f.web))
		f.subscribe(till, f.web)
		require.ElementsMatch(f, []request{watchAll, {verb: "watch", user: "tenant"}}, f.server.openWatches())
	})
}

func TestEachChangeGivesTheRightEventToTheRightBundle(t *testing.T) {
	for name, test := range map[string]struct {
		change          func(*object)
		forPos, forTill []string
	}{
		"the spec":               {func(o *object) { o.generation++ }, []string{drift}, nil},
		"a field that we own":    {func(o *object) { o.ownedField = "other" }, []string{drift}, nil},
		"the health":             {func(o *object) { o.available = 0 }, []string{health}, nil},
		"another's annotation":   {func(o *object) { o.note = "hello" }, []string{unmanaged}, nil},
		"status with no effect":  {func(o *object) { o.heartbeat++ }, nil, nil},
		"the marks are removed":  {func(o *object) { o.owner = plan.Owner{} }, []string{deleted}, nil},
		"another bundle gets it": {func(o *object) { o.owner = till }, []string{drift}, []string{drift}},
		"a new object":           {func(o *object) { *o = deployment("shop", "new", till) }, nil, []string{drift}},
		"a foreign object":       {func(o *object) { *o = deployment("shop", "new", plan.Owner{}) }, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			runInBubble(t, func(f *fixture) {
				ofPos := f.subscribe(pos, f.web)
				ofTill := f.subscribe(till, f.web)
				test.change(&f.web)
				f.server.put(f.web)
				require.Equal(f, test.forPos, ofPos.takeEvents())
				require.Equal(f, test.forTill, ofTill.takeEvents())
			})
		})
	}
}

func TestADeletedObjectIsKnownToBeGone(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		s := f.subscribe(pos, f.web)
		f.server.delete(f.web)
		require.Equal(f, []string{deleted}, s.takeEvents())
		require.Nil(f, f.get(f.web))
	})
}

func TestAfterABreakTheKindIsUnknownUntilItIsListedAgain(t *testing.T) {
	for name, breakWatch := range map[string]func(f *fixture){
		"the connection drops":    func(f *fixture) { f.server.endWatches(io.ErrUnexpectedEOF) },
		"the watch expires":       func(f *fixture) { f.server.send("ERROR", f.web) },
		"the watch ends too soon": func(f *fixture) { f.server.endWatches(nil) },
		"Relist is called":        func(f *fixture) { f.cache.Relist() },
	} {
		t.Run(name, func(t *testing.T) {
			runInBubble(t, func(f *fixture) {
				s := f.subscribe(pos, f.web)
				epoch := f.cache.Epoch()
				token := f.cache.ListToken(f.client, site, f.web.ref())
				f.server.takeRequests()

				breakWatch(f)
				require.Equal(f, []string{gap}, s.takeEvents())
				require.False(f, f.isKnown(f.web))
				require.Zero(f, f.cache.Epoch())
				f.server.delete(f.web)

				advance(time.Second)
				require.Equal(f, []request{listAll, watchAll}, f.server.takeRequests())
				require.Equal(f, []string{gap}, s.takeEvents())
				require.Nil(f, f.get(f.web), "the list shows the delete that the watch has missed")
				require.Greater(f, f.cache.Epoch(), epoch)
				require.NotEqual(f, token, f.cache.ListToken(f.client, site, f.web.ref()))
			})
		})
	}
}

func TestWhileAnotherStreamIsInSyncOnlyALostConnectionChangesTheEpoch(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		f.server.setFault(forbidAllNamespaces)
		f.subscribe(pos, f.web, deployment("office", "api", pos))
		epoch := f.cache.Epoch()

		// An event reaches only the watch of its own namespace.
		f.server.send("ERROR", f.web)
		advance(time.Second)
		require.Equal(f, epoch, f.cache.Epoch())

		f.server.dropWatch(f.web.namespace)
		require.Greater(f, f.cache.Epoch(), epoch)
	})
}

func TestAWatchThatTheServerEndsNormallyIsRenewedWithNoGap(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		s := f.subscribe(pos, f.web)
		epoch := f.cache.Epoch()
		f.server.takeRequests()
		advance(30 * time.Minute)
		f.server.send("BOOKMARK", object{version: 9})
		f.server.endWatches(nil)
		require.Equal(f, []request{watchAll}, f.server.takeRequests())
		require.Empty(f, s.takeEvents())
		require.Equal(f, epoch, f.cache.Epoch())
	})
}

func TestNothingIsListedFromAServerThatIsStarting(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		f.isStarting.Store(true)
		f.subscribe(pos, f.web)
		advance(time.Hour)
		require.Empty(f, f.server.takeRequests())

		f.isStarting.Store(false)
		advance(5 * time.Second)
		require.NotNil(f, f.get(f.web), "a long outage does not slow the recovery")
	})
}

func TestAKindThatIsForbiddenAcrossNamespacesIsWatchedInEach(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		f.server.setFault(forbidAllNamespaces)
		api := f.server.put(deployment("office", "api", pos))
		s := f.subscribe(pos, f.web, api)

		want := []request{{verb: "watch", namespace: "shop"}, {verb: "watch", namespace: "office"}}
		require.ElementsMatch(f, want, f.server.openWatches())
		require.NotNil(f, f.get(f.web))
		require.NotNil(f, f.get(api))
		require.False(f, f.isKnown(deployment("unwatched", "web", pos)))
		f.server.delete(api)
		require.Equal(f, []string{deleted}, s.takeEvents())

		f.server.takeRequests()
		advance(time.Hour)
		require.Empty(f, f.server.takeRequests())
	})
}

func TestAKindThatMayNotBeWatchedIsUnknownAndRarelyTried(t *testing.T) {
	for _, verb := range []string{"list", "watch"} {
		t.Run(verb+" is forbidden", func(t *testing.T) {
			runInBubble(t, func(f *fixture) {
				f.server.setFault(func(r request) int {
					if r.verb == verb {
						return http.StatusForbidden
					}
					return 0
				})
				s := f.subscribe(pos, f.web)
				require.False(f, f.isKnown(f.web))
				f.server.takeRequests()

				f.server.failAll(0)
				advance(4 * time.Minute)
				require.Empty(f, f.server.takeRequests())
				advance(time.Minute)
				require.NotNil(f, f.get(f.web))
				require.Equal(f, []string{gap}, s.takeEvents())
			})
		})
	}
}

func TestAKindThatIsGoneIsTriedLessOftenUntilAWriteSucceeds(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		f.server.failAll(http.StatusNotFound)
		f.subscribe(pos, f.web)
		advance(time.Hour)
		f.server.takeRequests()
		advance(time.Hour)
		require.Len(f, f.server.takeRequests(), 12)

		f.server.failAll(0)
		f.recordWrite(f.web)
		require.NotNil(f, f.get(f.web))
	})
}

func TestTheAnswerToAWriteIsNotUndoneByAnEarlierEvent(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		f.subscribe(pos, f.web)
		earlier := f.server.store(f.web)
		f.web.generation = 2
		f.recordWrite(f.server.store(f.web))
		f.server.send("MODIFIED", earlier)
		require.EqualValues(f, 2, f.get(f.web).Generation)
	})
}

func TestALateAnswerToAWriteDoesNotBringBackADeletedObject(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		f.subscribe(pos, f.web)
		written := f.server.put(f.web)
		f.server.delete(f.web)
		f.recordWrite(written)
		require.Nil(f, f.get(f.web))
	})
}

func TestForeignObjectsGiveAGapOnlyWhenTheyComeGoOrChangeHealth(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		foreign := deployment("shop", "foreign", plan.Owner{})
		s := f.newSubscriber()
		require.NoError(f, s.Watch(f.Context(), f.client, pos, nil, foreign.ref()))
		s.takeEvents()
		token := f.cache.ListToken(f.client, "", foreign.ref())

		f.server.put(foreign)
		require.Equal(f, []string{gap}, s.takeEvents())
		require.NotEqual(f, token, f.cache.ListToken(f.client, "", foreign.ref()))
		foreign.generation++
		f.server.put(foreign)
		require.Empty(f, s.takeEvents())
		foreign.available = 0
		f.server.put(foreign)
		f.server.delete(foreign)
		require.Equal(f, []string{gap, gap}, s.takeEvents())
	})
}

func TestNewestIsTheObjectWithTheHighestResourceVersion(t *testing.T) {
	runInBubble(t, func(f *fixture) {
		_, _, newest := f.cache.Newest()
		require.Nil(f, newest)
		f.subscribe(pos, f.web)
		for range 8 {
			f.server.put(f.web)
		}
		api := f.server.put(deployment("office", "api", pos))
		_, ref, newest := f.cache.Newest()
		require.Equal(f, api.ref(), ref)
		require.Equal(f, "10", newest.ResourceVersion)
	})
}
