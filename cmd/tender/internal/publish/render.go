package publish

import (
	"context"
	"fmt"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/site/config"
)

// RenderOptions are the options of `tender push --render`.
type RenderOptions struct {
	IsOn                   bool
	Namespace, ReleaseName string
	ValuesFiles            []string
	Target                 helm.Target
	AbsentAPIs             []string
}

func (o PushOptions) validateRender() error {
	r := o.Render
	hasOptions := r.Namespace+r.ReleaseName+r.Target.KubeVersion != "" ||
		len(r.ValuesFiles)+len(r.Target.APIVersions)+len(r.AbsentAPIs) > 0
	switch {
	case !r.IsOn && hasOptions:
		return problem.Usage("--namespace and the Helm chart flags need --render",
			"add --render to publish the rendered chart, or give these settings in the channel or the site's config")
	case r.IsOn && r.Namespace == "":
		return problem.Usage("--render needs --namespace, because a chart writes its namespace into its objects",
			"pass the namespace that the app runs in, such as --namespace shop")
	case r.IsOn && len(o.Paths) > 1:
		return problem.Usage("--render takes only one --path", "push each chart to a repository of its own")
	default:
		return nil
	}
}

// renderChart returns the files of a bundle that has the chart's objects in place of the chart.
func (o PushOptions) renderChart(ctx context.Context, files map[string][]byte, name string) (map[string][]byte, error) {
	roots := o.roots(files)
	if len(roots) > 1 {
		return nil, problem.Usage(fmt.Sprintf("--render needs one chart, but the folder has these paths: %.200s",
			strings.Join(roots, ", ")), "choose the chart with --path")
	}
	if !render.IsChart(files, roots[0]) {
		return nil, problem.Usage(fmt.Sprintf("--render needs a Helm chart, but the path %q has none", roots[0]),
			"remove --render; a site needs no other program for plain manifests or a kustomization")
	}
	overrides := config.Overrides{
		Path: roots[0], Namespace: o.Render.Namespace, Substitute: o.Substitute,
		ReleaseName: o.Render.ReleaseName, ValuesFiles: o.Render.ValuesFiles,
	}
	_, b, err := config.Preview("", config.BundleName(name), &config.StandIn{Name: "site"}, overrides)
	if err != nil {
		return nil, err
	}
	o.Progress("rendering the chart")
	defer o.Progress("")
	job := render.Job{Files: files, Target: o.Render.Target, AbsentAPIs: o.Render.AbsentAPIs}
	return render.Prerender(ctx, job, b.Rendering())
}
