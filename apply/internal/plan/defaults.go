package plan

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// The server derives some defaults from other fields, and only while they are unset. Nobody owns them, so they
// outlive what they were derived from, and an updated object would differ from a new one. Where that has
// happened, the payload spells out the default that a new object would get.

// podSpecPaths lead to the pod spec of each kind that has one.
var podSpecPaths = map[string][]string{
	"Pod":                   {"spec"},
	"PodTemplate":           {"template", "spec"},
	"ReplicationController": {"spec", "template", "spec"},
	"Deployment.apps":       {"spec", "template", "spec"},
	"ReplicaSet.apps":       {"spec", "template", "spec"},
	"StatefulSet.apps":      {"spec", "template", "spec"},
	"DaemonSet.apps":        {"spec", "template", "spec"},
	"Job.batch":             {"spec", "template", "spec"},
	"CronJob.batch":         {"spec", "jobTemplate", "spec", "template", "spec"},
}

// HasDerivedDefaults reports whether the server derives defaults for the object's kind from other fields.
func (o *Object) HasDerivedDefaults() bool {
	kind := o.GroupKind().String()
	return podSpecPaths[kind] != nil || kind == "Service" || kind == "NetworkPolicy.networking.k8s.io"
}

// section is the same mapping in the manifest and in the live object. Either may be nil.
type section struct {
	wanted, live map[string]any
	path         kube.FieldPath
	// ours and others are the fields of the whole object that tender and other managers own.
	ours, others []kube.FieldPath
}

func (s section) child(keys ...string) section {
	for _, key := range keys {
		s.wanted, _ = s.wanted[key].(map[string]any)
		s.live, _ = s.live[key].(map[string]any)
		s.path = append(slices.Clip(s.path), "f:"+key)
	}
	return s
}

// items returns the items of a list that both the manifest and the live object have, matched by name.
func (s section) items(key string) (all []section) {
	live := mappings(s.live[key])
	for _, item := range mappings(s.wanted[key]) {
		i := slices.IndexFunc(live, func(other map[string]any) bool { return other["name"] == item["name"] })
		if i >= 0 {
			name, _ := json.Marshal(item["name"]) // It was decoded from JSON.
			path := append(slices.Clip(s.path), "f:"+key, `k:{"name":`+string(name)+"}")
			all = append(all, section{item, live[i], path, s.ours, s.others})
		}
	}
	return all
}

// isLeftOver reports whether the live object has a value that neither the manifest nor anybody else asks for.
func (s section) isLeftOver(key string) bool {
	isOthers := hasPath(s.others, append(slices.Clip(s.path), "f:"+key))
	return s.wanted != nil && isBlank(s.wanted[key]) && s.live[key] != nil && !isOthers
}

// isOurs reports whether the last manifest had the field. A value that nobody owns may be from admission.
func (s section) isOurs(key string) bool {
	return hasPath(s.ours, append(slices.Clip(s.path), "f:"+key))
}

func (s section) refresh(key string, fresh any) {
	if s.isLeftOver(key) && !reflect.DeepEqual(s.live[key], fresh) {
		s.wanted[key] = fresh
	}
}

// refreshDefaults edits the manifest in place. It returns a stale field that no update can change, or "".
func refreshDefaults(id kube.ID, root section) (stuck string) {
	kind := id.GroupKind().String()
	switch {
	case kind == "Service":
		return refreshService(root.child("spec"))
	case kind == "NetworkPolicy.networking.k8s.io":
		refreshPolicyTypes(root.child("spec"))
	case podSpecPaths[kind] != nil:
		refreshPodSpec(root.child(podSpecPaths[kind]...))
		if kind == "DaemonSet.apps" {
			return staleStrategy(root.child("spec", "updateStrategy"))
		}
	}
	return ""
}

func refreshService(spec section) (stuck string) {
	if spec.wanted == nil || spec.wanted["type"] == "ExternalName" {
		return ""
	}
	addresses, _ := spec.wanted["clusterIPs"].([]any)
	families, _ := spec.wanted["ipFamilies"].([]any)
	isHeadless := spec.wanted["clusterIP"] == "None" || slices.Contains(addresses, any("None"))
	if spec.live["clusterIP"] == "None" && isBlank(spec.wanted["clusterIP"]) && len(addresses) == 0 {
		return "spec.clusterIP"
	}
	if isHeadless && spec.live["clusterIP"] != "None" {
		return "" // The server refuses this change, but panics if the IP families change with it.
	}

	policy := "SingleStack"
	if (isHeadless && isBlank(spec.wanted["selector"])) || len(addresses) > 1 || len(families) > 1 {
		policy = "RequireDualStack"
	}
	// PreferDualStack is never a default. So unless tender has set it, admission has.
	if spec.isOurs("ipFamilyPolicy") || spec.live["ipFamilyPolicy"] != "PreferDualStack" {
		spec.refresh("ipFamilyPolicy", policy)
	}

	isNodePort := func(path kube.FieldPath) bool { return path[len(path)-1] == "f:nodePort" }
	hasNodePort := func(port map[string]any) bool { return port["nodePort"] != nil }
	wantsNoNodePorts := spec.wanted["allocateLoadBalancerNodePorts"] == false
	if wantsNoNodePorts && slices.ContainsFunc(mappings(spec.live["ports"]), hasNodePort) &&
		!slices.ContainsFunc(spec.others, isNodePort) {
		for _, port := range mappings(spec.wanted["ports"]) {
			port["nodePort"] = cmp.Or(port["nodePort"], any(0))
		}
	}
	return ""
}

// staleStrategy finds the block that was defaulted for a DaemonSet's earlier strategy.
// For the other workloads the server itself refuses that.
func staleStrategy(strategy section) (stuck string) {
	becomesOnDelete := strategy.wanted["type"] == "OnDelete" && strategy.live["type"] != "OnDelete"
	if becomesOnDelete && strategy.wanted["rollingUpdate"] == nil {
		return "spec.updateStrategy.rollingUpdate"
	}
	return ""
}

func refreshPolicyTypes(spec section) {
	types := []any{"Ingress"}
	if !isBlank(spec.wanted["egress"]) {
		types = append(types, "Egress")
	}
	spec.refresh("policyTypes", types)
}

func refreshPodSpec(spec section) {
	if spec.wanted == nil {
		return
	}
	// The server copies the account between the field and its old alias, whichever is unset.
	account := cmp.Or(scalarText(spec.wanted["serviceAccountName"]), scalarText(spec.wanted["serviceAccount"]))
	wasOurs := spec.isOurs("serviceAccountName") || spec.isOurs("serviceAccount")
	isStale := spec.isLeftOver("serviceAccountName") && spec.live["serviceAccountName"] != account
	if isStale && (wasOurs || account != "") {
		spec.wanted["serviceAccountName"] = account
		spec.wanted["serviceAccount"] = account
	}
	refreshPullPolicy := func(holder section, imageKey, policyKey string) {
		if holder.live[policyKey] == defaultPullPolicy(holder.live[imageKey]) {
			holder.refresh(policyKey, defaultPullPolicy(holder.wanted[imageKey]))
		}
	}
	for _, container := range slices.Concat(spec.items("containers"), spec.items("initContainers")) {
		refreshPullPolicy(container, "image", "imagePullPolicy")
	}
	for _, volume := range spec.items("volumes") {
		refreshPullPolicy(volume.child("image"), "reference", "pullPolicy")
		dropDefaultSource(volume)
	}
}

// dropDefaultSource removes the emptyDir that a volume got while it had no source. The server allows only one.
func dropDefaultSource(volume section) {
	_, isWanted := volume.wanted["emptyDir"]
	hasSource := len(volume.wanted) > 1 // One key is the volume's name.
	isDefault := volume.isLeftOver("emptyDir") && !volume.isOurs("emptyDir") && isBlank(volume.live["emptyDir"])
	if hasSource && !isWanted && isDefault {
		volume.wanted["emptyDir"] = nil
	}
}

func defaultPullPolicy(image any) string {
	name, _, hasDigest := strings.Cut(scalarText(image), "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || (!hasTag && !hasDigest && name != "") {
		return "Always"
	}
	return "IfNotPresent"
}
