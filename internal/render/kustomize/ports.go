package kustomize

import "fmt"

// nameProtocols writes out, in place, the default protocol of each port that shares its number with another.
// A strategic merge patch would otherwise keep only one of the two, even if it says nothing of ports.
func nameProtocols(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			nameProtocols(item)
		}
	case map[string]any:
		ports, _ := value["ports"].([]any)
		for _, port := range portsWithSharedNumbers(ports) {
			if port["protocol"] == nil {
				port["protocol"] = "TCP"
			}
		}
		for _, inner := range value {
			nameProtocols(inner)
		}
	}
}

func portsWithSharedNumbers(ports []any) (shared []map[string]any) {
	byNumber := map[string][]map[string]any{}
	for _, item := range ports {
		if port, ok := item.(map[string]any); ok && (port["port"] != nil || port["containerPort"] != nil) {
			number := fmt.Sprint(port["port"], port["containerPort"])
			byNumber[number] = append(byNumber[number], port)
		}
	}
	for _, group := range byNumber {
		if len(group) > 1 {
			shared = append(shared, group...)
		}
	}
	return shared
}
