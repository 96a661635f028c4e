package prefetch

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tender-edge/tender/apply/internal/kube"
)

// resources returns the smallest resources that a Namespace's LimitRanges allow a container. It sets both requests and
// limits, so that a quota accepts the pod, and so that no larger default takes room from the workloads.
func resources(ranges []kube.LimitRange) object {
	cpuRequest, cpuLimit := boundsOf(ranges, "cpu").choose("10m", "100m")
	memoryRequest, memoryLimit := boundsOf(ranges, "memory").choose("16Mi", "32Mi")
	return object{
		"requests": object{"cpu": cpuRequest, "memory": memoryRequest},
		"limits":   object{"cpu": cpuLimit, "memory": memoryLimit},
	}
}

// bounds is what all LimitRanges together demand for one resource.
type bounds struct {
	min resource.Quantity
	// max is nil if there is no maximum.
	max *resource.Quantity
	// hasRatio says that the ratio of limit to request is bounded.
	hasRatio bool
}

func boundsOf(ranges []kube.LimitRange, name string) bounds {
	var b bounds
	for _, r := range ranges {
		for _, item := range r.Spec.Limits {
			if item.Type == "PersistentVolumeClaim" {
				continue
			}
			if lowest := item.Min[name]; lowest.Cmp(b.min) > 0 {
				b.min = lowest
			}
			if highest, isSet := item.Max[name]; isSet && (b.max == nil || highest.Cmp(*b.max) < 0) {
				b.max = &highest
			}
			if _, isSet := item.MaxLimitRequestRatio[name]; isSet {
				b.hasRatio = true
			}
		}
	}
	return b
}

// choose returns a request and a limit within the bounds. With a bounded ratio the two are equal, and must then be
// at least enoughToRun.
func (b bounds) choose(enoughToRun, preferredLimit string) (string, string) {
	request := b.min
	limit := resource.MustParse(preferredLimit)
	if b.max != nil && b.max.Cmp(limit) < 0 {
		limit = *b.max
	}
	if least := resource.MustParse(enoughToRun); b.hasRatio && request.Cmp(least) < 0 {
		request = least
	}
	if b.hasRatio || request.Cmp(limit) > 0 {
		limit = request
	}
	return request.String(), limit.String()
}
