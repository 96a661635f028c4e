package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
)

const hostPort = "host port "

// MayClaim reports whether objects of a kind can have claims.
func MayClaim(id kube.ID) bool {
	return slices.Contains([]string{"Service", "Ingress.networking.k8s.io", "Pod"}, id.GroupKind().String()) || id.Group == "apps"
}

// LiveClaims returns the claims of an object's JSON, with those that the server gave it.
func LiveClaims(id kube.ID, data []byte) []string {
	u := &unstructured.Unstructured{}
	if kjson.Unmarshal(data, &u.Object) != nil {
		return nil
	}
	return claims(id, u)
}

// ClaimsHostPort reports whether the object has a claim that no API server
// checks: a clash shows only as a pod that is never scheduled.
func (o *Object) ClaimsHostPort() bool {
	return slices.ContainsFunc(o.Claims, func(claim string) bool { return strings.HasPrefix(claim, hostPort) })
}

func claims(id kube.ID, u *unstructured.Unstructured) []string {
	switch {
	case !MayClaim(id):
		return nil
	case id.Kind == "Service":
		return serviceClaims(u)
	case id.Kind == "Ingress":
		var all []string
		for _, rule := range mappings(field(u, "spec", "rules")) {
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
	if address := text(u, "spec", "clusterIP"); address != "" && address != "None" {
		all = append(all, "address "+address)
	}
	for _, port := range mappings(field(u, "spec", "ports")) {
		if number, _ := port["nodePort"].(int64); number > 0 {
			all = append(all, fmt.Sprint("node port ", number))
		}
	}
	return all
}

func hostPorts(u *unstructured.Unstructured, path ...string) []string {
	spec, _ := field(u, path...).(map[string]any)
	key := "hostPort"
	if spec["hostNetwork"] == true {
		key = "containerPort"
	}
	var all []string
	for _, container := range mappings(spec["containers"]) {
		for _, port := range mappings(container["ports"]) {
			if number, _ := port[key].(int64); number > 0 {
				all = append(all, fmt.Sprint(hostPort, number, "/", cmp.Or(port["protocol"], "TCP")))
			}
		}
	}
	return all
}
