package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// A claim, here, is a port, an address or a host that only one object can have, written as text that people read.
// These are the prefixes of that text.
const (
	hostPortClaim  = "host port "
	nodePortClaim  = "node port "
	clusterIPClaim = "address "
)

// MayClaim reports whether objects of a kind can have claims.
func MayClaim(id kube.ID) bool {
	kind := id.GroupKind().String()
	return kind == "Service" || kind == "Ingress.networking.k8s.io" || kind == "Pod" || id.Group == "apps"
}

// IsWebhook reports whether an object makes the API server call a backend.
func IsWebhook(id kube.ID) bool {
	return id.Group == "admissionregistration.k8s.io" && strings.HasSuffix(id.Kind, "WebhookConfiguration")
}

// WebhookNames returns the names of the webhooks in a webhook configuration's JSON.
func WebhookNames(data []byte) []string {
	var found struct{ Webhooks []struct{ Name string } }
	_ = json.Unmarshal(data, &found) // An unreadable object has no webhooks.
	names := make([]string, len(found.Webhooks))
	for i, webhook := range found.Webhooks {
		names[i] = webhook.Name
	}
	return names
}

// Unclaimed returns the payload of a Service without the given claims. The server allocates a cluster IP and
// node ports before it validates the Service, so a conflict over them would hide any other fault.
func (o *Object) Unclaimed(claims []string) kube.Payload {
	return o.edited(func(u *unstructured.Unstructured) {
		if slices.Contains(claims, clusterIPClaim+stringAt(u, "spec", "clusterIP")) {
			unstructured.RemoveNestedField(u.Object, "spec", "clusterIP")
			unstructured.RemoveNestedField(u.Object, "spec", "clusterIPs")
		}
		for _, port := range mappings(nestedField(u, "spec", "ports")) {
			if slices.Contains(claims, fmt.Sprint(nodePortClaim, port["nodePort"])) {
				delete(port, "nodePort")
			}
		}
	})
}

// LiveClaims returns the claims of an object's JSON, including those that the server has allocated.
func LiveClaims(id kube.ID, data []byte) []string {
	u := &unstructured.Unstructured{}
	if kjson.Unmarshal(data, &u.Object) != nil {
		return nil
	}
	return claimsOf(id, u)
}

// ClaimsHostPort reports whether the object has a claim that no API server
// checks: a clash shows only as a pod that is never scheduled.
func (o *Object) ClaimsHostPort() bool {
	return slices.ContainsFunc(o.Claims, func(claim string) bool { return strings.HasPrefix(claim, hostPortClaim) })
}

func claimsOf(id kube.ID, u *unstructured.Unstructured) []string {
	switch {
	case !MayClaim(id):
		return nil
	case id.Kind == "Service":
		return serviceClaims(u)
	case id.Kind == "Ingress":
		var all []string
		for _, rule := range mappings(nestedField(u, "spec", "rules")) {
			all = append(all, fmt.Sprint("host ", cmp.Or(rule["host"], "*")))
		}
		return all
	case id.Kind == "Pod":
		return hostPorts(u, "spec")
	default:
		return hostPorts(u, "spec", "template", "spec")
	}
}

func serviceClaims(u *unstructured.Unstructured) []string {
	var all []string
	if ip := stringAt(u, "spec", "clusterIP"); ip != "" && ip != "None" {
		all = append(all, clusterIPClaim+ip)
	}
	for _, port := range mappings(nestedField(u, "spec", "ports")) {
		if number, _ := port["nodePort"].(int64); number > 0 {
			all = append(all, fmt.Sprint(nodePortClaim, number))
		}
	}
	return all
}

func hostPorts(u *unstructured.Unstructured, path ...string) []string {
	spec, _ := nestedField(u, path...).(map[string]any)
	key := "hostPort"
	if spec["hostNetwork"] == true {
		key = "containerPort"
	}
	var all []string
	for _, container := range mappings(spec["containers"]) {
		for _, port := range mappings(container["ports"]) {
			if number, _ := port[key].(int64); number > 0 {
				all = append(all, fmt.Sprint(hostPortClaim, number, "/", cmp.Or(port["protocol"], "TCP")))
			}
		}
	}
	return all
}
