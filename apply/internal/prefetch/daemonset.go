package prefetch

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tender-edge/tender/apply/internal/kube"
)

type object = map[string]any

// ConfigMapRef returns the address of the object that holds a keeper's program. It owns the others, so they go with it.
func ConfigMapRef(namespace, name string) kube.Ref {
	return kube.Ref{ID: kube.ID{Kind: "ConfigMap", Namespace: namespace, Name: name}, Version: "v1", Resource: "configmaps"}
}

// DaemonSetRef returns the address of a keeper's.
func DaemonSetRef(namespace, name string) kube.Ref {
	id := kube.ID{Group: "apps", Kind: "DaemonSet", Namespace: namespace, Name: name}
	return kube.Ref{ID: id, Version: "v1", Resource: "daemonsets"}
}

// Ref returns the address of its own.
func (k DaemonSet) Ref() kube.Ref { return DaemonSetRef(k.Namespace, k.Name) }

func (k DaemonSet) payload(ref kube.Ref, owner string, fields object) kube.Payload {
	metadata := object{"name": ref.Name, "labels": object{Label: k.Name}}
	if owner != "" {
		metadata["ownerReferences"] = []object{{"apiVersion": "v1", "kind": "ConfigMap", "name": k.Name, "uid": owner}}
	}
	fields["apiVersion"] = ref.Version
	fields["kind"] = ref.Kind
	fields["metadata"] = metadata
	if ref.Group != "" {
		fields["apiVersion"] = ref.Group + "/" + ref.Version
	}
	body, _ := json.Marshal(fields) // it holds JSON values
	return kube.Payload{Ref: ref, Body: body}
}

// ConfigMap returns its ConfigMap.
func (k DaemonSet) ConfigMap() kube.Payload {
	return k.payload(ConfigMapRef(k.Namespace, k.Name), "", object{"binaryData": object{"wait": programs[k.Architecture]}})
}

// Secret returns its own copy of a pull secret of the release. The one of that name may be in use by what runs.
func (k DaemonSet) Secret(owner, suffix string, original []byte) kube.Payload {
	var secret struct {
		Type string
		Data map[string]string
	}
	_ = json.Unmarshal(original, &secret) // it has been parsed
	ref := kube.Ref{ID: kube.ID{Kind: "Secret", Namespace: k.Namespace, Name: k.Name + "-" + suffix}, Version: "v1", Resource: "secrets"}
	return k.payload(ref, owner, object{"type": secret.Type, "data": secret.Data})
}

// Settings is what may change while a keeper stays the same.
type Settings struct {
	// Owner is the UID of its ConfigMap.
	Owner    string
	Secrets  []SecretRef
	MayPull  bool
	Priority string
	Ranges   []kube.LimitRange
}

// Manifest returns its DaemonSet. Its pods pass the restricted Pod Security Standard, unless the workload has the host's network.
func (k DaemonSet) Manifest(m Settings) kube.Payload {
	var containers []object
	images := k.Containers()
	for _, name := range slices.Sorted(maps.Keys(images)) {
		containers = append(containers, container(name, images[name], m.MayPull && !k.Images[images[name]], resources(m.Ranges)))
	}
	selector := map[string]string{osLabel: "linux", archLabel: k.Architecture}
	maps.Copy(selector, k.Selector)
	spec := object{
		"containers": containers, "imagePullSecrets": m.Secrets, "priorityClassName": m.Priority,
		"nodeName": k.NodeName, "nodeSelector": selector, "tolerations": k.Tolerations,
		"hostNetwork":                  k.hasHostNetwork(),
		"automountServiceAccountToken": false, "enableServiceLinks": false, "terminationGracePeriodSeconds": 0,
		"securityContext": k.securityContext(),
		"volumes":         []object{{"name": "program", "configMap": object{"name": k.Name, "defaultMode": 0o555}}},
	}
	if k.Anonymous && len(m.Secrets) == 0 {
		// The API server fills an empty list from the default account. The kubelet skips a secret with no name.
		spec["imagePullSecrets"] = []SecretRef{{}}
	}
	if k.Affinity != nil {
		spec["affinity"] = object{"nodeAffinity": object{"requiredDuringSchedulingIgnoredDuringExecution": k.Affinity}}
	}
	labels := object{Label: k.Name}
	noSidecars := object{"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"}
	return k.payload(k.Ref(), m.Owner, object{"spec": object{
		"selector": object{"matchLabels": labels}, "revisionHistoryLimit": 0,
		"updateStrategy": object{"rollingUpdate": object{"maxUnavailable": "100%"}},
		"template":       object{"metadata": object{"labels": labels, "annotations": noSidecars}, "spec": spec},
	}})
}

func container(name, image string, mayPull bool, resources object) object {
	policy := "Never"
	if mayPull {
		policy = "IfNotPresent"
	}
	return object{
		"name": name, "image": image, "imagePullPolicy": policy, "command": []string{"/.tender/wait"}, "workingDir": "/",
		"volumeMounts":    []object{{"name": "program", "mountPath": "/.tender"}},
		"resources":       resources,
		"securityContext": object{"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": object{"drop": []string{"ALL"}}},
	}
}
