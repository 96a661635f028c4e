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

	"github.com/tender-edge/tender/internal/rig"
	"github.com/tender-edge/tender/internal/status"
	"github.com/tender-edge/tender/store"
)

// world is a site that gets random revisions, and what must stay true of it.
type world struct {
	*box
	random *rand.Rand
	// foreign has the UIDs of objects that no good revision has held, by name.
	foreign map[string]string
	// revisions has the ConfigMaps of each version.
	revisions map[string]map[string]string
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
			w := &world{
				box:    newBox(t, c, registry, "timeout: 100ms, healthyFor: 0s, maxPrune: 100%"),
				random: rand.New(rand.NewPCG(seed, 7)), foreign: map[string]string{}, revisions: map[string]map[string]string{},
			}
			require.NoError(t, w.objects.Create(t.Context(), "somebody", w.expand("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")))
			w.publish("first", false)
			w.run(0, "run", "--once")
			for round := range worldRounds {
				w.meddle()
				if w.random.IntN(4) > 0 {
					w.publish(fmt.Sprint(round), w.random.IntN(2) == 0)
				}
				w.sync()
				w.check()
			}
			w.publish("last", false)
			w.run(0, "run", "--once")
			w.check()
		})
	}
}

func (w *world) pick() string { return fmt.Sprint("c", w.random.IntN(worldNames)) }

// publish pushes a random subset of the names, in random waves and with hooks.
func (w *world) publish(version string, bad bool) {
	values, documents := map[string]string{}, []string{}
	for range 3 + w.random.IntN(8) {
		values[w.pick()] = fmt.Sprint(w.random.IntN(3))
	}
	annotate := func(document, pair string) string {
		return strings.Replace(document, "metadata: {", "metadata: {annotations: {argocd.argoproj.io/"+pair+"}, ", 1)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		documents = append(documents, annotate(configMap(name, values[name]), fmt.Sprintf("sync-wave: '%d'", w.random.IntN(2))))
	}
	if w.random.IntN(2) == 0 {
		documents = append(documents, annotate("{apiVersion: v1, kind: Secret, metadata: {generateName: hook-}}", "hook: PreSync"))
	}
	if bad {
		documents = append(documents, []string{
			slowApp, slowApp, // these fail the gate
			"{apiVersion: v1, kind: Service, metadata: {name: invalid}, spec: {ports: [{port: 99999}]}}",
			annotate("{apiVersion: batch/v1, kind: Job, metadata: {name: hangs}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}", "hook: PostSync"),
		}[w.random.IntN(4)])
	}
	w.revisions[version] = values
	w.push(version, documents...)
}

// meddle plays a person on site, who deletes things and makes look-alikes.
func (w *world) meddle() {
	name := w.pick()
	id := "ConfigMap/$NS/" + name
	if w.random.IntN(2) == 0 && w.uid(id) != "" {
		require.NoError(w, w.objects.Delete(w.Context(), w.expand(id)))
		delete(w.foreign, name)
	}
	if w.uid(id) == "" && w.random.IntN(3) > 0 {
		require.NoError(w, w.objects.Create(w.Context(), "somebody", w.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+
			", namespace: $NS, labels: {tender/bundle: $NS}, annotations: {config.k8s.io/owning-inventory: test/$NS}}}")))
		w.foreign[name] = w.uid(id)
	}
}

// sync makes a pass, and in most rounds kills it after a random number of requests.
func (w *world) sync() {
	requests := func() int {
		all, err := w.user.Requests()
		require.NoError(w, err)
		return len(all)
	}
	limit := requests() + 8 + w.random.IntN(60)
	process, err := rig.Start(w.command("run", "--once"), w.path("tender.log"))
	require.NoError(w, err)
	w.daemon = process
	for tick := time.Tick(5 * time.Millisecond); process.Running() && requests() < limit; {
		<-tick
	}
	process.Stop(os.Kill)
}

func (w *world) recorded() map[string]bool {
	db, err := store.OpenReadOnly(w.path("state"))
	require.NoError(w, err)
	defer db.Close()
	ids := map[string]bool{}
	require.NoError(w, db.View(w.name, func(tx *store.Tx) error {
		entries, err := tx.Inventory()
		for _, e := range entries {
			ids[e.Kind+"/"+e.Name] = true
		}
		return err
	}))
	return ids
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

func (w *world) check() {
	recorded, found := w.recorded(), w.bundle()
	good, live := w.revisions[found.Running.Version], map[string]string{}
	var faults error
	for _, kind := range []string{"ConfigMap", "Secret", "Service", "Deployment", "Job"} {
		all, err := w.objects.List(w.Context(), kind, w.name)
		require.NoError(w, err)
		for _, object := range all {
			if id := kind + "/" + object.GetName(); applied(object) && !recorded[id] {
				faults = errors.Join(faults, fmt.Errorf("%s is live and unrecorded", id))
			}
			if kind == "ConfigMap" && applied(object) {
				live[object.GetName()], _, _ = unstructured.NestedString(object.Object, "data", "v")
			}
		}
	}
	for name, uid := range w.foreign {
		faults = errors.Join(faults, is("the UID of the foreign "+name, w.uid("ConfigMap/$NS/"+name), uid))
		// One that a good revision holds has been adopted, and may be pruned some day.
		if _, adopted := good[name]; adopted {
			delete(w.foreign, name)
		}
	}
	require.NoError(w, faults)
	if found.State == status.Synced && found.Running.Version == "last" {
		require.Equal(w, good, live)
	}
}
