package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/testenv"
)

// publish pushes the workload as one bundle or, with its Namespaces made beforehand, as one for each app.
func (t trial) publish(bundles int) {
	if bundles == 1 {
		t.pushWhole("1")
		return
	}
	for _, namespace := range t.load.namespaces() {
		require.NoError(t, t.objects.Create(t.Context(), "bench", namespace))
	}
	first := t.url
	for app := bundles - 1; app > 0; app-- {
		t.url = strings.Replace(first, ":stable", fmt.Sprintf("-%d:stable", app), 1)
		t.push("1", t.load.app(app)...)
		t.edit("", fmt.Sprintf("- {name: app-%d, url: %q, wait: false}", app, t.url))
	}
	t.url = first
	t.push("1", t.load.app(0)...)
}

func (t trial) pushWhole(version string) {
	if !t.kustomized {
		t.push(version, t.load.documents()...)
		return
	}
	t.pushFiles(version, files{
		"all.yaml": strings.Join(t.load.documents(), "\n---\n"),
		"kustomization.yaml": `resources: [all.yaml]
commonAnnotations: {site: "${{ site.name }}"}
patches: [{target: {kind: Deployment},
  patch: "{kind: Deployment, metadata: {name: any}, spec: {revisionHistoryLimit: 2}}"}]`,
	})
}

// peakWithChildren returns the most that the daemon and its render process hold together
// during one more revision. Of the files that both have mapped, no page counts twice.
func (t trial) peakWithChildren(bundles int) (most float64) {
	if bundles > 1 {
		return 0 // small bundles render without a child process
	}
	t.pushWhole("3")
	onDisk := sizeOf(t, binary, t.path("state/tender.db"))
	sync, err := testenv.Start(t.command("sync"), t.path("sync.log"))
	require.NoError(t, err)
	for ; sync.Running(); time.Sleep(2 * time.Millisecond) { // the pace of the samples
		all, _ := filepath.Glob("/proc/[0-9]*/stat")
		var own, mapped int64
		for _, file := range all {
			stat, _ := os.ReadFile(file) // it may have ended
			pid, _, _ := strings.Cut(string(stat), " ")
			if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 &&
				slices.Contains([]string{pid, fields[1]}, strconv.Itoa(t.daemon.PID())) {
				var size, resident, shared int64
				statm, _ := os.ReadFile(file + "m")
				_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
				own += resident - shared
				mapped += shared
			}
		}
		page := int64(os.Getpagesize())
		most = max(most, float64(own*page+min(mapped*page, onDisk))/(1<<20))
	}
	require.Zero(t, sync.Stop(os.Kill), sync.Log())
	return most
}

func (t trial) startAndSync(bundles int) {
	var err error
	t.daemon, err = testenv.Start(t.command("run"), t.path("tender.log"))
	require.NoError(t, err)
	t.eventuallyFast(func() bool {
		// Reading the log costs less CPU than `tender status`, and the cores are shared.
		if strings.Count(t.daemon.Log(), "msg=applied") < bundles {
			return false
		}
		site, err := control.Client{StateDir: t.path("state")}.Site(t.Context())
		for _, b := range site.Bundles {
			if b.State != policy.Synced {
				return false
			}
		}
		return err == nil
	})
}

func (b *box) storeTime() time.Time {
	info, err := os.Stat(b.path("state/tender.db"))
	require.NoError(b, err)
	return info.ModTime()
}

func (t trial) storeWrites(since time.Time) float64 {
	if t.storeTime().Equal(since) {
		return 0
	}
	return 1 // at least
}

func benchTender(t trial, bundles int) {
	t.edit("defaults: {", "defaults: {interval: 15s, ")
	t.publish(bundles)
	t.step(firstTime, firstRequests, func() { t.startAndSync(bundles) })

	requests, written := t.awaitQuiet(), t.storeTime()
	t.rest(t.daemon.PID())
	t.record(sameRequests, float64(t.requests()-requests))
	t.record(idleWrites, t.storeWrites(written))

	// The next poll must not get in before the clock starts.
	t.edit("interval: 15s", "interval: 1h")
	t.run(0, "reload")
	t.run(0, "sync")
	t.awaitQuiet()
	t.load.revision++
	if bundles == 1 {
		t.pushWhole("2")
	} else {
		t.push("2", t.load.app(0)...)
	}
	t.step(changeTime, changeRequests, func() { t.run(0, "sync", t.name) })

	for app := range 9 {
		t.timeRepair(app)
	}
	most := max(t.peakWithChildren(bundles), memory(t, "VmHWM", t.daemon.PID()))

	require.Zero(t, t.daemon.Stop(syscall.SIGTERM))
	requests = t.requests()
	writes := t.writes()
	written = t.storeTime()
	t.startAndSync(bundles)
	// Rendering makes no request, but more requests follow it.
	time.Sleep(time.Duration(t.load.objects) * time.Millisecond)
	t.record(againRequests, float64(t.awaitQuiet()-requests))
	t.record(againWrites, float64(t.writes()-writes)+t.storeWrites(written))
	t.record(peak, max(most, memory(t, "VmHWM", t.daemon.PID())))
	t.recordSize(binary)
	t.daemon.Stop(os.Kill)
}

// timeRepair takes turns at deleting an object, changing a field and adding one.
func (t trial) timeRepair(app int) {
	id := t.load.id([]string{"ConfigMap", "Deployment"}[app%2], app)
	patch := []string{
		"", "{metadata: {labels: {app.kubernetes.io/part-of: wrong}}}", "{metadata: {labels: {added: wrong}}}",
	}[app%3]
	before, start := t.requests(), time.Now()
	if patch == "" {
		require.NoError(t, t.objects.Delete(t.Context(), id))
	} else {
		require.NoError(t, t.objects.Patch(t.Context(), "kubectl-edit", id, patch))
	}
	t.eventuallyFast(func() bool {
		labels := t.value(id, "metadata", "labels")
		return labels != "" && !strings.Contains(labels, "wrong")
	})
	t.record(repairTime, time.Since(start).Seconds()*1000)
	t.record(repairRequests, float64(t.awaitQuiet()-before))
}
