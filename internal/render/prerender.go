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
	"github.com/tender-edge/tender/internal/render/variables"
)

// Prerender renders a chart once for all sites, and returns a file of plain manifests.
// It refuses a chart whose objects would differ from one site or cluster to the next.
// With job.Target.KubeVersion, the caller vouches for the clusters' version and APIs.
func Prerender(ctx context.Context, job Job, settings Settings) ([]byte, error) {
	var manifests []apply.Manifest
	var renderErr error
	req := request{Job: job, Sites: []Settings{settings}, Purpose: toPrerender}
	err := run(ctx, req, func(_ int, out Output, err error) {
		manifests = out.Manifests
		renderErr = err
	})
	if err != nil {
		return nil, err
	}
	return asFile(manifests, settings.Namespace), renderErr
}

// asFile writes the namespace into each object, so that a site's namespace setting cannot part the objects from
// the references to them. A site drops the namespace of a kind that turns out to have none.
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
		text, _ := yaml.Marshal(o.Object) // JSON values always encode
		// A chart may have an object twice, and plain manifests may not.
		if !written[string(text)] {
			file = fmt.Appendf(file, "---\n# Source: %s\n%s", strings.Join(strings.Fields(o.Origin), " "), text)
		}
		written[string(text)] = true
	}
	return file
}

const useHelmAtSites = "push the chart without --render, so that each site renders it with Helm"

func needsSite(reason, hint string) error {
	return problem.New(problem.RenderFailed, "cannot render the chart once for all sites, because "+reason).WithHint(hint)
}

func (s *siteRender) prerender(ctx context.Context) (Output, error) {
	_, s.Path = contentAt(s.Files, s.Path)
	s.resolver.standIn = "1" // passes every filter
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
	out, err := s.render(ctx)
	if err != nil {
		return out, err
	}
	for _, m := range out.Manifests {
		if variables.In(string(m.JSON)) {
			return out, needsSite(m.Origin+" has text that a site would take for a placeholder", useHelmAtSites)
		}
	}
	return out, prober{site: s, input: input}.check(ctx)
}

// prober finds out what a chart's objects depend on. It renders the chart in other surroundings, and compares.
type prober struct {
	site  *siteRender
	input chartInput
}

// probe is one change of the surroundings, and the refusal for a chart whose objects follow that change.
type probe struct {
	release      helm.Release
	target       helm.Target
	reason, hint string
}

// probedVersions are the oldest and the newest version of Kubernetes that tender is meant for.
var probedVersions = []string{"1.30.0", "1.35.0"}

func (p prober) probes() []probe {
	release := p.input.release
	target := p.site.Target
	upgrade := target
	upgrade.IsUpgrade = true
	probes := []probe{
		{release.WithFailingLookup(), target, "it reads the cluster with lookup",
			"set the values that the chart looks up, or " + useHelmAtSites},
		{release, upgrade, "its objects differ between an install and an upgrade", useHelmAtSites},
	}
	if target.KubeVersion != "" {
		return probes
	}
	const describe = "describe your clusters with --kube-version and --api-versions, or " + useHelmAtSites
	probes = append(probes, probe{release.WithEveryAPI(), target, "its objects depend on the cluster's APIs", describe})
	for _, target.KubeVersion = range probedVersions {
		probes = append(probes, probe{release, target, "its objects depend on the cluster's version", describe})
	}
	return probes
}

func (p prober) check(ctx context.Context) error {
	first, err := p.render(ctx, p.input.release, p.site.Target)
	if err != nil {
		return err
	}
	second, err := p.render(ctx, p.input.release, p.site.Target)
	if err != nil {
		return err
	}
	random := first.missingFrom(second)
	for _, d := range random {
		if d.isSecret() {
			return needsSite(d.origin+" generates a Secret, which all sites would share and each push would change",
				"turn that Secret off in the values, or "+useHelmAtSites)
		}
	}
	for _, probe := range p.probes() {
		other, err := p.render(ctx, probe.release, probe.target)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil || len(other) != len(first) || len(first.missingFrom(other)) > len(random) {
			return needsSite(probe.reason+exampleOf(other, first, random), probe.hint)
		}
	}
	return nil
}

// exampleOf names a template whose output has changed for another reason than chance.
func exampleOf(other, first documentSet, random []document) string {
	if other == nil {
		return ""
	}
	for _, d := range slices.Concat(other.missingFrom(first), first.missingFrom(other)) {
		if !slices.ContainsFunc(random, func(r document) bool { return r.origin == d.origin }) {
			return " (see " + d.origin + ")"
		}
	}
	return ""
}

func (p prober) render(ctx context.Context, release helm.Release, target helm.Target) (documentSet, error) {
	input := p.input
	input.release = release
	rendered, err := renderChart(ctx, input, target, p.site.Limits)
	return rendered.documents, err
}

type documentSet []document

// missingFrom returns the documents of which other has no equal.
func (set documentSet) missingFrom(other documentSet) []document {
	encode := func(d document) string {
		data, _ := json.Marshal(d.fields) // JSON values always encode
		return string(data)
	}
	has := map[string]bool{}
	for _, d := range other {
		has[encode(d)] = true
	}
	return slices.DeleteFunc(slices.Clone(set), func(d document) bool { return has[encode(d)] })
}
