package apply_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

// handover has an old prefetch DaemonSet that holds the image "base" on the node "up". The test plays the controllers.
type handover struct {
	*testBundle
	faults  *faults
	request apply.PrefetchRequest
	// old and next are the names of DaemonSets.
	old, next string
}

const holdsImage = `imageID: "sha256:1", state: {running: {}}`

// newHandover starts with a DaemonSet for "base" and "old", and then asks for a pod with those fields instead.
func newHandover(t *testing.T, fields string) *handover {
	h := &handover{testBundle: newBundleWithNodes(t)}
	h.faults = h.withFaults(h.user)
	for _, node := range []string{"up", "off"} {
		h.patch("kubelet", "Node/"+node, "{status: {nodeInfo: {architecture: amd64}}}", "status")
	}
	h.request = apply.PrefetchRequest{MayPull: true, Save: func(daemonSets []string) error {
		h.request.DaemonSets = daemonSets
		return nil
	}}
	h.old = h.want("containers: [{name: a, image: base}, {name: b, image: old}]")
	h.addPrefetchPod(h.old, "up", holdsImage)
	h.next = h.want(fields)
	require.True(t, h.oldStays(), "its successor has only just been made")
	return h
}

const (
	withAnotherImage = "containers: [{name: a, image: base}, {name: b, image: new}]"
	withSameImages   = "containers: [{name: a, image: base}, {name: b, image: old}], imagePullSecrets: [{name: pull}]"
)

// want makes the prefetch DaemonSet for a pod, and returns its name.
func (h *handover) want(fields string) string {
	h.Manifests = h.manifests([]string{"{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {" + fields + "}}"})
	var err error
	h.request.Next, err = apply.FindImages(h.Request, nil)
	require.NoError(h, err)
	_, err = h.engine.PrefetchImages(h.Context(), h.Request, h.request)
	require.NoError(h, err)
	i := slices.IndexFunc(h.request.DaemonSets, func(id string) bool { return id != h.ns+"/"+h.old })
	return strings.TrimPrefix(h.request.DaemonSets[i], h.ns+"/")
}

func (h *handover) oldStays() bool {
	_, err := h.engine.PrefetchImages(h.Context(), h.Request, h.request)
	require.NoError(h, err)
	return h.get("ConfigMap/$NS/"+h.old) != nil
}

func (h *handover) reportDesired(name string, pods int) {
	id := "DaemonSet/$NS/" + name
	h.patch("controller", id, fmt.Sprintf("{status: {observedGeneration: %s, desiredNumberScheduled: %d}}",
		h.value(id, "metadata.generation"), pods), "status")
}

// addPrefetchPod makes a DaemonSet's only pod. status is that of the container of "base".
func (h *handover) addPrefetchPod(name, node, status string) {
	h.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, namespace: $NS,
  labels: {tender/keeper: %[1]s}}, spec: {nodeName: %q, containers: [{name: image-0, image: base}]}}`, name, node))
	h.reportContainer(name, status)
	h.reportDesired(name, 1)
}

func (h *handover) reportContainer(name, status string) {
	h.patch("kubelet", "Pod/$NS/"+name,
		"{status: {containerStatuses: [{name: image-0, image: base, "+status+"}]}}", "status")
}

func (h *handover) refusePod(message string) {
	h.create(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: refusal, namespace: $NS}, type: Warning,
  reason: FailedCreate, message: %q, involvedObject: {kind: DaemonSet, namespace: $NS, name: %s, uid: %q}}`,
		message, h.next, h.get("DaemonSet/$NS/"+h.next).GetUID()))
	h.reportDesired(h.next, 1)
}

func TestAnOldPrefetchDaemonSetStaysWhileItsSuccessorCannotBeRead(t *testing.T) {
	h := newHandover(t, withAnotherImage)
	h.faults.fail(http.StatusInternalServerError, pathEndsIn("/daemonsets/"+h.next))
	require.True(t, h.oldStays())
	require.NotZero(t, h.faults.fail(0, nil))

	h.addPrefetchPod(h.next, "up", holdsImage)
	require.False(t, h.oldStays())
}

func TestAnOldPrefetchDaemonSetMakesWayOnlyInAQuota(t *testing.T) {
	for message, stays := range map[string]bool{
		`pods "a" is forbidden: exceeded quota: pods`:     false,
		`Internal error occurred: failed calling webhook`: true,
	} {
		t.Run(message, func(t *testing.T) {
			h := newHandover(t, withAnotherImage)
			h.refusePod(message)
			require.Equal(t, stays, h.oldStays())
		})
	}
}

// A node that has just started has the taint not-ready, which keeps new pods of DaemonSets off it.
func TestAnOldPrefetchDaemonSetStaysWhileNoNodeTakesItsSuccessor(t *testing.T) {
	for _, ready := range []string{"True", "False"} {
		t.Run("Ready is "+ready, func(t *testing.T) {
			h := newHandover(t, withAnotherImage)
			h.setNode("up", ready)
			h.reportDesired(h.next, 0)
			require.True(t, h.oldStays())
		})
	}
}

func TestAnOldPrefetchDaemonSetOnANodeThatItsSuccessorLeavesOut(t *testing.T) {
	for fields, stays := range map[string]bool{withSameImages: true, withAnotherImage: false} {
		t.Run(fmt.Sprint("stays is ", stays), func(t *testing.T) {
			h := newHandover(t, fields)
			h.setNode("off", "True")
			h.addPrefetchPod(h.next, "off", holdsImage)
			require.Equal(t, stays, h.oldStays())
		})
	}
}

func TestAnOldPrefetchDaemonSetStaysUntilItsSuccessorHasAContainer(t *testing.T) {
	h := newHandover(t, withAnotherImage)
	h.addPrefetchPod(h.next, "up", `imageID: "", state: {waiting: {reason: CreateContainerConfigError}}`)
	require.True(t, h.oldStays())

	h.reportContainer(h.next, holdsImage)
	require.False(t, h.oldStays())
}

func TestAPrefetchDaemonSetHasThePullSecretsOfAnAccountThatTheBundleMayNotRead(t *testing.T) {
	h := newHandover(t, withAnotherImage)
	h.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: $NS}, " +
		"imagePullSecrets: [{name: site}]}")
	h.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: keep, namespace: $NS},
  rules: [{apiGroups: ["", apps], resources: [configmaps, daemonsets, pods], verbs: ["*"]}]}`)
	h.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: keep, namespace: $NS},
  roleRef: {kind: Role, name: keep}, subjects: [{kind: User, name: deployer}]}`)
	h.As = "deployer"
	h.request.DaemonSets = nil
	h.eventually(func() error { // the API server may not know of the binding yet
		id := "DaemonSet/$NS/" + h.want("containers: [{name: a, image: private}], serviceAccountName: app")
		if h.get(id) == nil {
			return errors.New("there is no prefetch DaemonSet yet")
		}
		require.Equal(t, "[map[name:site]]", h.value(id, "spec.template.spec.imagePullSecrets"))
		return nil
	})
}
