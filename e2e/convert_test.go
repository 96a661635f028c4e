package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// The health of the Deployments is ignored, because the cluster has no controllers.
const convertedChart = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, annotations: {argocd.argoproj.io/ignore-healthcheck: "true"}}
spec:
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till, chart: "{{ .Chart.Version }}", by: {{ .Release.Service }}}}
    spec: {containers: [{name: main, image: "till:{{ .Values.tag }}"}]}
`

const convertedManifests = `apiVersion: apps/v1
kind: Deployment
metadata: {name: pos, annotations: {argocd.argoproj.io/ignore-healthcheck: "true"}}
spec:
  selector: {matchLabels: {app: pos}}
  template:
    metadata: {labels: {app: pos}}
    spec: {containers: [{name: main, image: "pos:${TAG}", envFrom: [{configMapRef: {name: settings}}]}]}
`

const convertedKustomization = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps
  prune: true
  targetNamespace: $NS
  postBuild: {substitute: {TAG: v2}}
`

const convertedRelease = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts}
spec: {url: %q}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: till}
spec:
  chart: {spec: {chart: till, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}
  values: {tag: "${TAG}"}
  postRenderers:
  - kustomize:
      patches:
      - target: {kind: Deployment}
        patch: '[{op: add, path: /spec/minReadySeconds, value: 1}]'
      - target: {kind: Ingress}
        patch: '[{op: add, path: /spec/ingressClassName, value: a}]'
      images: [{name: till, newName: mirror/till}, {name: gone, newTag: a}]
`

// deployAsFlux does what Flux's two controllers do with the repository of the test.
const deployAsFlux = `kubectl create namespace $NS
helm install till till --repo %s --version 1.x -n $NS --set tag=v2
kubectl -n $NS patch deployment till --field-manager helm -p '{"spec": {"minReadySeconds": 1}, "metadata": {"labels":
  {"helm.toolkit.fluxcd.io/name": "till", "helm.toolkit.fluxcd.io/namespace": "$NS"}}}'
kubectl -n $NS set image deployment/till main=mirror/till:v2 --field-manager helm
cp -r %s/apps plain
sed -i 's/, till.yaml//' plain/kustomization.yaml
echo 'labels: [{pairs: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}}]' \
  >>plain/kustomization.yaml
kubectl kustomize plain | sed 's/${TAG}/v2/' |
  kubectl -n $NS apply --server-side --field-manager kustomize-controller -f -`

func TestAConvertedRepositoryTakesOverWhatFluxDeployed(t *testing.T) {
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	b.useHelm("helm")
	admin, err := cluster.Admin().Kubeconfig()
	require.NoError(t, err)
	charts := httptest.NewServer(http.FileServer(http.Dir(b.path("charts"))))
	defer charts.Close()
	for _, version := range []string{"1.0.0", "2.0.0"} {
		dir := b.stage(chart("till", version, files{"templates/a.yaml": convertedChart}))
		b.shell("", "helm package -d charts "+dir)
	}
	b.shell("", "helm repo index charts")
	repository := b.stage(files{
		"clusters/shop/apps.yaml": b.expand(convertedKustomization),
		"apps/kustomization.yaml": "resources: [pos.yaml, till.yaml]\n" +
			"configMapGenerator: [{name: settings, literals: [a=b]}]\n",
		"apps/pos.yaml":  convertedManifests,
		"apps/till.yaml": fmt.Sprintf(convertedRelease, charts.URL),
	})
	b.shell(admin, b.expand(fmt.Sprintf(deployAsFlux, charts.URL, repository)))
	identities := func() (all []string) {
		for _, kind := range []string{"Deployment", "ConfigMap"} {
			objects, err := b.objects.List(t.Context(), kind, b.name)
			require.NoError(t, err)
			for _, o := range objects {
				all = append(all, fmt.Sprint(o.GetUID(), o.Object["spec"], o.Object["data"]))
			}
		}
		return all
	}
	before := identities()

	out := b.run(0, "convert", filepath.Join(repository, "clusters/shop"), "--out", "out", "-o", "json",
		"--registry", strings.TrimSuffix(b.url, ":stable"))
	_, printed, _ := strings.Cut(out, "\n") // the first line is from the error stream
	var report struct{ Causes []struct{ Code string } }
	require.NoError(t, json.Unmarshal([]byte(printed), &report))
	require.Equal(t, []struct{ Code string }{{"PatchMatchesNothing"}}, report.Causes, out)
	written, err := os.ReadFile(b.path("out/bundles/till/" + chartfolder.SpecFile))
	require.NoError(t, err)
	spec, err := chartfolder.ParseSpec("", written)
	require.NoError(t, err)
	require.Equal(t, []bool{false, true, true},
		[]bool{spec.Patches[0].Optional, spec.Patches[1].Optional, spec.Images[1].Optional})

	agent, err := b.user.Kubeconfig()
	require.NoError(t, err)
	b.shell("", fmt.Sprintf(`PATH=%s:$PATH out/publish.sh %s
		cp -r out/config.yaml out/sites . && cp %s cosign.pub
		printf '  healthyFor: 0s\n  timeout: 30s\nstateDir: state\nkubeconfig: %s\n' >>config.yaml`,
		filepath.Dir(binary), privateKey, publicKey, agent))
	preview := b.run(1, "diff")
	require.Equal(t, 3, strings.Count(preview, ": adopted"), preview)
	b.run(0, "run", "--once")
	require.Equal(t, before, identities())
	for _, name := range []string{"pos", "till"} {
		labels := b.value("Deployment/$NS/"+name, "metadata", "labels")
		require.Contains(t, labels, "tender/bundle")
		require.NotContains(t, labels, "fluxcd")
	}

	b.edit("  inventoryPolicy: adopt_all\n", "")
	b.run(0, "run", "--once")
	b.run(0, "diff")
}
