package e2e

import (
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save pictures of the fleet's page in this folder")

// factsOf gives every tenth site an old Kubernetes, every 50th a full disk, and every 100th a slow clock.
func factsOf(i int) report.Facts {
	facts := report.Facts{
		Kubernetes: "v1.33.1+k3s1", Runtime: "containerd://2.1.0", OS: "Debian GNU/Linux 12 (bookworm)",
		Architecture: []string{"amd64", "arm64"}[i%2], Nodes: new(1), NodesReady: new(1),
		DiskFree: new(int64(20+i%60) << 30), MemoryFree: new(int64(3) << 30), ClockOffset: new(int64(1)),
	}
	if i%10 == 0 {
		facts.Kubernetes = "v1.9.4+k3s1"
	}
	if i%50 == 0 {
		facts.DiskFree = new(int64(700) << 20)
	}
	if i%100 == 0 {
		facts.ClockOffset = new(int64(-420))
	}
	return facts
}

// saveReports fills the folder inbox. A tenth of the sites have rolled back, and shop-3 has lost its cluster.
func (f *testFleet) saveReports(count int) (save func(i int, site status.Site, age time.Duration)) {
	require.NoError(f, os.Mkdir(f.path("inbox"), 0o700))
	key := f.signer(f.key)
	save = func(i int, site status.Site, age time.Duration) {
		r := report.New(site, 24*time.Hour, "v1.0.0", key.Public())
		r.ReportedAt = time.Now().Add(-age)
		r.Facts = factsOf(i)
		require.NoError(f, os.WriteFile(f.path("report"), must(r.Sign(key)), 0o600))
		require.NoError(f, os.Rename(f.path("report"), f.path("inbox/"+site.Site+".json")))
	}
	for i := 1; i <= count; i++ {
		site, age := simulated(fmt.Sprint("shop-", i)), time.Duration(i%600)*time.Minute
		switch {
		case i%10 == 0:
			site = rolledBack(site.Site)
		case i == 3:
			for j := range site.Bundles {
				site.Bundles[j].Problems = []status.Problem{
					{Code: problem.ClusterUnreachable, Message: "<b>refused</b>"},
				}
			}
		case i%400 == 7:
			age = 72 * time.Hour
		}
		save(i, site, age)
	}
	return save
}

func TestFactsFilterAndGroupInEachFormat(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	f.saveReports(100)
	f.reports = "inbox"
	view := f.view("--fact", "diskFree<2Gi", "--fact", "kubernetes<1.33", "--group-by", "clockOffset")
	require.Len(t, view.Sites, 2)
	require.Equal(t, factsOf(100), view.Sites[0].Facts)
	require.Equal(t, overview.FactGroup{
		Facts: map[string]string{"clockOffset": "5m to 1h"}, Sites: 1,
		Conditions: map[overview.Condition]int{overview.Failing: 1},
	}, view.Groups[0])
	require.Equal(t, []string{"shop-100", "shop-50"}, view.Failures[0].Sites)

	table := func(flags ...string) [][]string {
		out := f.run(0, append([]string{"fleet", "inbox", "-o", "csv"}, flags...)...)
		return must(csv.NewReader(strings.NewReader(out)).ReadAll())
	}
	rows := table("--fact", "clockOffset>5m", "--bundle", "pos")
	require.Len(t, rows, 2)
	require.Equal(t, []string{"reason", "tender", "clockOffset"}, []string{rows[0][10], rows[0][11], rows[0][20]})
	require.Equal(t, []string{"shop-100", "734003200", "-420"}, []string{rows[1][0], rows[1][18], rows[1][20]})
	require.Equal(t, []string{"arm64", "v1.33.1+k3s1", "50"}, table("--group-by", "architecture,kubernetes")[1][:3])
	text := f.run(0, "fleet", "inbox", "--fact", "diskFree<2Gi", "--group-by", "architecture")
	require.Regexp(t, `amd64 +2 +2 failing`, text)
	require.Regexp(t, `shop-50 .* amd64 +700Mi`, text)
	f.run(2, "fleet", "inbox", "--fact", "diskFree<2Gi", "--check")
	f.run(2, "fleet", "inbox", "--group-by", "disk")
}

func TestTheServedPageWithFiveThousandSites(t *testing.T) {
	testenv.Need(t, testenv.Tool("chromedriver"))
	t.Parallel()
	f := newTestFleet(t, cluster, registry)
	save := f.saveReports(5000)
	w := f.watch("inbox", "--interval", "5s", "--group-by", "kubernetes", "--html", "fleet.html")
	w.awaitMetric("tender_fleet_read_success 1")
	browser, err := testenv.StartBrowser(t.TempDir())
	require.NoError(t, err)
	defer browser.Stop()
	// await compares the texts of the elements that a selector finds. The page changes by itself.
	await := func(selector string, want ...string) {
		t.Helper()
		f.eventually(func() error {
			script := `[...document.querySelectorAll("` + selector + `")].map((e) => e.textContent).join("|")`
			return is(selector, must(browser.Evaluate(script)), strings.Join(want, "|"))
		})
	}
	// A refresh can replace an element between the search for it and the click.
	click := func(selector string) { f.eventually(func() error { return browser.Click(selector) }) }
	picture := func(name string) {
		if *screenshots != "" {
			path := filepath.Join(*screenshots, name+".png")
			require.NoError(t, os.WriteFile(path, must(browser.Screenshot()), 0o600))
		}
	}

	require.NoError(t, browser.Visit(w.url))
	await("#conditions button", "5,000sites", "501failing", "13silent", "4,486ok")
	await("#failures td:not(:last-child)", "500", "kiosk 2.0.0: Unhealthy", "1", "ClusterUnreachable")
	await("#facts td:not(:nth-child(2))", "v1.33.1+k3s1", "4,500", "v1.9.4+k3s1", "500")
	picture("fleet")
	click("#failures button")
	await("#count", "500 of 5,000")
	require.NoError(t, browser.Type("#search", "diskFree<2Gi clockOffset>5m kubernetes<1.33 os=debian*"))
	await("#count", "50 of 5,000")
	picture("cause")
	click("#sites a")
	await("dialog[open] #name, .problem b", "shop-100", "Unhealthy")
	await("dd", "v1.0.0", "v1.9.4+k3s1", "containerd://2.1.0", "Debian GNU/Linux 12 (bookworm)", "amd64", "1", "1",
		"700Mi", "3.0Gi", "-7m0s")
	picture("site")

	save(100, simulated("shop-100"), 0)
	await("#details > p:first-child", "ok")
	click("#close")
	await("dialog[open]")
	await("#count", "49 of 5,000")
	require.NoError(t, os.Rename(f.path("inbox"), f.path("away")))
	await("header:has(#alarm:not([hidden])) #title", "inbox")
	require.NoError(t, os.Rename(f.path("away"), f.path("inbox")))
	await("#alarm:not([hidden])")
	require.Zero(t, w.Stop(syscall.SIGTERM))
	await("header:has(#alarm:not([hidden])) #title", "inbox")
	require.NoError(t, browser.Resize(500, 900))
	must(browser.Evaluate("scrollTo(0, 0)"))
	picture("narrow")

	require.NoError(t, browser.Open(f.path("fleet.html")+"#site=shop-3"))
	await(".problem p:nth-child(2)", "<b>refused</b>", "<b>refused</b>", "<b>refused</b>")
	picture("narrow-site")
	click("#close")
	click("#fact option:nth-child(8)")
	click("#facts tbody tr:last-child button")
	await("#chosen, #count", "100 of 5,000", "diskFree: 256Mi to 1Gi")
}
