package overview

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/report"
)

var withFacts = &Site{Tender: "dev", Facts: report.Facts{
	Kubernetes: "v1.33.4+k3s1", Runtime: "containerd://2.1.0", OS: "Debian GNU/Linux 12", Nodes: new(3),
	NodesReady: new(0), DiskFree: new(int64(1536 << 20)), ClockOffset: new(int64(-420)),
}}

func TestFactFilters(t *testing.T) {
	for text, want := range map[string]bool{
		"diskFree<2Gi": true, "diskfree < 1.5GiB": false, "diskFree<=1.5Gi": true, "diskFree>1600MB": true,
		"clockOffset>5m": true, "clockOffset>7m": false, "clockOffset>=7m": true,
		"nodes=3": true, "nodes==3": true, "nodes!=3": false, "nodesReady<1": true, "nodes!=unknown": true,
		"kubernetes=1.33": true, "kubernetes=1.3": false, "kubernetes>1.33": false, "kubernetes<1.33.10": true,
		"kubernetes>v1.9": true, "kubernetes!=1.33.4": false, "kubernetes=*k3s*": true, "kubernetes=v1.33.4+k3s1": true,
		"runtime=containerd*": true, "runtime>=2": true, "os=debian*12": true, "os=Debian": false, "os!=ubuntu*": true,
		"tender<1": false, "tender=dev": true, "tender!=1.0": true,
		"memoryFree<1Gi": false, "memoryFree>=0": false, "memoryFree=unknown": true, "memoryFree!=unknown": false,
		"architecture=*": false, "architecture!=arm64": false, "architecture=unknown": true,
	} {
		filter, err := ParseFactFilter(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, filter.matches(withFacts), text)
	}
}

func TestInvalidFactFilters(t *testing.T) {
	for _, text := range []string{
		"", "diskFree", "diskFree<", "disk<2Gi", "diskFree<lots", "diskFree<500m", "diskFree<-1", "clockOffset>5",
		"clockOffset<-5m", "os<12", "nodes>1.5", "kubernetes<new", "nodes<unknown",
	} {
		_, err := ParseFactFilter(text)
		assert.True(t, problem.IsUsage(err), text)
	}
}

func TestFactGroups(t *testing.T) {
	groups := func(s *Site) string {
		var all []string
		for _, fact := range Facts[5:] {
			all = append(all, fact.Group(s))
		}
		return strings.Join(all, ", ")
	}
	assert.Equal(t, "3, 0, 1Gi to 2Gi, unknown, 5m to 1h", groups(withFacts))
	extreme := report.Facts{
		DiskFree: new(int64(-1)), MemoryFree: new(int64(50 << 30)), ClockOffset: new(int64(math.MinInt64)),
	}
	assert.Equal(t, "unknown, unknown, under 256Mi, 50Gi or more, 1h or more", groups(&Site{Facts: extreme}))
}
