package plan

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// Gate describes an admission webhook, an admission policy or an APIService. Such an object should be applied early,
// so that it acts on as much of the bundle as it can. But it blocks requests until its backend is running.
type Gate struct {
	// Services are the Services that the API server will call.
	Services []kube.ID
	// Outside has the selectors of those Services that are in the cluster, but not in the bundle. The caller sets it.
	Outside map[kube.ID]map[string]string
	// lacksCA says that a webhook whose failurePolicy is not Ignore has no caBundle yet.
	lacksCA bool
	// hasParameters says that the object is a policy binding that reads other objects.
	hasParameters bool
}

func gateOf(u *unstructured.Unstructured) *Gate {
	g := &Gate{hasParameters: nestedField(u, "spec", "paramRef") != nil}
	holders := []any{u.Object["spec"]} // An APIService names its Service in spec.
	for _, webhook := range mappings(u.Object["webhooks"]) {
		config, _ := webhook["clientConfig"].(map[string]any)
		g.lacksCA = g.lacksCA || (config["caBundle"] == nil && webhook["failurePolicy"] != "Ignore")
		holders = append(holders, config)
	}
	for _, holder := range mappings(holders) {
		if service, isSet := holder["service"].(map[string]any); isSet {
			g.Services = append(g.Services, kube.ID{
				Kind:      "Service",
				Namespace: scalarText(service["namespace"]),
				Name:      scalarText(service["name"]),
			})
		}
	}
	return g
}

// placeGates moves each gate to the position of its backend, unless the manifests have chosen its position.
// The gate is written last there, and the next position waits for the backend to be healthy.
// A gate whose backend is not known goes to the last position.
func (r *orderer) placeGates(objects []*Object) {
	var last Position
	for _, o := range objects {
		if o.Phase == Sync && o.Compare(last) > 0 {
			last = o.Position
		}
	}
	for _, o := range objects {
		if o.Gate == nil || o.Hook != nil || o.hasWave || r.isDependency[o] {
			continue
		}
		position, isKnown := r.backendPosition(o, objects)
		switch {
		case !isKnown:
			o.Position = last
		case len(o.dependsOn) == 0 || position.Compare(o.Position) > 0:
			o.Position = position
		}
	}
}

// backendPosition returns the position by which all that a gate needs in order to serve has been applied.
func (r *orderer) backendPosition(gate *Object, objects []*Object) (_ Position, isKnown bool) {
	var parts []*Object
	for _, id := range gate.Gate.Services {
		selector, isOutside := gate.Gate.Outside[id]
		if service := r.byID[id]; service != nil {
			selector, _, _ = unstructured.NestedStringMap(service.decoded().Object, "spec", "selector")
			parts = append(parts, service)
		}
		workloads := workloadsBehind(id.Namespace, selector, objects)
		if len(workloads) == 0 && !isOutside {
			return Position{}, false // An operator may create the backend, but nobody knows when.
		}
		parts = append(parts, workloads...)
	}
	for _, o := range objects {
		// Some charts have a Job write the CA into the webhook.
		if gate.Gate.lacksCA && o.IsTask() && o.Phase != SyncFail && bytes.Contains(o.Body, []byte(gate.Name)) {
			parts = append(parts, o)
		}
	}
	parts = slices.DeleteFunc(parts, func(o *Object) bool { return o.Phase == PreSync })
	if len(parts) == 0 {
		return Position{}, !gate.Gate.hasParameters
	}
	latest := slices.MaxFunc(parts, func(a, b *Object) int { return a.Compare(b.Position) }).Position
	return latest, latest.Phase == Sync
}

// workloadsBehind returns the workloads whose pods a Service's selector matches.
func workloadsBehind(namespace string, selector map[string]string, objects []*Object) (found []*Object) {
	for _, o := range objects {
		path := podSpecPaths[o.GroupKind().String()]
		if path == nil || o.Namespace != namespace || o.Group == "batch" || len(selector) == 0 {
			continue
		}
		path = append(slices.Clone(path[:len(path)-1]), "metadata", "labels")
		podLabels, _, _ := unstructured.NestedStringMap(o.decoded().Object, path...)
		if labels.SelectorFromSet(selector).Matches(labels.Set(podLabels)) {
			found = append(found, o)
		}
	}
	return found
}
