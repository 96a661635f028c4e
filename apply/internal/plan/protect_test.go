package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply/internal/kube"
)

func TestWhatProtectsAnObjectFromDeletion(t *testing.T) {
	const (
		configMap = "ConfigMap/shop/a"
		claim     = "PersistentVolumeClaim/shop/a"
	)
	for _, test := range []struct {
		id, annotation       string
		onPrune, onUninstall Protection
	}{
		{configMap, "", Unprotected, Unprotected},
		{configMap, "tender/prune=Disabled", Abandon, Abandon},
		{configMap, "kustomize.toolkit.fluxcd.io/prune=disabled", Abandon, Abandon},
		{configMap, "cli-utils.sigs.k8s.io/on-remove=keep", Abandon, Abandon},
		{configMap, "client.lifecycle.config.k8s.io/deletion=detach", Abandon, Abandon},
		{configMap, "helm.sh/resource-policy= Keep ", Abandon, Abandon},
		{configMap, "helm.sh/resource-policy=delete", Unprotected, Unprotected},
		{configMap, "kustomize.toolkit.fluxcd.io/reconcile=disabled", Never, Never},
		{configMap, argoOptionsKey + "=Prune=false", Abandon, Abandon},
		{configMap, argoOptionsKey + "=Prune=confirm", Confirm, Confirm},
		{configMap, argoOptionsKey + "=Delete=false", Unprotected, Abandon},
		{configMap, argoOptionsKey + "=Delete=confirm", Unprotected, Precious},

		// A typing error was meant to protect the object.
		{configMap, "tender/prune=false", Confirm, Confirm},
		{configMap, "helm.sh/resource-policy=kep", Confirm, Confirm},
		{configMap, argoOptionsKey + "=prune=False", Confirm, Confirm},

		{claim, "", Precious, Precious},
		{claim, "tender/prune=enabled", Unprotected, Unprotected},
		{claim, "kustomize.toolkit.fluxcd.io/prune=enabled", Precious, Precious},
		{"PersistentVolume/a", "", Precious, Precious},
		{"CustomResourceDefinition/a", "", Precious, Precious},
		{"Namespace/shop", "", Precious, Precious},

		{"Namespace/kube-system", "tender/prune=enabled", Abandon, Abandon},
		{"ClusterRole/cluster-admin", "", Abandon, Abandon},
		{"Service/default/kubernetes", "", Abandon, Abandon},
		{"Node/a", "", Abandon, Abandon},
		{"Pod/shop/a", "kubernetes.io/config.mirror=abc", Abandon, Abandon},
	} {
		live := &kube.Live{ID: parseOne(t, object(test.id)).ID, Annotations: pairs(test.annotation)}
		for isUninstall, want := range map[bool]Protection{false: test.onPrune, true: test.onUninstall} {
			got, reason := Protect(live, isUninstall)
			require.Equal(t, want, got, "%s with %q, uninstall %t", test.id, test.annotation, isUninstall)
			require.Equal(t, want == Unprotected, reason == "")
		}
		for key := range live.Annotations {
			require.True(t, key == "" || IsMark(key), "the watch cache would drop %s", key)
		}
	}
}

func TestALabelProtectsAsAnAnnotationDoes(t *testing.T) {
	live := &kube.Live{Labels: pairs("tender/prune=disabled"), Annotations: pairs("tender/prune=enabled")}
	got, _ := Protect(live, false)
	require.Equal(t, Abandon, got)
}

func TestAnObjectBelongsToABundleOnlyIfTenderHasAppliedIt(t *testing.T) {
	marked := func(owner, fields string) *kube.Live {
		return &kube.Live{
			Labels:      pairs(BundleLabel + "=till"),
			Annotations: pairs(OwnerAnnotation + "=" + owner),
			Fields:      fields,
		}
	}
	for name, test := range map[string]struct {
		live      *kube.Live
		bundle    string
		isClaimed bool
	}{
		"a bundle of this site":     {marked("shop-1/till", "hash"), "till", true},
		"a site with a longer name": {marked("shop-10/till", "hash"), "", true},
		"marks a controller copied": {marked("shop-1/till", ""), "", false},
		"another tool's inventory":  {&kube.Live{Annotations: pairs(OwnerAnnotation + "=kpt")}, "", true},
		"Flux":                      {&kube.Live{Labels: pairs("kustomize.toolkit.fluxcd.io/name=a")}, "", true},
		"Argo CD":                   {&kube.Live{Annotations: pairs("argocd.argoproj.io/tracking-id=a")}, "", true},
		"Helm":                      {&kube.Live{Annotations: pairs("meta.helm.sh/release-name=a")}, "", true},
		"nobody":                    {&kube.Live{}, "", false},
	} {
		require.Equal(t, test.bundle, testOwner.MarkedBy(test.live), name)
		require.Equal(t, test.isClaimed, Claimant(test.live) != "", name)
	}
}
