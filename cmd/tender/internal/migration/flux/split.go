package flux

import (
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

// secretMakers are the kinds that make a Secret, each with a part of the name of its operator's chart.
var secretMakers = map[string]string{
	"ExternalSecret":  "external-secrets",
	"SealedSecret":    "sealed-secrets",
	"SopsSecret":      "sops",
	"OnePasswordItem": "connect",
}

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
func split(objects []*object, charts []string, hasKustomizations bool) (base, rest []*object) {
	// A secret's operator or store may be one of the apps.
	mayServeSecrets := hasKustomizations || hasKind(objects, "SecretStore") || hasKind(objects, "ClusterSecretStore")
	for _, o := range objects {
		operator, makesSecret := secretMakers[o.kind]
		isOperator := func(chart string) bool { return strings.Contains(path.Base(chart), operator) }
		if isPassive(o) || (makesSecret && !mayServeSecrets && !slices.ContainsFunc(charts, isOperator)) {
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

// followCharts reports whether the objects can wait until the charts are healthy.
func followCharts(objects []*object, charts []string) bool {
	return all(objects, func(o *object) bool {
		project, _, _ := strings.Cut(o.group(), ".")
		return isFollower(o) || slices.ContainsFunc(charts, func(chart string) bool {
			return strings.TrimSuffix(path.Base(chart), "-operator") == project
		})
	})
}
