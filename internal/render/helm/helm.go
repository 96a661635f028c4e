// Package helm renders a chart with the helm program. Nothing is written to the
// disk, and Helm keeps no record of the release.
package helm

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/base/memfile"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/subprocess"
)

// Target is what a chart is rendered for.
type Target struct {
	// Cluster, unless nil, gives the version and the APIs, and answers lookup.
	Cluster *Cluster
	// KubeVersion and APIVersions are used if there is no Cluster.
	KubeVersion string
	APIVersions []string
	Stage
	// KeepsGenerated takes the chart's random values from the live objects. A zero Revision does that too.
	KeepsGenerated bool
}

// Stage is a render's place in the history of its release.
type Stage struct {
	// Revision is .Release.Revision. Zero says that the history is not known.
	Revision  int
	IsUpgrade bool
}

// Cluster is the API server that a chart may read, and the user to impersonate.
type Cluster struct {
	Kubeconfig kubeconfig.Choice
	User       string
	// Bundle is the name with which tender labels the chart's objects.
	Bundle string
}

// Release is a chart with its settings.
type Release struct {
	Chart           Chart
	Name, Namespace string
	// Values are YAML files, of which later ones win.
	Values [][]byte
	// StorageNamespace is where Helm would have its record of the release. Empty stands for Namespace.
	StorageNamespace string
	// SkipCRDs leaves out the crds folders of the chart and its subcharts.
	SkipCRDs bool
}

// Renderer renders one release, as often as it is asked to.
type Renderer struct {
	program
	Release
	limits subprocess.Limits
	args   []string
	env    []string
	// gateway is nil with no cluster.
	gateway *gateway
}

// NewRenderer returns a Renderer for the target's cluster, or for its versions. The caller must call Close.
func NewRenderer(release Release, target Target, limits subprocess.Limits) (*Renderer, error) {
	helm, err := findProgram()
	if err != nil {
		return nil, err
	}
	r := &Renderer{program: helm, Release: release, limits: limits}
	r.args = []string{"--namespace", release.Namespace, fmt.Sprint("--include-crds=", !release.SkipCRDs)}
	if release.Chart.hasExternalSchema() {
		if !helm.atLeast(3, 16) {
			const message = "a values.schema.json in the chart is not valid JSON, " +
				"or refers to another file or a URL, which tender does not let Helm read"
			return nil, failed(message).
				WithHint("make the schema one valid JSON file with no external $ref, " +
					"or install Helm 3.16 or later, which can skip the schema check")
		}
		r.args = append(r.args, "--skip-schema-validation")
	}
	if target.Cluster != nil {
		return r, r.connect(*target.Cluster)
	}
	if target.KubeVersion != "" {
		r.args = append(r.args, "--kube-version", target.KubeVersion)
	}
	for _, api := range target.APIVersions {
		r.args = append(r.args, "--api-versions", api)
	}
	return r, nil
}

func (r *Renderer) connect(cluster Cluster) (err error) {
	if r.gateway, err = openGateway(cluster, r.mentions); err != nil {
		return err
	}
	r.env = []string{"HELM_KUBEAPISERVER=" + r.gateway.url}
	r.args = append(r.args, "--dry-run=server", "--disable-openapi-validation")
	if !r.atLeast(4, 0) {
		r.args = append(r.args, "--validate") // without it, Helm 3 uses its built-in list of APIs
	}
	if r.atLeast(3, 17) {
		r.args = append(r.args, "--take-ownership") // tender's inventoryPolicy decides on ownership
	}
	return nil
}

// Close stops the gateway.
func (r *Renderer) Close() {
	if r.gateway != nil {
		r.gateway.close()
	}
}

// Template renders the release with its CRDs and hooks. A "# Source:" line is above each template's documents.
func (r *Renderer) Template(ctx context.Context, stage Stage) ([]byte, error) {
	if r.gateway == nil {
		return r.run(ctx, stage, stage.IsUpgrade)
	}
	// The chart must see the kinds of its own CRDs. A disabled subchart brings no CRDs,
	// which only a render shows. So render again until the set of CRDs is stable.
	crds := r.Chart.crds()
	for {
		r.gateway.setChartCRDs(crds)
		rendered, err := r.runWithCluster(ctx, stage)
		if err != nil || len(crds) == 0 {
			return rendered, err
		}
		included := crdsIn(rendered)
		remaining := slices.DeleteFunc(slices.Clone(crds), func(c crd) bool {
			return !slices.ContainsFunc(included, c.definesSameKind)
		})
		if len(remaining) == len(crds) {
			return rendered, nil
		}
		crds = remaining
	}
}

func (r *Renderer) runWithCluster(ctx context.Context, stage Stage) ([]byte, error) {
	rendered, err := r.run(ctx, stage, stage.IsUpgrade)
	if _, isConflict := errors.AsType[ownershipError](err); isConflict && !stage.IsUpgrade {
		// Before 3.17, Helm ignores existing objects only in an upgrade. The chart still sees an install.
		rendered, err = r.run(ctx, stage, true)
	}
	// Helm treats some failed requests as "not found", so its own success proves nothing.
	if outage := r.gateway.failure(); outage != nil {
		return nil, outage
	}
	return rendered, err
}

// mentions reports whether the chart or its values contain a word.
func (r Release) mentions(word string) bool {
	has := func(content []byte) bool { return bytes.Contains(content, []byte(word)) }
	found := slices.ContainsFunc(r.Values, has)
	r.Chart.each(func(_ string, content []byte) {
		found = found || has(content)
	})
	return found
}

// run hands Helm the chart and the values as files in memory.
func (r *Renderer) run(ctx context.Context, stage Stage, asUpgrade bool) ([]byte, error) {
	args := []string{"template", r.Name, descriptor(0), fmt.Sprint("--is-upgrade=", asUpgrade)}
	cmd := r.command(slices.Concat(args, r.args)...)
	cmd.Env = slices.Concat(cmd.Env, r.env, []string{r.limits.Env()})
	var chart bytes.Buffer
	if err := r.Chart.withStage(stage).pack(&chart, gzip.NoCompression); err != nil {
		return nil, err
	}
	for i, content := range append([][]byte{chart.Bytes()}, r.Values...) {
		file, err := memfile.New("helm")
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if _, err := file.WriteAt(content, 0); err != nil {
			return nil, err
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		if i > 0 {
			cmd.Args = append(cmd.Args, "--values", descriptor(i))
		}
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := subprocess.Run(ctx, cmd, r.limits, nil)
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return nil, r.explain(stderr.String(), err)
	}
	return stdout.Bytes(), err
}

// descriptor is the path of one of a command's ExtraFiles.
func descriptor(i int) string { return fmt.Sprint("/dev/fd/", 3+i) }

func failed(message string) *problem.Problem {
	return problem.New(problem.RenderFailed, "helm: "+message)
}
