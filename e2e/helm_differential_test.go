package e2e

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/testenv"
)

// sharedTemplates are in each chart of testdata/charts.
var sharedTemplates = files{
	"templates/_job.tpl": `{{ define "job" -}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "task:{{ .Chart.Version }}"}]}}}
{{- end }}`,
	"templates/version.yaml": "#\n" + configMap("version", "{{ .Chart.Version }}"),
}

// TestChartsEndAsUnderHelm takes each chart through the same steps with the real Helm and with tender, each
// in its own Namespace. After each step it compares the objects, and what each Job saw when it ran.
func TestChartsEndAsUnderHelm(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob(filepath.Join(testenv.Root(), "e2e/testdata/charts/*.txtar"))
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, path := range archives {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			require.NoError(t, err)
			compareWithHelm(t, archive)
		})
	}
}

func compareWithHelm(t *testing.T, archive *txtar.Archive) {
	admin, err := cluster.Admin().Kubeconfig()
	require.NoError(t, err)
	ours := newBox(t, cluster, registry, "wait: false")
	helms := newBox(t, cluster, registry, "")
	ours.useHelm("helm")
	ourJobs, helmsJobs := playJobs(ours), playJobs(helms)
	chartFor := func(b *box, version string) files {
		all := maps.Clone(sharedTemplates)
		for _, file := range archive.Files {
			all[file.Name] = b.expand(string(file.Data))
		}
		return chart("pos", version, all)
	}

	for _, version := range []string{"1.0.0", "2.0.0", "back", "3.0.0"} {
		if version == "back" {
			helms.shell(admin, helms.expand("helm rollback $NS --namespace $NS"))
			ours.run(0, "rollback", ours.name)
		} else {
			dir := helms.stage(chartFor(helms, version))
			helms.shell(admin, helms.expand("helm upgrade --install $NS --namespace $NS --create-namespace ")+dir)
			ours.pushFiles(version, chartFor(ours, version))
			ours.run(0, "run", "--once")
		}
		require.Equal(t, helmsJobs.take(), ourJobs.take(), "the Jobs of step %s", version)
		require.Equal(t, helms.chartObjects(), ours.chartObjects(), "the objects after step %s", version)
	}
}

// jobPlayer plays the Job controller in one Namespace, and keeps a record.
type jobPlayer struct {
	mu     sync.Mutex
	record []string
}

const jobSucceeded = `{status: {startTime: "2026-01-01T00:00:00Z", completionTime: "2026-01-01T00:00:01Z", conditions: [
  {type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}}`

func playJobs(b *box) *jobPlayer {
	p := &jobPlayer{}
	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if err := p.endJobs(ctx, b); err != nil && ctx.Err() == nil {
				b.Error(err)
			}
		}
	})
	b.Cleanup(running.Wait)
	b.Cleanup(stop)
	return p
}

// endJobs records the Jobs that run side by side, with the ConfigMaps that they can see, and ends them.
func (p *jobPlayer) endJobs(ctx context.Context, b *box) error {
	jobs, err := b.objects.List(ctx, "Job", b.name)
	jobs = slices.DeleteFunc(jobs, func(job unstructured.Unstructured) bool {
		isSuspended, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend")
		ended, _, _ := unstructured.NestedString(job.Object, "status", "completionTime")
		return isSuspended || ended != ""
	})
	if len(jobs) == 0 {
		return err
	}
	settings, err := b.objects.List(ctx, "ConfigMap", b.name)
	if err != nil {
		return err
	}
	var line []string
	for _, job := range jobs {
		containers, _, _ := unstructured.NestedSlice(job.Object, "spec", "template", "spec", "containers")
		line = append(line, fmt.Sprint(job.GetName(), containers))
	}
	for _, object := range settings {
		line = append(line, fmt.Sprint(object.GetName(), "=", object.Object["data"]))
	}
	p.mu.Lock()
	p.record = append(p.record, strings.Join(line, " "))
	p.mu.Unlock()

	status := jobSucceeded
	if testenv.KubernetesMinor() == "30" { // Kubernetes 1.30 refuses this condition, and later versions require it
		status = strings.Replace(status, `{type: SuccessCriteriaMet, status: "True"}, `, "", 1)
	}
	for _, job := range jobs {
		if err := b.objects.Patch(ctx, "controller", "Job/"+b.name+"/"+job.GetName(), status, "status"); err != nil {
			return err
		}
	}
	return nil
}

func (p *jobPlayer) take() (record []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	record, p.record = p.record, nil
	return record
}

// chartObjects returns the box's objects as YAML, without what tells the two tools or two Namespaces apart.
func (b *box) chartObjects() string {
	var all []unstructured.Unstructured
	for _, kind := range []string{"ConfigMap", "ServiceAccount", "RoleBinding", "Deployment", "Job"} {
		objects, err := b.objects.List(b.Context(), kind, b.name)
		require.NoError(b, err)
		all = append(all, objects...)
	}
	definition, err := b.objects.Get(b.Context(), b.expand("CustomResourceDefinition/tills.$NS.example.com"))
	require.NoError(b, err)
	if definition != nil {
		all = append(all, *definition)
	}

	var text strings.Builder
	for _, object := range all {
		marks := map[string]string{}
		maps.Copy(marks, object.GetLabels())
		maps.Copy(marks, object.GetAnnotations())
		for _, own := range []string{
			"tender/bundle", "config.k8s.io/owning-inventory",
			"app.kubernetes.io/managed-by", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace",
			// The server gives these to a Job that has no label at all.
			"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name",
		} {
			delete(marks, own)
		}
		name, uid := object.GetName(), string(object.GetUID())
		delete(object.Object, "metadata")
		delete(object.Object, "status")
		content, err := yaml.Marshal(object.Object)
		require.NoError(b, err)
		described := fmt.Sprintf("--- %s %v\n%s", name, marks, content)
		text.WriteString(strings.NewReplacer(uid, "UID", b.name, "NS").Replace(described))
	}
	return text.String()
}
