package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkPrune has many bundles of ten objects drop one object each, in one `run --once`.
func BenchmarkPrune(b *testing.B) {
	for _, count := range []int{100, 300} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				benchPrune(b, count)
			}
		})
	}
}

func benchPrune(b *testing.B, count int) {
	box := newBox(b, ownCluster(b), ownRegistry(b), "")
	repository := strings.TrimSuffix(box.url, ":stable")
	box.edit("- {name: "+box.name, "# ")
	for i := range count {
		box.edit("", fmt.Sprintf(`- {name: b%d, url: "%s/b%[1]d:stable"}`, i, repository))
	}
	publish := func(objects int) {
		for i := range count {
			var documents []string
			for j := range objects {
				documents = append(documents, configMap(fmt.Sprintf("b%d-%d", i, j), "1"))
			}
			box.url = fmt.Sprintf("%s/b%d:stable", repository, i)
			box.pushWith(nil, documents...)
		}
	}
	publish(10)
	box.once(0)
	publish(9)

	cmd := box.command("run", "--once")
	b.ReportMetric(peakOf(b, cmd), "peak-MiB")
	require.Len(b, must(box.objects.List(b.Context(), "ConfigMap", box.name)), 9*count)
	b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
	b.ReportMetric(0, "ns/op")
}
