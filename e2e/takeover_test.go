package e2e

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/testenv"
)

func (n onNode) pods() (all []string) {
	pods, err := n.objects.List(n.Context(), "Pod", n.name)
	require.NoError(n, err)
	for _, pod := range pods {
		all = append(all, fmt.Sprint(pod.GetUID(), pod.GetDeletionTimestamp(),
			n.value("Pod/$NS/"+pod.GetName(), "status", "containerStatuses")))
	}
	return all
}

// takeOver has another tool install an app, takes that over, and then drops a field.
func (n onNode) takeOver(c *testenv.Cluster, install string, claimed bool, bundle func(manifests string) files) {
	admin, err := c.Admin().Kubeconfig()
	require.NoError(n, err)
	manifests := func(env, data string) string {
		return deployment("app", n.container(forever)+env) +
			"\n---\n{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{port: 80}]}}\n---\n" +
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: x" + data + "}}"
	}
	first := bundle(manifests(", env: [{name: DROPPED, value: x}]", ", dropped: x"))
	n.shell(admin, n.expand("kubectl create namespace $NS; dir="+n.stage(first)+"; "+install+"; "+
		"kubectl -n $NS rollout status deployment/app"))
	identities := func() string {
		return fmt.Sprint(n.pods(), n.uid("Deployment/$NS/app"), n.uid(greeting), n.uid("Service/$NS/app"),
			n.value("Service/$NS/app", "spec"), n.value("Deployment/$NS/app", "spec"))
	}
	before := identities()
	require.Contains(n, before, "running")

	n.pushFiles("1", first)
	if claimed {
		require.Contains(n, n.run(1, "run", "--once"), problem.OwnershipConflict)
		n.edit("defaults: {", "defaults: {inventoryPolicy: adopt_all, ")
	}
	preview := n.run(1, "diff")
	require.Equal(n, 3, strings.Count(preview, ": adopted"), preview)
	require.NotRegexp(n, `(?m)^-.*(imagePullPolicy|clusterIP|replicas)`, preview, "defaults stay")
	n.run(0, "run", "--once")
	require.Equal(n, before, identities())
	require.Empty(n, n.uid("ConfigMap/$NS/again"))
	require.NotRegexp(n, "last-applied|meta.helm.sh", n.value("Deployment/$NS/app", "metadata", "annotations"))

	n.pushFiles("2", bundle(manifests("", "")))
	n.run(0, "run", "--once")
	require.NotContains(n, n.value("Deployment/$NS/app", "spec"), "DROPPED")
	require.Equal(n, "map[v:x]", n.value(greeting, "data"))
}

func takeovers(c *testenv.Cluster) map[string]func(onNode) {
	plain := func(manifests string) files { return files{"all.yaml": manifests} }
	fromHelm := func(helm string) func(onNode) {
		return func(n onNode) {
			n.useHelm(helm)
			n.takeOver(c, "bin/helm install $NS $dir -n $NS; kubectl -n $NS delete configmap again", true,
				func(manifests string) files {
					return chart("app", "1.0.0",
						files{"templates/all.yaml": manifests, "templates/hook.yaml": helmHook("again", "pre-install")})
				})
		}
	}
	return map[string]func(onNode){
		"kubectl apply":  func(n onNode) { n.takeOver(c, "kubectl -n $NS apply -f $dir", false, plain) },
		"kubectl create": func(n onNode) { n.takeOver(c, "kubectl -n $NS create -f $dir", false, plain) },
		"helm 3":         fromHelm("helm3"),
		"helm 4":         fromHelm("helm"),
	}
}
