package prefetch

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/apply/internal/kube"
)

func TestAContainerAsksForTheLeastThatLimitRangesAllow(t *testing.T) {
	for limits, want := range map[string]struct{ request, limit string }{
		"":                                     {"0", "100m"},
		"{min: {cpu: 20m}}, {min: {cpu: 5m}}":  {"20m", "100m"},
		"{min: {cpu: 200m}}":                   {"200m", "200m"},
		"{max: {cpu: 50m}}, {max: {cpu: 70m}}": {"0", "50m"},
		"{maxLimitRequestRatio: {cpu: 2}}":     {"10m", "10m"},
		"{type: PersistentVolumeClaim, min: {cpu: 1}}": {"0", "100m"},
	} {
		var limitRange kube.LimitRange
		require.NoError(t, yaml.Unmarshal([]byte("spec: {limits: ["+limits+"]}"), &limitRange))
		require.Equal(t, object{
			"requests": object{"cpu": want.request, "memory": "0"},
			"limits":   object{"cpu": want.limit, "memory": "32Mi"},
		}, resources([]kube.LimitRange{limitRange}), limits)
	}
}
