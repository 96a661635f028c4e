package prefetch

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// object is a part of a manifest.
type object = map[string]any

// Settings are the parts of a DaemonSet's manifest that may change while its name stays the same.
type Settings struct {
	// Owner is the UID of the DaemonSet's ConfigMap.
	Owner string
	// Secrets are the pull secrets.
	Secrets []SecretRef
	// MayPull is false if the pods may only use images that are on the node already.
	MayPull bool
	// Priority is the name of the pods' priority class.
	Priority string
	// Ranges are the LimitRanges of the Namespace.
	Ranges []kube.LimitRange
}

// ConfigMap returns the ConfigMap with the program that the DaemonSet's containers run.
func (d DaemonSet) ConfigMap() kube.Payload {
	data := object{"wait": programs[d.Architecture]}
	return d.payload(ConfigMapRef(d.Namespace, d.Name), "", object{"binaryData": data})
}

// Secret returns a copy of a pull secret from the release's manifests. The original cannot be applied early,
// because the running release may use a Secret of the same name.
func (d DaemonSet) Secret(owner, suffix string, original []byte) kube.Payload {
	var secret struct {
		Type string
		Data map[string]string
	}
	_ = json.Unmarshal(original, &secret) // plan has parsed it already.
	ref := secretRef(d.Namespace, d.Name+"-"+suffix)
	return d.payload(ref, owner, object{"type": secret.Type, "data": secret.Data})
}

// Manifest returns the DaemonSet itself.
// Its pods meet the restricted Pod Security Standard, unless the workload uses the host's network.
func (d DaemonSet) Manifest(settings Settings) kube.Payload {
	labels := object{Label: d.Name}
	noSidecars := object{"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"}
	return d.payload(d.Ref(), settings.Owner, object{"spec": object{
		"selector":             object{"matchLabels": labels},
		"revisionHistoryLimit": 0,
		"updateStrategy":       object{"rollingUpdate": object{"maxUnavailable": "100%"}},
		"template": object{
			"metadata": object{"labels": labels, "annotations": noSidecars},
			"spec":     d.podSpec(settings),
		},
	}})
}

func (d DaemonSet) podSpec(settings Settings) object {
	selector := map[string]string{osLabel: "linux", archLabel: d.Architecture}
	maps.Copy(selector, d.Selector)
	program := object{"name": "program", "configMap": object{"name": d.Name, "defaultMode": 0o555}}
	spec := object{
		"containers":                    d.containerSpecs(settings),
		"volumes":                       []object{program},
		"imagePullSecrets":              settings.Secrets,
		"priorityClassName":             settings.Priority,
		"nodeName":                      d.NodeName,
		"nodeSelector":                  selector,
		"tolerations":                   d.Tolerations,
		"hostNetwork":                   d.hasHostNetwork(),
		"securityContext":               d.securityContext(),
		"automountServiceAccountToken":  false,
		"enableServiceLinks":            false,
		"terminationGracePeriodSeconds": 0,
	}
	if d.Anonymous && len(settings.Secrets) == 0 {
		// The API server fills an empty list from the default account. The kubelet skips a secret with no name.
		spec["imagePullSecrets"] = []SecretRef{{}}
	}
	if d.Affinity != nil {
		spec["affinity"] = object{"nodeAffinity": object{"requiredDuringSchedulingIgnoredDuringExecution": d.Affinity}}
	}
	return spec
}

func (d DaemonSet) containerSpecs(settings Settings) []object {
	var specs []object
	images := d.Containers()
	for _, name := range slices.Sorted(maps.Keys(images)) {
		image := images[name]
		neverPulls := d.Images[image]
		specs = append(specs, containerSpec(name, image, settings.MayPull && !neverPulls, resources(settings.Ranges)))
	}
	return specs
}

func containerSpec(name, image string, mayPull bool, resources object) object {
	policy := "Never"
	if mayPull {
		policy = "IfNotPresent"
	}
	return object{
		"name":            name,
		"image":           image,
		"imagePullPolicy": policy,
		"command":         []string{"/.tender/wait"},
		"workingDir":      "/",
		"volumeMounts":    []object{{"name": "program", "mountPath": "/.tender"}},
		"resources":       resources,
		"securityContext": object{
			"allowPrivilegeEscalation": false,
			"readOnlyRootFilesystem":   true,
			"capabilities":             object{"drop": []string{"ALL"}},
		},
	}
}

// payload completes a manifest. owner is the UID of the DaemonSet's ConfigMap, or "" for that ConfigMap itself.
func (d DaemonSet) payload(ref kube.Ref, owner string, fields object) kube.Payload {
	metadata := object{"name": ref.Name, "labels": object{Label: d.Name}}
	if owner != "" {
		metadata["ownerReferences"] = []object{{"apiVersion": "v1", "kind": "ConfigMap", "name": d.Name, "uid": owner}}
	}
	fields["apiVersion"] = ref.APIVersion()
	fields["kind"] = ref.Kind
	fields["metadata"] = metadata
	body, _ := json.Marshal(fields) // It holds only JSON values.
	return kube.Payload{Ref: ref, Body: body}
}
