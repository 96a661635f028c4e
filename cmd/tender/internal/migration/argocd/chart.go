package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// chart is a chart folder.
type chart struct {
	spec           chartfolder.Spec
	files          migration.Files
	runningVersion string
	isEncrypted    bool
}

func (l *loader) loadRemoteChart(s source) (content, error) {
	c := &chart{spec: chartfolder.Spec{Chart: s.Chart, Version: s.TargetRevision}, files: migration.Files{}}
	url := strings.TrimSuffix(migration.WithoutLogin(s.RepoURL), "/")
	if strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://") {
		c.spec.Repo = url
	} else {
		c.spec.Chart = "oci://" + path.Join(strings.TrimPrefix(url, "oci://"), s.Chart)
	}
	switch path.Base(c.spec.Chart) {
	case "argo-cd":
		return content{}, &failure{argoCDItself, "the chart argo-cd"}
	case "argocd-apps":
		return content{}, &failure{notExpanded, "the chart argocd-apps"}
	}
	if _, err := semver.NewVersion(s.revision); err == nil {
		c.runningVersion = s.revision
		if !chartfolder.Allows(c.spec.Version, s.revision) {
			l.result.doubt(mayDiffer, "the cluster runs version "+s.revision+" of the chart, not "+c.spec.Version)
			c.runningVersion = ""
		}
	}
	if _, err := semver.NewConstraint(strings.ReplaceAll(cmp.Or(c.spec.Version, "*"), "_", "+")); err != nil {
		return content{}, fmt.Errorf("%s.targetRevision is not a chart's version or a range of versions", s.at)
	}
	return content{chart: c}, l.configure(c, s)
}

func (l *loader) loadLocalChart(ctx context.Context, s source) (content, error) {
	if !helmchart.IsIn(s.files, s.dir) {
		return content{}, fmt.Errorf("%s.helm is set, but %s has no %s", s.at, s.dir, helm.ChartFile)
	}
	isParent := mentions(s.files, s.dir, argoKindLine())
	names := []string{helmchart.ReadMetadata(s.files, s.dir).Name}
	for _, dependency := range helmchart.ReadMetadata(s.files, s.dir).Dependencies {
		names = append(names, dependency.Name)
	}
	if slices.Contains(names, "argo-cd") && !mentions(s.files, s.dir, appKindLine()) {
		return content{}, &failure{argoCDItself, s.dir}
	}
	c := &chart{spec: chartfolder.Spec{Chart: "./" + helmchart.Dir}, files: migration.Files{}}
	helmchart.Copy(c.files, s.files, s.dir)
	if err := l.configure(c, s); err != nil {
		return content{}, err
	}
	isParent = isParent || slices.Contains(names, "argocd-apps") || mentions(c.files, ".", argoKindLine())
	if isParent {
		return l.loadParentChart(ctx, c)
	}
	var objects []manifests.Object
	if len(l.sources) > 1 && !hasToken(c.spec.ReleaseName) {
		// The objects only show which ones another source repeats. If they are not known, `tender check` finds that.
		objects, _ = c.render(ctx, l.app.spec.Destination.Namespace)
	}
	return content{chart: c, objects: objects}, nil
}

// loadParentChart renders a chart that may make objects of Argo CD. If it does, the chart gives way to its objects.
func (l *loader) loadParentChart(ctx context.Context, c *chart) (content, error) {
	namespace := l.app.spec.Destination.Namespace
	for _, t := range token().FindAllString(c.spec.ReleaseName+namespace+string(joined(c.files)), -1) {
		// The address of a cluster only tells where the children go.
		if !strings.HasSuffix(t, addressMark) {
			return content{}, &needsValue{token: t}
		}
	}
	if _, err := exec.LookPath("helm"); err != nil {
		return content{}, &failure{migration.HelmMissing, "the chart may make Applications, so the app has no bundle"}
	}
	objects, err := c.render(ctx, namespace)
	if err != nil {
		return content{}, &failure{notExpanded, err.Error()}
	}
	isArgo := func(o manifests.Object) bool { return belongsToArgoCD(o.Object) }
	if !slices.ContainsFunc(objects, isArgo) {
		return content{chart: c, objects: objects}, nil
	}
	if word := varyingInput().Find(joined(c.files)); word != nil {
		l.result.doubt(mayDiffer, "the chart uses "+string(word)+", and was rendered once, with no cluster")
	}
	return content{objects: objects}, nil
}

var varyingInput = lazy.Regexp(`\.Capabilities|\b(rand|gen)(Alpha|Ascii|Numeric|Bytes|CA|SelfSigned)\w*`)

// configure gives a chart the source's release name and values.
func (l *loader) configure(c *chart, s source) error {
	options := cmp.Or(s.Helm, &helmSpec{})
	c.spec.ReleaseName = cmp.Or(options.ReleaseName, l.app.object.GetName())
	c.spec.SkipCRDs = options.SkipCrds
	if options.Namespace != "" && options.Namespace != l.app.spec.Destination.Namespace {
		l.result.doubt(fieldNotConverted, s.at+".helm.namespace")
	}
	if err := (&valuesWriter{loader: l, source: s, chart: c}).write(options); err != nil {
		return err
	}
	_, err := chartfolder.ParseSpec(s.at, c.spec.Format())
	return err
}

// render runs Helm on a chart from Git as Argo CD does: as a first install, and with no cluster.
func (c *chart) render(ctx context.Context, namespace string) ([]manifests.Object, error) {
	settings := render.Settings{Path: helmchart.Dir, Substitute: render.NoSyntax}
	settings.Namespace = cmp.Or(namespace, "default")
	settings.Helm.ReleaseName = c.spec.ReleaseName
	for _, name := range c.spec.ValuesFiles {
		settings.Helm.ValuesFiles = append(settings.Helm.ValuesFiles,
			render.ValuesFile{OnBox: name, Content: c.files[name]})
	}
	job := render.Job{Files: c.files, Target: helm.Target{Stage: helm.Stage{Revision: 1}}}
	out, err := render.Render(ctx, job, settings)
	if err != nil {
		message, _ := problem.Split(err) // The hint is for a site.
		return nil, errors.New(message)
	}
	var objects []manifests.Object
	for _, m := range out.Manifests {
		found, err := render.Objects(m.Origin, m.JSON)
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			if !c.spec.SkipCRDs || !strings.Contains(m.Origin, "crds/") || strings.Contains(m.Origin, "/templates/") {
				objects = append(objects, manifests.Object{Object: o})
			}
		}
	}
	return objects, nil
}
