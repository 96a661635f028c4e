package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
)

const movedObject = "ConfigMap/$NS/db"

// move is a site with two bundles that follow tags. The old owner has the object that is to move.
// The new owner's source is behind a link that can be cut.
type move struct {
	*box
	oldOwner, newOwner *box
	link               *testenv.Link
	uid                string
}

func newMove(t *testing.T) *move {
	t.Parallel()
	m := &move{box: newBox(t, cluster, registry, "timeout: 100ms"), link: newLink(t, registry.Host)}
	m.oldOwner = m.box
	m.newOwner = newBox(t, cluster, registry, "")
	m.edit("", fmt.Sprintf(`- {name: taker, url: "oci://%s/%s:stable", timeout: 100ms}`, m.link.Host, m.newOwner.name))
	m.oldOwner.push("1.0.0", configMap("a", "1"), configMap("db", "1"))
	m.newOwner.push("1.0.0", configMap("b", "1"))
	m.once(0)
	m.uid = m.box.uid(movedObject)
	return m
}

func (m *move) cutLink() { m.link.Set(testenv.Faults{Down: true}) }

func (m *move) drop() { m.oldOwner.push("2.0.0", configMap("a", "1")) }

// requireHeld asserts that the object is still there, and that the status says so.
func (m *move) requireHeld(bundle string) {
	m.Helper()
	require.Equal(m, m.uid, m.box.uid(movedObject))
	for _, p := range named(m, m.site(), bundle).Problems {
		if p.Code == problem.PruneHeld && p.Object == m.expand(movedObject) {
			return
		}
	}
	require.Fail(m, "no delete is shown as held", "%+v", m.site())
}

func (m *move) requireTaken() {
	m.Helper()
	m.awaitValue(movedObject, "taker", "metadata", "labels", "tender/bundle")
	require.Equal(m, m.uid, m.box.uid(movedObject))
}

func TestAMovingObjectSurvivesALinkThatIsDown(t *testing.T) {
	m := newMove(t)
	m.newOwner.push("2.0.0", configMap("b", "1"), configMap("db", "2"))
	m.drop()
	m.cutLink()
	m.once(3)
	m.requireHeld(m.name)

	m.link.Set(testenv.Faults{})
	m.once(0)
	m.requireTaken()
}

func TestADeleteThatWaitsForASourceGoesOnWhenItAnswers(t *testing.T) {
	m := newMove(t)
	m.edit(`timeout: 100ms}`+"\n- {name: taker,", "}\n- {name: taker, interval: 200ms,")
	m.drop()
	m.cutLink()
	m.start()
	m.await(policy.Synced, "2.0.0")
	m.requireHeld(m.name)

	m.link.Set(testenv.Faults{})
	m.awaitObject(movedObject, false)
}

func TestAMovingObjectSurvivesWhateverStopsItsNewOwner(t *testing.T) {
	t.Parallel()
	for name, publish := range map[string]func(*move){
		"it fails in an earlier wave": func(m *move) {
			m.newOwner.push("2.0.0", slowApp, annotate(configMap("db", "2"), "sync-wave: '1'"))
		},
		"it cannot be rendered": func(m *move) { m.newOwner.push("2.0.0", configMap("db", "${{ site.missing }}")) },
		"it is not signed yet": func(m *move) {
			m.write("db.yaml", configMap("db", "2"))
			m.run(0, "push", "db.yaml", m.newOwner.url, "--unsigned")
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMove(t)
			publish(m)
			m.drop()
			m.once(1)
			m.once(1)
			m.requireHeld(m.name)

			m.run(0, "prune", m.name, "--yes")
			require.Empty(t, m.box.uid(movedObject))
		})
	}
}

func TestARollbackAsksWhoWantsWhatItWouldDelete(t *testing.T) {
	m := newMove(t)
	m.oldOwner.push("2.0.0", configMap("a", "1"), configMap("db", "1"), configMap("later", "1"))
	m.once(0)
	uid := m.box.uid("ConfigMap/$NS/later")
	m.newOwner.push("2.0.0", configMap("b", "1"), configMap("later", "2"))
	m.run(0, "rollback", m.name)
	m.once(1)
	require.Equal(t, "2", m.value("ConfigMap/$NS/later", "data", "v"))
	require.Equal(t, uid, m.box.uid("ConfigMap/$NS/later"))
}

func TestARollbackKeepsWhatItsReleaseHadTakenOver(t *testing.T) {
	m := newMove(t)
	m.newOwner.push("2.0.0", configMap("b", "1"), configMap("db", "2"), configMap("fresh", "1"))
	m.drop()
	m.once(0)
	m.requireTaken()
	m.run(0, "rollback", "taker")
	m.requireHeld("taker")
	require.Empty(t, m.box.uid("ConfigMap/$NS/fresh"))
}

func TestARemovalWithNoLinkWaitsForPrune(t *testing.T) {
	m := newMove(t)
	m.edit(fmt.Sprintf("- {name: %s, url: %q, timeout: 100ms}\n", m.name, m.url), "")
	m.cutLink()
	m.run(0, "remove", m.name, "--yes")
	m.requireHeld(m.name)

	m.run(0, "prune", m.name, "--yes")
	require.Empty(t, m.box.uid(movedObject))
	require.Len(t, m.site().Bundles, 1)
}

func TestASiteThatLivesOnImportsPrunes(t *testing.T) {
	m := newMove(t)
	m.drop()
	m.cutLink()
	m.run(0, "export", m.url, "--file", "update.tar")
	m.run(0, "import", "update.tar")
	require.Empty(t, m.box.uid(movedObject))
}

func TestAChannelPrunesWithNoLink(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, ownRegistry(t))
	f.release("1.0.0", configMap("prices", "1"), configMap("offers", "1"))
	f.release("prices", configMap("prices", "2"))
	f.release("apart", configMap("own", "1"))
	b := f.newSite("", "report: off")
	f.publishBundles(posRuns, tillRuns)
	b.once(0)
	b.run(0, "hold", "--for", "1h")
	f.publishBundles(`{name: pos, url: "$APP:prices"}`, tillRuns)
	b.once(0)

	f.registry.Stop()
	b.run(0, "resume")
	b.once(3)
	require.Empty(t, b.uid(offers))
}

func TestAnObjectWaitsForTheRolloutThatTakesIt(t *testing.T) {
	t.Parallel()
	f, b := withPos(t, "apart offers merged", tillRuns)
	f.release("empty", configMap("rest", "1"))
	uid := b.uid(offers)
	staged := func(percent int) string {
		return fmt.Sprintf(`{name: till, url: "$APP:apart", rollout: {url: "$APP:offers", percent: %d}}`, percent)
	}
	f.publishBundles(`{name: pos, url: "$APP:empty"}`, staged(0))
	require.Equal(t, []string{problem.PruneHeld}, codesOf(named(t, b.once(0), "pos").Problems))
	require.Empty(t, b.uid(prices), "the rollout does not want this one")

	f.publishBundles(`{name: pos, url: "$APP:empty"}`, staged(100))
	b.once(0)
	require.Equal(t, "2", b.value(offers, "data", "v"))
	require.Equal(t, uid, b.uid(offers))
}

func TestASuccessorOfManyObjectsWaitsAndIsNotRefused(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.release("many", configMaps(25)...)
	b := f.newSite("", "")
	f.publishBundles(`{name: pos, url: "$APP:many"}`)
	b.once(0)
	f.publishBundles(`{name: pos, remove: true, replacedBy: till, window: `+closedWindow()+`}`,
		`{name: till, url: "$APP:many"}`)
	require.Equal(t, policy.Waiting, named(t, b.once(0), "till").State)
}

func TestASourceThatLagsOrHasVanishedHasNotAnswered(t *testing.T) {
	t.Parallel()
	t.Run("it lags", func(t *testing.T) {
		m := newMove(t)
		old := m.newOwner.pushTo("stable", "1.5.0")
		m.newOwner.push("1.6.0", configMap("b", "1"))
		m.once(0)
		m.newOwner.moveTag(old)
		m.drop()
		m.once(1)
		m.requireHeld(m.name)
	})
	t.Run("it is not found", func(t *testing.T) {
		m := newMove(t)
		m.edit(m.newOwner.name+":stable", m.newOwner.name+":absent")
		m.drop()
		m.once(1)
		m.requireHeld(m.name)
	})
}

func TestAnImportThatWaitsLiftsNoHold(t *testing.T) {
	m := newMove(t)
	m.drop()
	m.cutLink()
	m.once(3)
	m.run(0, "hold", m.name, "--for", "1h")
	m.oldOwner.push("3.0.0", configMap("a", "3"))
	m.run(0, "export", m.url, "--file", "update.tar")
	m.run(0, "import", "update.tar")
	m.once(3)
	m.requireHeld(m.name)
}

func TestAnObjectInTheWayGoesByPruneOrForARollback(t *testing.T) {
	m := newMove(t)
	service := func(name string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: " + name +
			"}, spec: {type: NodePort, ports: [{port: 80, nodePort: 31977}]}}"
	}
	m.oldOwner.push("2.0.0", service("one"))
	m.once(0)
	m.cutLink()
	m.oldOwner.push("3.0.0", service("two"))
	require.Contains(t, codesOf(named(t, m.once(1), m.name).Problems), problem.PruneHeld)
	require.NotEmpty(t, m.box.uid("Service/$NS/one"))

	m.run(0, "prune", m.name, "--yes")
	require.NotEmpty(t, m.box.uid("Service/$NS/two"))
	m.run(0, "rollback", m.name)
	require.NotEmpty(t, m.box.uid("Service/$NS/one"))
}

func TestPruneTakesARemovalNoFurtherThanItWasAsked(t *testing.T) {
	m := newMove(t)
	const claim = "PersistentVolumeClaim/$NS/data"
	m.oldOwner.push("2.0.0", configMap("db", "1"),
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, "+
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	m.edit("timeout: 100ms", "wait: false")
	m.once(0)
	m.edit(fmt.Sprintf("- {name: %s, url: %q, wait: false}\n", m.name, m.url), "")
	m.cutLink()
	m.run(0, "remove", m.name, "--yes")
	m.run(0, "prune", m.name, "--yes")
	require.Empty(t, m.box.uid(movedObject))
	require.Equal(t, "<nil>", m.value(claim, "metadata", "deletionTimestamp"))

	m.run(0, "remove", m.name, "--yes", "--delete-data")
	require.Regexp(t, `would be deleted.*PersistentVolumeClaim|PersistentVolumeClaim.*would be deleted`,
		m.run(0, "prune", m.name, "--dry-run"))
}

func TestASiteThatLivesOnImportsPrunesBesideARollout(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, ownRegistry(t))
	f.release("1.0.0", configMap("prices", "1"), configMap("offers", "1"))
	f.release("empty", configMap("rest", "1"))
	f.release("apart", configMap("own", "1"))
	f.release("offers", configMap("offers", "2"))
	b := f.newSite("", "report: off")
	f.publishBundles(posRuns, tillRuns)
	f.run(0, "export", f.channel, "--file", b.path("1.tar"))
	f.publishBundles(`{name: pos, url: "$APP:empty"}`,
		`{name: till, url: "$APP:apart", rollout: {url: "$APP:offers", percent: 0}}`)
	f.run(0, "export", f.channel, "--file", b.path("2.tar"))
	f.registry.Stop()

	b.run(0, "import", "1.tar")
	b.run(0, "import", "2.tar")
	require.Empty(t, b.uid(prices))
	require.NotEmpty(t, b.uid(offers))
}
