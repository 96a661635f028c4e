package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/store"
)

// randomSite is a site that gets random revisions, and what must stay true of it.
type randomSite struct {
	*box
	random *rand.Rand
	// foreign has the UIDs of objects that no good revision has held, by name.
	foreign map[string]string
	// revisions has the ConfigMaps of each version.
	revisions map[string]map[string]string
	versions  []string
	// uids are those of the ConfigMaps at the last check.
	uids map[string]string
}

func newRandomSite(t *testing.T, c *testenv.Cluster, seed uint64) *randomSite {
	s := &randomSite{
		box:    newBox(t, c, registry, "timeout: 100ms, healthyFor: 0s, maxPrune: 100%, keep: 2"),
		random: rand.New(rand.NewPCG(seed, 7)), foreign: map[string]string{}, revisions: map[string]map[string]string{},
		uids: map[string]string{},
	}
	require.NoError(t, s.objects.Create(t.Context(), "somebody",
		s.expand("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")))
	return s
}

const (
	worldNames  = 14
	worldRounds = 30
)

// TestRandomRevisionsFailuresAndRestarts checks after each round that no object
// is live and unrecorded, and that nothing foreign was deleted.
func TestRandomRevisionsFailuresAndRestarts(t *testing.T) {
	t.Parallel()
	c := ownCluster(t) // for a short audit log, which is read in a tight loop
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newRandomSite(t, c, seed)
			s.publish(0)
			s.run(0, "run", "--once")
			for range worldRounds {
				s.editByHand()
				if s.random.IntN(4) > 0 {
					s.publish(s.random.IntN(2) * (1 + s.random.IntN(len(badDocuments)-1)))
				}
				s.killedAfter(8 + s.random.IntN(60)) // in most rounds, that is before the end
				require.NoError(t, s.faults())
			}
			s.publish(0)
			s.run(0, "run", "--once")
			require.NoError(t, errors.Join(s.faults(), s.isExactly(s.versions[len(s.versions)-1])))
		})
	}
}

func (s *randomSite) pick() string { return fmt.Sprint("c", s.random.IntN(worldNames)) }

func annotate(document, pair string) string {
	return strings.Replace(document, "metadata: {", "metadata: {annotations: {argocd.argoproj.io/"+pair+"}, ", 1)
}

// badDocuments are documents that make a revision fail, except the first, which is harmless.
var badDocuments = []string{
	"", slowApp, slowApp,
	"{apiVersion: v1, kind: Service, metadata: {name: invalid}, spec: {ports: [{port: 99999}]}}",
	annotate("{apiVersion: batch/v1, kind: Job, metadata: {name: hangs}, "+
		"spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}", "hook: PostSync"),
}

const failsGate = 1

// publish pushes a random subset of the names, in random waves and with hooks.
func (s *randomSite) publish(flaw int) {
	values, documents := map[string]string{}, []string{}
	for range 3 + s.random.IntN(8) {
		values[s.pick()] = fmt.Sprint(s.random.IntN(3))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		documents = append(documents,
			annotate(configMap(name, values[name]), fmt.Sprintf("sync-wave: '%d'", s.random.IntN(2))))
	}
	if s.random.IntN(2) == 0 {
		documents = append(documents,
			annotate("{apiVersion: v1, kind: Secret, metadata: {generateName: hook-}}", "hook: PreSync"))
	}
	version := fmt.Sprint(len(s.versions))
	s.revisions[version] = values
	s.versions = append(s.versions, version)
	s.push(version, append(documents, badDocuments[flaw])...)
}

// editByHand plays a person on site, who deletes things and makes look-alikes.
func (s *randomSite) editByHand() {
	name := s.pick()
	id := "ConfigMap/$NS/" + name
	if s.random.IntN(2) == 0 && s.uid(id) != "" {
		require.NoError(s, s.objects.Delete(s.Context(), s.expand(id)))
		delete(s.foreign, name)
		delete(s.uids, name)
	}
	if s.uid(id) == "" && s.random.IntN(3) > 0 {
		require.NoError(s, s.objects.Create(s.Context(), "somebody",
			s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+
				", namespace: $NS, labels: {tender/bundle: $NS}, "+
				"annotations: {config.k8s.io/owning-inventory: test/$NS}}}")))
		s.foreign[name] = s.uid(id)
	}
}

// killedAfter starts a sync, and kills it once it has sent a number of requests.
func (b *box) killedAfter(count int) {
	requests := func() int {
		all, err := b.user.Requests()
		require.NoError(b, err)
		return len(all)
	}
	limit := requests() + count
	process, err := testenv.Start(b.command("run", "--once"), b.path("tender.log"))
	require.NoError(b, err)
	b.daemon = process
	for tick := time.Tick(5 * time.Millisecond); process.Running() && requests() < limit; {
		<-tick
	}
	process.Stop(os.Kill)
}

func (s *randomSite) recorded() (map[string]bool, error) {
	db, err := store.OpenReadOnly(s.path("state"))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	ids := map[string]bool{}
	return ids, db.View(s.name, func(tx *store.Tx) error {
		entries, err := tx.Inventory()
		for _, e := range entries {
			ids[e.Kind+"/"+e.Name] = true
		}
		return err
	})
}

// applied reports whether tender has written the object and not let go of it.
func applied(object unstructured.Unstructured) bool {
	for _, entry := range object.GetManagedFields() {
		if entry.Manager == "tender" && entry.Operation == "Apply" {
			return object.GetLabels()["tender/bundle"] != ""
		}
	}
	return false
}

// live returns the objects that tender has applied, by Kind/name.
func (s *randomSite) live() map[string]unstructured.Unstructured {
	found := map[string]unstructured.Unstructured{}
	for _, kind := range []string{"ConfigMap", "Secret", "Service", "Deployment", "Job"} {
		all, err := s.objects.List(s.Context(), kind, s.name)
		require.NoError(s, err)
		for _, object := range all {
			if applied(object) {
				found[kind+"/"+object.GetName()] = object
			}
		}
	}
	return found
}

// faults returns the orphans, and the wrong deletes since the last check.
func (s *randomSite) faults() error {
	recorded, faults := s.recorded()
	running := s.bundle().Running
	if running == nil {
		return errors.Join(faults, errors.New("commits are lost: nothing runs"))
	}
	good := s.revisions[running.Version]
	uids := map[string]string{}
	for id, object := range s.live() {
		if !recorded[id] {
			faults = errors.Join(faults, fmt.Errorf("%s is live and unrecorded", id))
		}
		if object.GetKind() == "ConfigMap" {
			uids[object.GetName()] = string(object.GetUID())
		}
	}
	for name, uid := range s.uids {
		if _, wanted := good[name]; wanted {
			faults = errors.Join(faults, is("the UID of the wanted "+name, s.uid("ConfigMap/$NS/"+name), uid))
		}
	}
	s.uids = uids
	for name, uid := range s.foreign {
		faults = errors.Join(faults, is("the UID of the foreign "+name, s.uid("ConfigMap/$NS/"+name), uid))
		// An object that a good revision holds has been adopted, and may be pruned some day.
		if _, adopted := good[name]; adopted {
			delete(s.foreign, name)
		}
	}
	return faults
}

// isExactly returns how the cluster differs from a revision. Hooks stay, and do not count.
func (s *randomSite) isExactly(version string) error {
	values := map[string]string{}
	for id, object := range s.live() {
		if object.GetAnnotations()["argocd.argoproj.io/hook"] == "" {
			values[strings.TrimPrefix(id, "ConfigMap/")], _, _ = unstructured.NestedString(object.Object, "data", "v")
		}
	}
	return is("the cluster", fmt.Sprint(values), fmt.Sprint(s.revisions[version]))
}
