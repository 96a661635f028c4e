package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
)

func digestOf(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

// simulated is the status of a site with three bundles, one of which is half rolled out.
func simulated(name string) status.Site {
	const url = "oci://registry.example.com/fleet/shops:stable"
	now := time.Now().UTC().Truncate(time.Second)
	site := status.Site{
		Site: name, Daemon: status.Running, Traffic: status.Traffic{Since: now, Sent: 4_100_000, Received: 23_800_000},
		Channels: []status.Channel{
			{
				URL: url, Sequence: 412, Digest: digestOf("channel"), Signer: digestOf("key"), PublishedAt: now,
				LastContact: now,
			},
		},
	}
	for _, bundle := range []string{"pos", "kiosk", "monitoring"} {
		version, rollout := "1.7.2", (*status.Rollout)(nil)
		if bundle == "pos" {
			if rollout = (&status.Rollout{
				Digest: digestOf("pos1.8.0"), Version: "1.8.0", Percent: 50, Included: channel.Within(name, 50),
			}); rollout.Included {
				version = "1.8.0"
			}
		}
		revision := status.Revision{
			Digest: digestOf(bundle + version), Version: version, Signer: digestOf("key"),
			Source: "https://git.example.com/apps/" + bundle, Revision: digestOf(version)[7:47], CreatedAt: now,
		}
		running := revision
		running.AppliedAt = now
		site.Bundles = append(site.Bundles, status.Bundle{
			Name: bundle, URL: "oci://registry.example.com/apps/" + bundle + ":" + version + "@" +
				revision.Digest, State: policy.Synced, Health: apply.Healthy, CheckedAt: now,
			Objects: 42, Running: &running, Wanted: &revision, LastContact: now, Channel: url, Rollout: rollout,
			Provenance: status.Head{Number: 31, Digest: digestOf(name + bundle)},
		})
	}
	return site
}

// signedReport returns the envelope, and the key that was made for it.
func signedReport(t testing.TB, site status.Site, age time.Duration) ([]byte, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	r := report.New(site, 24*time.Hour, "v1.0.0", key.Public())
	r.Sequence = uint64(time.Now().Unix())
	// A site that has run for a while fills its history, so the benchmarks read reports of a real size.
	r.History = slices.Repeat([]report.Run{{
		Bundle: "pos", Kind: "update", Digest: "sha256:" + strings.Repeat("0", 64), Version: "1.7.2",
		Outcome: "Succeeded", FinishedAt: time.Now(),
	}}, 10)
	r.ReportedAt = time.Now().Add(-age).UTC().Truncate(time.Second)
	envelope, err := r.Sign(key)
	require.NoError(t, err)
	return envelope, key
}

func TestTheFleetsPageInABrowser(t *testing.T) {
	testenv.Need(t, testenv.Tool("chromedriver"))
	t.Parallel()
	b := newBox(t, cluster, registry, "")
	const markup = `</script><img src=x onerror="document.title='hit'"><!--{{script}}`
	require.NoError(t, os.Mkdir(b.path("inbox"), 0o700))
	for i := 1; i <= 300; i++ {
		site := simulated(fmt.Sprint("shop-", i))
		age := time.Duration(i) * time.Minute
		pos := &site.Bundles[0]
		switch i {
		case 7:
			pos.State = policy.RolledBack
			pos.Running.Version = "=cmd|'/c calc'!A1"
			pos.Problems = []status.Problem{{Code: problem.Unhealthy, Message: markup + "\x1b[2J\u202e;@SUM(1)\n+1"}}
		case 9:
			age = 72 * time.Hour
		}
		envelope, _ := signedReport(t, site, age)
		require.NoError(t, os.WriteFile(b.path("inbox/"+site.Site+".json"), envelope, 0o600))
	}
	text := b.run(0, "fleet", "inbox", "--html", "fleet.html")
	require.Contains(t, text, markup+`\x1b[2J\u202e`)
	require.NotContains(t, text, "\x1b")
	rows, err := csv.NewReader(strings.NewReader(b.run(0, "fleet", "inbox", "--site", "shop-7", "--bundle", "pos", "-o",
		"csv"))).ReadAll()
	require.NoError(t, err)
	require.Equal(t, "'=cmd|'/c calc'!A1", rows[1][5])
	require.True(t, strings.HasSuffix(rows[1][10], `;'@SUM(1)\n+1`), rows[1][10])

	browser, err := testenv.StartBrowser(t.TempDir())
	require.NoError(t, err)
	defer browser.Stop()
	require.NoError(t, browser.Open(b.path("fleet.html")))
	value := func(expression string) string {
		t.Helper()
		text, err := browser.Evaluate(expression)
		require.NoError(t, err)
		return text
	}
	texts := func(selector string) []string {
		t.Helper()
		script := `[...document.querySelectorAll("` + selector + `")].map((e) => e.textContent).join("\n")`
		return strings.Split(value(script), "\n")
	}
	names := func() []string { return texts("#sites tbody td:first-child") }

	require.Equal(t, []string{"300sites", "1failing", "1silent", "298ok"}, texts("#conditions button"))
	require.Equal(t, []string{"shop-7", "shop-9", "shop-1", "shop-2"}, names()[:4], "the worst come first")
	require.Contains(t, texts("#sites tbody td:last-child")[0], markup)
	require.Equal(t, "tender fleet inbox 0 0",
		value(`[document.title, document.images.length, performance.getEntriesByType("resource").length].join(" ")`))
	require.Equal(t, "0", value(`document.querySelectorAll("#sites tbody tr:nth-child(2) .good").length`),
		"silence is never green")
	require.Contains(t, texts(".rollout p")[0], "pos 1.8.0 at 50%")
	require.Equal(t, "true", value(`Math.abs(document.querySelector(".bar .good").offsetWidth /
		document.querySelector(".bar").offsetWidth - 0.5) < 0.1`))

	require.Len(t, names(), 200)
	require.NoError(t, browser.Click("#more"))
	require.Len(t, names(), 300)
	require.NoError(t, browser.Click("th[data-sort=reported] button"))
	require.Equal(t, []string{"shop-9", "shop-300"}, names()[:2])
	require.NoError(t, browser.Click("th[data-sort=name] button"))
	require.NoError(t, browser.Click("th[data-sort=name] button"))
	require.Equal(t, []string{"shop-300", "shop-299"}, names()[:2])
	require.NoError(t, browser.Click("#conditions button[value=silent]"))
	require.Equal(t, []string{"shop-9"}, names())
	require.NoError(t, browser.Click("#conditions button[value=silent]"))
	require.NoError(t, browser.Type("#search", "rolledback SHOP"))
	require.Equal(t, []string{"shop-7"}, names())
	require.Equal(t, []string{"1 of 300"}, texts("#count"))
}
