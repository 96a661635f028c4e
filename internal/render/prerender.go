package render

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// Prerender renders a chart once for all sites, and returns the files of a bundle of plain manifests.
// It refuses a chart whose objects would differ from one site or cluster to the next,
// in a way that job.Target and job.AbsentAPIs do not settle.
func Prerender(ctx context.Context, job Job, settings Settings) (map[string][]byte, error) {
	out, err := runForSite(ctx, job, settings, toPrerender)
	if err != nil {
		return nil, err
	}
	record, _ := json.Marshal(out.Prerendered) // texts always encode
	return map[string][]byte{"manifests.yaml": asFile(out.Manifests, settings.Namespace), PrerenderedFile: record}, nil
}

// asFile writes the namespace into each object, because the chart may have put that namespace in references to the
// objects too. A site drops the namespace of a kind that turns out to have none.
func asFile(manifests []apply.Manifest, namespace string) []byte {
	objects := objectsOf(manifests)
	scopes := crdScopes(objects)
	var file []byte
	written := map[string]bool{}
	for _, o := range objects {
		isClusterScoped := scopes[o.GroupVersionKind().GroupKind()] == "Cluster" ||
			kustomize.IsClusterScoped(o.GetAPIVersion(), o.GetKind())
		if o.GetNamespace() == "" && !isClusterScoped {
			o.SetNamespace(namespace)
		}
		// Helm's output is only text, whichever syntax of placeholders a site uses.
		if anyText(o.Object, mayBeSubstituted) {
			o.SetAnnotations(withEntry(o.GetAnnotations(), "kustomize.toolkit.fluxcd.io/substitute", "disabled"))
		}
		text, _ := yaml.Marshal(o.Object) // JSON values always encode
		// A chart may have an object twice, and plain manifests may not.
		if !written[string(text)] {
			file = fmt.Appendf(file, "---\n# Source: %s\n%s", strings.Join(strings.Fields(o.Origin), " "), text)
		}
		written[string(text)] = true
	}
	return file
}

func mayBeSubstituted(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "$$")
}

const useHelmAtSites = "push the chart without --render, so that each site renders it with Helm"

func needsSite(reason, hint string) error {
	message := "cannot render the chart once for all sites, because " + reason
	return problem.New(problem.RenderFailed, message).WithHint(hint)
}

func (s *siteRender) prerender(ctx context.Context) (Output, error) {
	_, s.Path = contentAt(s.Files, s.Path)
	s.resolver.standIn = firstStandIn
	input, err := chartLoader{site: s}.load()
	if err != nil {
		return Output{}, err
	}
	if names := s.resolver.uses().Variables(); len(names) > 0 {
		return Output{}, needsSite("it uses the site's variable "+names[0],
			"replace the placeholder with a value, or "+useHelmAtSites)
	}
	if s.opener.Opened > 0 {
		return Output{}, needsSite("it has encrypted files, whose secrets would be published",
			"move the secrets to a bundle of their own, or "+useHelmAtSites)
	}
	served, unknown := helm.SortAPIs(input.release.Chart.AskedAPIs(), s.Target.APIVersions, s.AbsentAPIs)
	s.Target.APIVersions = slices.Concat(s.Target.APIVersions, served)
	out, err := s.render(ctx)
	if err != nil {
		return out, err
	}
	out.Prerendered = Prerendered{ReleaseName: input.release.Name, Namespace: s.Namespace}
	out.Prerendered.IsDefaultName = s.Helm.ReleaseName == "" && !s.resolver.used[releaseNameUse]
	p := prober{input: input, target: s.Target, limits: s.Limits, hasAbsentAPIs: len(s.AbsentAPIs) > 0}
	return out, p.check(ctx, unknown)
}
