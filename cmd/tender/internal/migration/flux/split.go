package flux

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Flux applies a Kustomization's plain objects and its HelmReleases at the same time, so either may need the other.
// A bundle waits until its dependencies are healthy. So one part may wait for another only where that is known
// to be safe. Any other part starts with the charts, and a site tries it again while a kind or a namespace is missing.

// passiveKinds are healthy as soon as they exist.
var passiveKinds = []string{
	"Namespace", "ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding",
	"CustomResourceDefinition", "PriorityClass", "RuntimeClass", "StorageClass", "IngressClass", "NetworkPolicy",
	"ResourceQuota", "LimitRange", "ResourceClaimTemplate",
}

// secretMakers are the kinds that make a Secret.
var secretMakers = []string{"ExternalSecret", "SealedSecret", "SopsSecret", "OnePasswordItem"}

// followerKinds refer to a chart's objects, and no chart needs them to become healthy.
var followerKinds = []string{
	"Ingress", "IngressRoute", "HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute", "DNSEndpoint",
	"HorizontalPodAutoscaler", "ScaledObject", "PodDisruptionBudget",
	"ServiceMonitor", "PodMonitor", "Probe", "ScrapeConfig", "PrometheusRule", "GrafanaDashboard",
}

func all(objects []*object, test func(*object) bool) bool {
	return !slices.ContainsFunc(objects, func(o *object) bool { return !test(o) })
}

func isPassive(o *object) bool {
	group := o.group()
	return slices.Contains(passiveKinds, o.kind) && (group == "" || strings.HasSuffix(group, ".k8s.io"))
}

func isFollower(o *object) bool { return slices.Contains(followerKinds, o.kind) }

// split returns the objects that can be healthy before a Kustomization's apps exist, and the rest.
func split(objects []*object, charts []*bundle, hasKustomizations bool) (base, rest []*object) {
	// One of the apps may be the server behind a secret store.
	mayServeSecrets := hasKustomizations || hasKind(objects, "SecretStore") || hasKind(objects, "ClusterSecretStore")
	for _, o := range objects {
		if isPassive(o) || (!mayServeSecrets && makesSecretFor(charts, o)) {
			base = append(base, o)
		} else {
			rest = append(rest, o)
		}
	}
	hasApps := len(charts) > 0 || hasKustomizations
	// Only the build that decrypts an object knows its hash, so the objects that refer to it must be in that build.
	isTied := slices.ContainsFunc(objects, (*object).hasSecretHash)
	if len(rest) > 0 && (!hasApps || isTied) {
		return nil, objects
	}
	return base, rest
}

// makesSecretFor reports whether the object makes a Secret that one of the charts names.
func makesSecretFor(charts []*bundle, o *object) bool {
	name := encode(cmp.Or(textAt(o.actual.Object, "spec", "target", "name"), o.name))
	return slices.Contains(secretMakers, o.kind) &&
		slices.ContainsFunc(charts, func(chart *bundle) bool { return strings.Contains(chart.values, name) })
}

// followCharts reports whether the objects can wait until the charts are healthy.
func followCharts(objects []*object, charts []*bundle) bool {
	return all(objects, func(o *object) bool {
		project, _, _ := strings.Cut(o.group(), ".")
		return isFollower(o) || slices.ContainsFunc(charts, func(chart *bundle) bool {
			return strings.TrimSuffix(path.Base(chart.Chart.Chart), "-operator") == project
		})
	})
}
