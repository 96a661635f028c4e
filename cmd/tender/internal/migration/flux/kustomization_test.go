package flux_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/cmd/tender/internal/migration"
)

func TestAKustomizationsFieldsReachItsObjects(t *testing.T) {
	r := convert(t, checkout(
		kustomization("parent", `path: ./parent, patches: [{target: {kind: Kustomization},
			patch: '- {op: add, path: /spec/nameSuffix, value: -s}'}]`),
		"-- parent/pos.yaml --\n",
		kustomization("pos", `path: ./pos, targetNamespace: shop, namePrefix: p-, force: true, timeout: 2m,
			serviceAccountName: deployer, components: [../extra, ../missing], ignoreMissingComponents: true,
			commonMetadata: {labels: {team: tills}}, images: [{name: pos, newTag: "2"}],
			ignore: [{paths: [/spec/priority], target: {kind: Pod}}],
			patches: [{patch: '{apiVersion: v1, kind: Pod, metadata: {name: pos}, spec: {hostname: h}}'}]`), `
-- pos/kustomization.yaml --
{resources: [pod.yaml], images: [{name: pos, newName: mirror/pos, newTag: "1"}]}
-- pos/pod.yaml --
{apiVersion: v1, kind: Pod, metadata: {name: pos}, spec: {containers: [{name: a, image: pos}]}}
-- extra/kustomization.yaml --
{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [a.yaml]}
-- extra/a.yaml --
`, configMap("extra", `script: "${HOME} $$ ${{ site.x }}"`)))
	require.Empty(t, r.Notes)
	require.Equal(t, []migration.App{
		{Object: "Kustomization/flux-system/parent", IsConverted: true},
		{Object: "Kustomization/flux-system/pos", Bundles: []string{"pos"}, IsConverted: true},
	}, r.Apps)
	pod, err := r.rendered("pos")["Pod/p-pos-s"].MarshalJSON()
	require.NoError(t, err)
	require.YAMLEq(t, `{apiVersion: v1, kind: Pod, spec: {hostname: h, containers: [{name: a, image: "mirror/pos:2"}]},
		metadata: {name: p-pos-s, namespace: shop, labels: {team: tills},
		annotations: {kustomize.toolkit.fluxcd.io/force: enabled}}}`, string(pod))
	require.Equal(t, map[string]any{"script": "${HOME} $$ ${{ site.x }}"}, r.data("pos", "p-extra-s"))
	b := r.bundle("pos")
	require.Equal(t, "flux-system/deployer", b.ServiceAccount)
	require.Equal(t, "2m", b.Timeout)
	require.Equal(t, []apply.FieldRule{{Kind: "Pod", Paths: []string{"/spec/priority"}}}, b.IgnoreFields)
}

func TestEachBundleGetsTheValuesThatItsKustomizationHad(t *testing.T) {
	uses := func(name string) string {
		return "-- " + name + "/a.yaml --\n" +
			configMap(name, `all: "${REGION} ${TAX} ${TILLS:=one} [${UNSET}] $${KEPT}"`)
	}
	r := convert(t, checkout(
		kustomization("a", `path: a, postBuild: {substituteFrom: [{kind: ConfigMap, name: site}]}`),
		kustomization("b", `path: b, postBuild: {substitute: {REGION: west},
			substituteFrom: [{kind: ConfigMap, name: site}, {kind: ConfigMap, name: low}]}`),
		kustomization("c", `path: c, postBuild: {substitute: {REGION: east, UNUSED: x}}`),
		kustomization("z-settings", "path: settings"),
		uses("a"), uses("b"), uses("c"),
		"-- settings/a.yaml --\n", configMap("site", "REGION: north, TAX: high, TILLS: two"),
		configMap("low", "TAX: low")))
	require.Empty(t, r.Notes)
	require.Equal(t, map[string]string{"REGION": "north", "TILLS": "two"}, r.Variables)
	require.Equal(t, map[string]any{"all": "north high two [] ${KEPT}"}, r.data("a", "a"))
	require.Equal(t, map[string]any{"all": "west low two [] ${KEPT}"}, r.data("b", "b"))
	require.Equal(t, map[string]any{"all": "east  one [] ${KEPT}"}, r.data("c", "c"))
	r.Variables["REGION"] = "south"
	require.Equal(t, map[string]any{"all": "south high two [] ${KEPT}"}, r.data("a", "a"))
}

func TestAVariableThatMayComeFromASecretIsNeverGuessedSilently(t *testing.T) {
	for _, c := range []struct {
		placeholder, holders, code string
		isDryRun                   bool
	}{
		{"${PIN}", secret("s", "PIN: hunter2"), "VariablesMissing", false},
		{"${PIN:=0}", secret("s", "PIN: hunter2"), "VariablesMissing", false},
		{"${PIN}", "", "VariablesMissing", false},
		{"${PIN:=0}", "", "VariablesUnread", true},
	} {
		r := convert(t, checkout(kustomization("a", "path: a, postBuild: {substituteFrom: [{kind: Secret, name: s}]}"),
			c.holders, "-- a/a.yaml --\n", configMap("a", "pin: '"+c.placeholder+"'")))
		require.Equal(t, []string{c.code}, r.codes())
		require.Equal(t, c.isDryRun, r.bundle("a").IsDryRun)
		require.Contains(t, string(r.bundle("a").Files["a.yaml"]), c.placeholder)
		require.Empty(t, r.Variables)
		require.Empty(t, r.bundle("a").Variables, "a bundle's value would override the site's")
	}
}

func TestASecretThatAParentFillsInBecomesAVariableOfTheChild(t *testing.T) {
	r := convert(t, checkout(secret("s", "PIN: hunter2"),
		kustomization("parent", "path: parent, postBuild: {substituteFrom: [{kind: Secret, name: s}]}"),
		"-- parent/a.yaml --\n", kustomization("a", `path: a, postBuild: {substitute: {CODE: "${PIN}"}},
			patches: [{target: {name: a}, patch: '- {op: add, path: /data/pin, value: "${PIN}"}'}]`),
		"-- a/a.yaml --\n", configMap("a", "code: '${CODE}'")))
	require.Equal(t, []string{"VariablesMissing"}, r.codes())
	r.Variables = map[string]string{"PIN": "p", "CODE": "c"}
	require.Equal(t, map[string]any{"code": "c", "pin": "p"}, r.data("a", "a"))
}

func TestBundlesAreOrderedForANewSite(t *testing.T) {
	chart := func(name, spec string) string {
		return release(name, "chart: {spec: {chart: "+name+", sourceRef: {kind: HelmRepository, name: charts}}}, "+spec)
	}
	external := func(name string) string {
		return object("external-secrets.io/v1", "ExternalSecret", name,
			"spec: {secretStoreRef: {kind: ClusterSecretStore, name: vault}}")
	}
	r := convert(t, checkout(charts,
		kustomization("infra", "path: infra"), kustomization("pos", "path: pos, dependsOn: [{name: infra}]"),
		kustomization("menu", "path: menu"),
		"-- infra/a.yaml --\n", namespace("shop"), kustomization("certs", "path: certs, dependsOn: [{name: infra}]"),
		kustomization("store", "path: store"),
		"-- certs/a.yaml --\n", chart("cert-manager", ""), object("cert-manager.io/v1", "ClusterIssuer", "ca", ""),
		"-- store/a.yaml --\n", chart("vault", ""), external("token"),
		object("external-secrets.io/v1", "ClusterSecretStore", "vault", ""),
		"-- pos/a.yaml --\n", chart("pos", "values: {secret: '{{ .Release.Name }}-db'}"), external("pos-db"),
		object("gateway.networking.k8s.io/v1", "HTTPRoute", "pos", ""),
		"-- menu/a.yaml --\n", namespace("shop"), object("v1", "Pod", "shop/menu", "")))
	require.Empty(t, r.Notes)
	const infra = "cert-manager certs-extras infra-base"
	require.Equal(t, map[string]string{
		"infra-base":   "",
		"cert-manager": "infra-base",
		"certs-extras": "cert-manager infra-base",
		"vault":        "infra-base",
		"store-extras": "infra-base",
		"pos-base":     infra + " store-extras vault",
		"pos":          infra + " pos-base store-extras vault",
		"pos-extras":   infra + " pos pos-base store-extras vault",
		"menu":         "infra-base",
	}, r.dependencies())
	require.Equal(t, []string{"Pod/menu"}, slices.Collect(maps.Keys(r.rendered("menu"))))
}

func TestASharedObjectGoesIntoTheEarlierBundle(t *testing.T) {
	r := convert(t, checkout(kustomization("a", "path: a, dependsOn: [{name: b}]"), kustomization("b", "path: b"),
		"-- a/a.yaml --\n", namespace("shop"), configMap("shop/a", ""), configMap("both", "from: a"),
		"-- b/a.yaml --\n", namespace("shop"), configMap("both", "from: b")))
	require.Len(t, r.rendered("a"), 1)
	require.Contains(t, r.rendered("b"), "Namespace/shop")
	require.Equal(t, []string{"ObjectInTwoApps"}, r.codes())
}

func TestACycleIsBroken(t *testing.T) {
	r := convert(t, checkout(charts, release("a", "dependsOn: [{name: b}]"), release("b", "dependsOn: [{name: a}]")))
	require.Equal(t, map[string]string{"a": "b", "b": ""}, r.dependencies())
	require.Equal(t, []string{"DependencyDropped"}, r.codes())
}

func TestASourceHasTheFilesThatFluxWouldSee(t *testing.T) {
	generator := func(rules string) string {
		return kustomization("a", "path: out, sourceRef: {kind: ExternalArtifact, name: made}") +
			object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g",
				"spec: {sources: [{alias: h, kind: GitRepository, name: flux-system}], "+
					"artifacts: [{name: made, copy: ["+rules+"]}]}")
	}
	other := func(path, spec string) string {
		return kustomization("a", "path: "+path+", sourceRef: {kind: GitRepository, name: other}") +
			source("GitRepository", "other", "url: 'ssh://git@git.example.com/other', "+spec)
	}
	for _, c := range []struct {
		input string
		want  []string
	}{
		{kustomization("a", "path: app"), []string{"one", "two"}},
		{generator("{from: '@h/app/**', to: '@artifact/out/'}"), []string{"one", "two"}},
		{generator("{from: '@h/app/**', to: '@artifact/out/', exclude: ['**/sub']}"), []string{"one"}},
		{generator("{from: '@h/app/**', to: '@artifact/out/', exclude: ['{one,x}.y*']}"), []string{"two"}},
		{generator("{from: '@h/app/*.yaml', to: '@artifact/out/'}"), []string{"one"}},
		{generator("{from: '@h/app/sub', to: '@artifact/out/'}"), []string{"two"}},
		{generator("{from: '@h/app/one.yaml', to: '@artifact/out/x.yaml'}, " +
			"{from: '@h/app/sub/two.yaml', to: '@artifact/out/x.yaml'}"), []string{"two"}},
		{other("./", ""), []string{"four", "three"}},
		{other("./", "ignore: /b"), []string{"three"}},
		{other("./", "sparseCheckout: [b]"), []string{"four"}},
		{other("b", "include: [{repository: {name: flux-system}, fromPath: app/sub, toPath: b/c}]"),
			[]string{"four", "two"}},
	} {
		in := checkout(c.input, "-- app/one.yaml --\n", configMap("one", ""), "-- app/sub/two.yaml --\n",
			configMap("two", ""), "-- app/sub/.sourceignore --\nold.yaml\n-- app/sub/old.yaml --\n",
			configMap("old", ""))
		in.Checkouts = []migration.Checkout{{URL: "https://git.example.com/other.git", Files: files(
			"-- a/a.yaml --\n", configMap("three", ""), "-- b/b.yaml --\n", configMap("four", ""))}}
		var got []string
		for _, o := range convert(t, in).rendered("a") {
			got = append(got, o.GetName())
		}
		require.ElementsMatch(t, c.want, got, c.input)
	}
}

func TestAnObjectWithHookAnnotationsStaysAnOrdinaryObject(t *testing.T) {
	r := convert(t, checkout(kustomization("a", "path: a"), `
-- a/a.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: helm, namespace: shop, annotations: {
  helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded, helm.sh/hook-weight: "1"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argo, namespace: shop, annotations: {
  argocd.argoproj.io/hook: PreSync, helm.sh/resource-policy: keep}}}
`))
	objects := r.rendered("a")
	require.Empty(t, objects["ConfigMap/helm"].GetAnnotations())
	require.Equal(t, map[string]string{"helm.sh/resource-policy": "keep"}, objects["ConfigMap/argo"].GetAnnotations())
}

func TestTheKustomizationOfTheClustersFolderMayHaveAnyName(t *testing.T) {
	root := object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "root", `spec: {path: ./cluster, prune: false,
		sourceRef: {kind: GitRepository, name: fleet}, postBuild: {substitute: {REGION: north}}}`)
	for _, fleet := range []string{"", source("GitRepository", "fleet", "url: 'https://git.example.com/home'")} {
		in := checkout(root, fleet, configMap("a", "region: '${REGION}'"))
		in.Home.URL = "https://git.example.com/home"
		r := convert(t, in)
		require.Empty(t, r.Notes)
		require.Len(t, r.Apps, 1)
		require.True(t, r.bundle("root").KeepsRemovedObjects)
		require.Equal(t, map[string]any{"region": "north"}, r.data("root", "a"))
	}
}

func TestASourceGetsTheCheckoutOfItsBranch(t *testing.T) {
	const url = "https://git.example.com/home"
	in := checkout(kustomization("shop/a", "path: a, sourceRef: {kind: GitRepository, name: flux-system}"),
		source("GitRepository", "shop/flux-system", "url: '"+url+"', ref: {branch: team}"),
		"-- a/a.yaml --\n", configMap("a", "branch: main"))
	require.Equal(t, []string{"SourceMissing"}, convert(t, in).codes(), "the name does not make it the home checkout")

	in.Home.URL = url
	in.Home.Revisions = []string{"main"}
	require.Equal(t, []string{"OtherRevision"}, convert(t, in).codes())

	in.Checkouts = []migration.Checkout{
		{URL: url, Revisions: []string{"team"}, Files: files("-- a/a.yaml --\n", configMap("a", "branch: team"))},
	}
	r := convert(t, in)
	require.Empty(t, r.Notes)
	require.Equal(t, map[string]any{"branch": "team"}, r.data("a", "a"))
}

func TestOneNameForTwoSecretValuesIsNoted(t *testing.T) {
	for other, want := range map[string]bool{
		"substituteFrom: [{kind: Secret, name: s}]":     false,
		"substituteFrom: [{kind: Secret, name: other}]": true,
		"substitute: {PIN: public}":                     true,
	} {
		r := convert(t, checkout(kustomization("a", "path: a, postBuild: {substituteFrom: [{kind: Secret, name: s}]}"),
			kustomization("b", "path: b, postBuild: {"+other+"}"),
			"-- a/a.yaml --\n", configMap("a", "pin: '${PIN}'"), "-- b/a.yaml --\n", configMap("b", "pin: '${PIN}'")))
		require.Equal(t, want, slices.Contains(r.codes(), "VariableInTwoPlaces"), other)
	}
}

func TestHealthExpressionsBecomeRules(t *testing.T) {
	for expressions, want := range map[string]migration.HealthCheck{
		`current: "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
		 failed: "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'False')"`: {Condition: "Ready"},
		`current: 'status.conditions.exists(c, c.type == "Up" && c.status == "True")',
		 failed: "status.conditions.exists(c, c.type == 'Dead' && c.status == 'True')"`: {
			Condition: "Up", FailedCondition: "Dead",
		},
		`current: "status.db.phase in ['Up', 'Up late']", failed: "status.db.phase == 'Down'"`: {
			Field: "status.db.phase", Healthy: []string{"Up", "Up late"}, Failed: []string{"Down"},
		},
	} {
		r := convert(t, checkout(
			kustomization("a", "path: a, healthCheckExprs: [{apiVersion: example.com/v1, kind: DB, "+expressions+"}]"),
			"-- a/a.yaml --\n", object("example.com/v1", "DB", "a", "")))
		want.Group = "example.com"
		want.Kind = "DB"
		require.Equal(t, []migration.HealthCheck{want}, r.bundle("a").HealthChecks)
	}
}
