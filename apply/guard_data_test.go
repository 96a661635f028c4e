package apply_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

const claimSpec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"

func claim(name, metadata string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {%s name: %s, namespace: $NS}, %s}",
		metadata, name, claimSpec)
}

func statefulSet(name, whenDeleted, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: %[1]s}, spec: {%[3]s
  persistentVolumeClaimRetentionPolicy: {whenDeleted: %[2]s}, volumeClaimTemplates: [{metadata: {name: data}, %[4]s}],
  selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: db}]}}}}`,
		name, whenDeleted, spec, claimSpec)
}

// ownedBy returns the metadata that makes an object a dependent of another.
func (b *testBundle) ownedBy(id string) string {
	owner := b.get(id)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}],",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

func TestDeletingTheOwnerOfAClaimCountsAsDeletingTheClaim(t *testing.T) {
	b := newTestBundle(t)
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: scratch}, spec: {containers: [{name: main, image: app}]}}"
	b.sync(stays, pod, configMap("direct", "1"), configMap("far", "1"), configMap("guarded", "1"),
		statefulSet("deletes", "Delete", ""), statefulSet("retains", "Retain", ""), statefulSet("empty", "Delete", ""),
		annotated(statefulSet("agrees", "Delete", ""), "tender/prune: enabled"))
	for _, name := range []string{"deletes", "retains", "agrees"} {
		b.create(claim("data-"+name+"-0", ""))
	}
	b.create(claim("a", b.ownedBy("ConfigMap/$NS/direct")))
	b.create(strings.Replace(configMap("between", "1"), "metadata: {", "metadata: {"+b.ownedBy("ConfigMap/$NS/far"), 1))
	b.create(claim("b", b.ownedBy("ConfigMap/$NS/between")))
	b.create(claim("c", "annotations: {helm.sh/resource-policy: keep},"+b.ownedBy("ConfigMap/$NS/guarded")))
	b.create(claim("scratch-tmp", b.ownedBy("Pod/$NS/scratch")))

	owners := []string{"StatefulSet/$NS/deletes", "ConfigMap/$NS/direct", "ConfigMap/$NS/far"}
	b.sync(stays)
	b.requireGone("StatefulSet/$NS/retains", "StatefulSet/$NS/empty", "StatefulSet/$NS/agrees", "Pod/$NS/scratch")
	b.requireExists(owners...)
	require.Equal(t, []string{problem.PruneHeld}, b.warningCodes(owners[0]))

	b.delete(apply.DeleteOptions{All: true})
	b.requireExists(owners...)
	b.delete(apply.DeleteOptions{All: true, Data: true})
	b.requireGone(owners...)
	b.requireExists("ConfigMap/$NS/guarded")
}

func TestADeleteThatOrphansTakesNoClaim(t *testing.T) {
	b := newTestBundle(t)
	b.sync(stays, statefulSet("db", "Delete", ""))
	b.create(claim("data-db-0", ""))
	b.PrunePropagation = metav1.DeletePropagationOrphan
	b.PruneTimeout = 1
	b.sync(stays)
	b.requireAction(apply.Deleting, "StatefulSet/$NS/db")
}

func TestAnObjectIsNotRecreatedAtTheCostOfItsClaims(t *testing.T) {
	b := newTestBundle(t)
	forced := func(name, whenDeleted, service string) string {
		return annotated(statefulSet(name, whenDeleted, "serviceName: "+service+","),
			"kustomize.toolkit.fluxcd.io/force: enabled")
	}
	b.sync(forced("deletes", "Delete", "a"), forced("retains", "Retain", "a"))
	b.create(claim("data-deletes-0", ""))
	b.create(claim("data-retains-0", ""))

	b.sync(forced("deletes", "Delete", "a"), forced("retains", "Retain", "b"))
	b.requireAction(apply.Recreated, "StatefulSet/$NS/retains")
	b.syncIsRefused("StatefulSet/$NS/deletes", forced("deletes", "Delete", "b"), forced("retains", "Retain", "b"))
}

func TestAnOwnerStaysWithAWantedDependent(t *testing.T) {
	b := newTestBundle(t)
	b.sync(stays, configMap("owner", "1"))
	b.patch("operator", "ConfigMap/$NS/stays", "{metadata: {"+b.ownedBy("ConfigMap/$NS/owner")+"}}")
	b.sync(stays)
	b.requireAction(apply.Held, "ConfigMap/$NS/owner")
}

// peersUntilPolled want every StatefulSet, until they are polled.
type peersUntilPolled struct {
	fixedPeers
	isPolled atomic.Bool
}

func (p *peersUntilPolled) Poll(context.Context) { p.isPolled.Store(true) }

func (p *peersUntilPolled) Needs(_ context.Context, id apply.ID) apply.Need {
	if id.Kind == "StatefulSet" && !p.isPolled.Load() {
		return apply.Need{Kind: apply.Needed}
	}
	return apply.Need{Kind: apply.NotNeeded}
}

func TestAnObjectThatAPollFreesIsSearchedForClaimsToo(t *testing.T) {
	b := newTestBundle(t)
	b.sync(stays, configMap("dropped", "1"), statefulSet("db", "Delete", ""))
	b.create(claim("data-db-0", ""))
	b.Peers = &peersUntilPolled{}
	b.sync(stays)
	b.requireGone("ConfigMap/$NS/dropped")
	require.Equal(t, []string{problem.PruneHeld}, b.warningCodes("StatefulSet/$NS/db"))
}

func TestAnObjectOfAnyKindThatOwnsAClaimIsNotRecreated(t *testing.T) {
	b := newTestBundle(t)
	forced := func(secretType string) string {
		return annotated("{apiVersion: v1, kind: Secret, metadata: {name: owner}, type: "+secretType+"}",
			"kustomize.toolkit.fluxcd.io/force: enabled")
	}
	b.sync(forced("x/a"))
	b.create(claim("data", b.ownedBy("Secret/$NS/owner")))
	b.syncIsRefused("Secret/$NS/owner", forced("x/b"))
	problems := b.syncFails(apply.Invalid, "immutable", forced("x/b"))
	require.Contains(t, problems[0].Hint, "kubectl delete --cascade=orphan")
}
