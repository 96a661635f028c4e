package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

// failsToPull pushes a revision with a pod, and plays a kubelet whose runtime does not find the image.
func (b *box) failsToPull(version, name, image string) {
	b.push(version, fmt.Sprintf(
		"{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: main, image: %q}]}}", name,
		image))
	b.awaitObject("Pod/$NS/"+name, true)
	require.NoError(b, b.objects.Patch(b.Context(), "kubelet", b.expand("Pod/$NS/"+name), fmt.Sprintf(
		`{status: {containerStatuses: [{name: main, image: %[1]q, imageID: "", ready: false, restartCount: 0,
  state: {waiting: {reason: ErrImagePull, message: "failed to resolve image: %[1]s: not found"}}}]}}`,
		image), "status"))
}

func TestAMirrors404IsTriedAgainAndAMissingTagIsNot(t *testing.T) {
	t.Parallel()
	images := ownRegistry(t)
	b := newBox(t, cluster, registry, "interval: 200ms, timeout: 1h, healthyFor: 0s")
	b.push("1", configMap("a", "1"))
	b.start()
	b.await(policy.Synced, "1")

	b.failsToPull("2", "typo", images.Host+"/app:absent")
	found := b.await(policy.RolledBack, "1")
	require.Equal(t, problem.Unhealthy, found.Problems[0].Code)
	require.True(t, found.HasFailed(found.Wanted.Digest))

	images.Stop()
	b.failsToPull("3", "app", images.Host+"/app:1")
	b.eventually(func() error {
		found = b.bundle()
		return is("stalled", found.State == policy.RolledBack && found.Wanted.Version == "3", true)
	})
	require.Equal(t, problem.ImageUnavailable, found.Problems[0].Code)
	require.False(t, found.HasFailed(found.Wanted.Digest))

	// Nobody asks for the next try, which makes the pod anew.
	b.awaitObject("Pod/$NS/app", true)
	require.NoError(t, b.objects.Patch(t.Context(), "kubelet", b.expand("Pod/$NS/app"),
		`{status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`, "status"))
	b.await(policy.Synced, "3")
}

func TestTheWarningOfALoadBalancerFollowsItsAddress(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "interval: 1h")
	b.push("1", `{apiVersion: v1, kind: Service, metadata: {name: web},
  spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
	b.start()
	b.await(policy.Synced, "1")
	awaitWarning := func(want bool) {
		b.eventually(func() error {
			isWarning := func(p status.Problem) bool { return p.Code == problem.NoAddress }
			return is("warned", slices.ContainsFunc(b.bundle().Problems, isWarning), want)
		})
		require.Equal(t, apply.Healthy, b.bundle().Health)
	}
	publishBundles := func(ingress string) {
		require.NoError(t, b.objects.Patch(t.Context(), "controller", b.expand("Service/$NS/web"),
			"{status: {loadBalancer: {ingress: "+ingress+"}}}", "status"))
	}
	requests := func() int {
		all, err := b.user.Requests()
		require.NoError(t, err)
		return len(slices.DeleteFunc(all, testenv.Request.IsProbe))
	}
	awaitWarning(true)
	b.run(0, "status", "--check")
	publishBundles("[{ip: 192.0.2.1}]")
	awaitWarning(false)
	before := requests()
	publishBundles("[{}]")
	awaitWarning(true)
	publishBundles("[{ip: 192.0.2.2}]")
	awaitWarning(false)
	require.Equal(t, before, requests(), "the watch alone tells of the address")
}
