package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
)

// BenchmarkSoak keeps 1,000 objects under 20 status changes a second, a deleted
// object every 2 seconds and a new revision every 15. SOAK shortens its 20 minutes.
func BenchmarkSoak(t *testing.B) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK"), "20m"))
	require.NoError(t, err)
	address, err := testenv.FreeAddress()
	require.NoError(t, err)
	b := newBox(t, ownCluster(t), registry, "wait: false, interval: 2s")
	load := workload{prefix: "soak", objects: 1000}
	b.edit("", "listen: "+address)
	b.push("0", load.documents()...)
	b.start()
	b.await(policy.Synced, "0")

	const parts = 5
	var samples [parts]map[string][]float64
	start, tick := time.Now(), time.Tick(50*time.Millisecond)
	for n := 1; time.Since(start) < length; n++ {
		<-tick
		b.patch("controller", load.id("Deployment", n%100),
			fmt.Sprintf("{status: {observedGeneration: 1, replicas: %d, collisionCount: %d}}", n/100%2, n), "status")
		if n%300 == 0 {
			load.revision++
			b.push(fmt.Sprint(load.revision), load.documents()...)
		}
		if n%40 == 0 {
			b.awaitObject(load.id("Service", (n/40-1)%100), true)
			require.NoError(t, b.objects.Delete(t.Context(), load.id("Service", n/40%100)))
		}
		if n%21 == 0 {
			part := min(int(time.Since(start)*parts/length), parts-1)
			samples[part] = b.sample(samples[part], address)
		}
	}
	b.await(policy.Synced, fmt.Sprint(load.revision))
	t.ReportMetric(0, "ns/op")
	fmt.Printf("\n%d revisions in %s; medians, and the most, of each fifth\n", load.revision, length)
	for _, row := range []string{"Resident, MiB", "Of it anonymous, MiB", "Goroutines", "State folder, kB"} {
		line := "| " + row + " |"
		for _, part := range samples {
			line += fmt.Sprintf(" %.1f (%.1f) |", median(part[row]), slices.Max(part[row]))
		}
		fmt.Println(line)
		// In the first fifth the history is still filling up.
		require.Less(t, median(samples[parts-1][row]), 1.1*median(samples[1][row]), row)
	}
}

func (b *box) sample(into map[string][]float64, address string) map[string][]float64 {
	if into == nil {
		into = map[string][]float64{}
	}
	number := func(text string) float64 {
		value, err := strconv.ParseFloat(regexp.MustCompile(`\d+`).FindString(text), 64)
		require.NoError(b, err)
		return value
	}
	_, page := get(b, http.MethodGet, "http://"+address+"/metrics")
	for row, value := range map[string]float64{
		"Resident, MiB":        memory(b, "VmRSS", b.daemon.PID()),
		"Of it anonymous, MiB": memory(b, "RssAnon", b.daemon.PID()),
		"Goroutines":           number(regexp.MustCompile(`\ngo_goroutines .*`).FindString(page)),
		"State folder, kB":     number(shell(b, b.dir, "du -sb state 2>/dev/null || true")) / 1000,
	} {
		into[row] = append(into[row], value)
	}
	return into
}
