package helm

import (
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
)

// builtinGroups are in every cluster that tender is meant for, in their stable versions alone.
var builtinGroups = []string{
	"", "admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "apps",
	"authentication.k8s.io", "authorization.k8s.io", "autoscaling", "batch", "certificates.k8s.io",
	"coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "extensions", "flowcontrol.apiserver.k8s.io",
	"networking.k8s.io", "node.k8s.io", "policy", "rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
}

var apiName = lazy.Regexp(`^(?:([^/]+)/)?(v\d+)(\w*)(?:/[A-Z]\w*)?$`)

// SortAPIs says which of the APIs that a chart asks for a cluster has, and of which that is not known.
// present and absent are the user's word. A GROUP/VERSION there stands for each of its kinds too.
func SortAPIs(asked, present, absent []string) (served, unknown []string) {
	for _, api := range asked {
		// A kind's version is served too.
		impliesIt := func(given string) bool { return covers(given, api) || covers(api, given) }
		rulesItOut := func(given string) bool { return covers(given, api) }
		parts := apiName().FindStringSubmatch(api)
		switch {
		case slices.ContainsFunc(absent, rulesItOut):
		case slices.ContainsFunc(present, impliesIt):
			served = append(served, api)
		case parts == nil || !slices.Contains(builtinGroups, parts[1]):
			unknown = append(unknown, api)
		case parts[3] == "":
			served = append(served, api)
		}
	}
	return served, unknown
}

func covers(general, api string) bool { return api == general || strings.HasPrefix(api, general+"/") }
