package prefetch

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// resources are the least that a Namespace's limit ranges allow a container. All four are
// set, so that a quota takes the pod, and no default takes room from workloads.
func resources(ranges []kube.LimitRange) object {
	requests, limits := object{}, object{}
	for name, amounts := range map[string][2]string{"cpu": {"100m", "10m"}, "memory": {"32Mi", "16Mi"}} {
		request := resource.Quantity{}
		limit := resource.MustParse(amounts[0])
		least := resource.MustParse(amounts[1])
		tied := false
		for _, r := range ranges {
			for _, bounds := range r.Spec.Limits {
				if bounds.Type == "PersistentVolumeClaim" {
					continue
				}
				if lowest := bounds.Min[name]; lowest.Cmp(request) > 0 {
					request = lowest
				}
				if highest, isSet := bounds.Max[name]; isSet && highest.Cmp(limit) < 0 {
					limit = highest
				}
				_, hasRatio := bounds.MaxLimitRequestRatio[name]
				tied = tied || hasRatio
			}
		}
		if tied && request.Cmp(least) < 0 {
			request = least
		}
		if tied || request.Cmp(limit) > 0 {
			limit = request
		}
		requests[name] = request.String()
		limits[name] = limit.String()
	}
	return object{"requests": requests, "limits": limits}
}
