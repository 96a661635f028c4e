package render

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/helm"
)

// bundleLabel is on each object that tender has applied.
const bundleLabel = "tender/bundle"

// chartRender renders a chart so that it fits what the cluster already has of it. A site that has lost
// its state folder must neither install the chart a second time, nor replace the passwords that it made.
type chartRender struct {
	renderer *helm.Renderer
	// live is nil with no cluster.
	live      *helm.Live
	target    helm.Target
	namespace string
	changes   chartChanges
	// unmatched is of the latest render.
	unmatched []Unmatched
}

// appliedObjects has the objects that tender has applied, in the collections that a chart uses.
type appliedObjects map[helm.Collection][]metav1.ObjectMeta

func (c *chartRender) run(ctx context.Context) ([]document, helm.Stage, error) {
	stage := c.target.Stage
	if stage.Revision == 0 && c.live != nil {
		return c.runWithNoHistory(ctx)
	}
	if stage.Revision == 0 {
		stage = firstStage(stage.IsUpgrade)
	}
	documents, err := c.render(ctx, stage)
	if err == nil && c.target.KeepsGenerated {
		err = c.keepGenerated(ctx, documents, stage)
	}
	return documents, stage, err
}

func firstStage(isUpgrade bool) helm.Stage {
	if isUpgrade {
		return helm.Stage{Revision: 2, IsUpgrade: true}
	}
	return helm.Stage{Revision: 1}
}

func (c *chartRender) render(ctx context.Context, stage helm.Stage) ([]document, error) {
	rendered, err := c.renderer.Template(ctx, stage)
	if err != nil {
		return nil, err
	}
	documents, err := readChartOutput(rendered)
	if err != nil {
		return nil, err
	}
	documents, c.unmatched, err = c.changes.apply(documents)
	return documents, err
}

// runWithNoHistory asks the cluster whether Helm or tender has installed the chart before.
func (c *chartRender) runWithNoHistory(ctx context.Context) ([]document, helm.Stage, error) {
	last, err := c.live.HelmRevision(ctx, cmp.Or(c.renderer.StorageNamespace, c.namespace), c.renderer.Name)
	if err != nil {
		return nil, helm.Stage{}, err
	}
	stage := helm.Stage{Revision: last + 1, IsUpgrade: last > 0}
	documents, renderErr := c.render(ctx, stage)
	rendered := stage
	if problem.Is(renderErr, problem.RenderFailed) && !stage.IsUpgrade {
		// A chart may refuse to be installed over its own objects, so try an upgrade to learn which objects it has.
		// If that render fails too, the first error is returned.
		rendered = firstStage(true)
		documents, _ = c.render(ctx, rendered)
	}
	found, err := c.findApplied(ctx, documents)
	if err != nil {
		return nil, stage, err
	}

	revision := found.lastRevision(documents, c.namespace, c.target.Cluster.Bundle, rendered.Revision)
	if revision > 0 {
		isUnfinished, err := c.hasUnfinishedInstall(ctx, found)
		if err != nil {
			return nil, stage, err
		}
		stage = helm.Stage{Revision: max(revision, last) + 1, IsUpgrade: last > 0 || !isUnfinished}
		documents, renderErr = c.render(ctx, stage)
	}
	if renderErr == nil && (revision > 0 || found.hasAny(documents, c.namespace)) {
		renderErr = c.keepGenerated(ctx, documents, stage)
	}
	return documents, stage, renderErr
}

func (c *chartRender) findApplied(ctx context.Context, documents []document) (appliedObjects, error) {
	names := map[helm.Collection][]string{}
	for _, d := range documents {
		collection := d.collection(c.namespace)
		names[collection] = append(names[collection], d.metadata("name"))
	}
	found := appliedObjects{}
	for collection := range names {
		var err error
		if found[collection], err = c.live.List(ctx, collection, bundleLabel, names[collection]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (found appliedObjects) hasAny(documents []document, namespace string) bool {
	return slices.ContainsFunc(documents, func(d document) bool {
		isNamesake := func(object metav1.ObjectMeta) bool { return object.Name == d.metadata("name") }
		return slices.ContainsFunc(found[d.collection(namespace)], isNamesake)
	})
}

// outlivesRemoval are the kinds that may be left of a release which was uninstalled.
var outlivesRemoval = []string{"Namespace", "CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim"}

// lastRevision returns zero if the bundle's objects do not show an install. Otherwise it returns the highest
// revision in their names, or 1. The documents were rendered for the given revision.
func (found appliedObjects) lastRevision(documents []document, namespace, bundle string, rendered int) int {
	last := 0
	for _, d := range documents {
		for _, object := range found[d.collection(namespace)] {
			isHook := object.Annotations["helm.sh/hook"]+object.Annotations["argocd.argoproj.io/hook"] != ""
			if object.Labels[bundleLabel] == bundle && !isHook && !slices.Contains(outlivesRemoval, d.text("kind")) {
				last = max(last, 1, revisionIn(object.Name, d.metadata("name"), rendered))
			}
		}
	}
	return last
}

var number = regexp.MustCompile(`\d{1,9}`)

// revisionIn returns the number that a name has where a rendered name has its revision, or zero.
func revisionIn(name, renderedName string, rendered int) (revision int) {
	if number.ReplaceAllString(name, "0") != number.ReplaceAllString(renderedName, "0") {
		return 0
	}
	numbers := number.FindAllString(name, -1)
	for i, text := range number.FindAllString(renderedName, -1) {
		if text == strconv.Itoa(rendered) {
			found, _ := strconv.Atoi(numbers[i]) // nine digits always fit
			revision = max(revision, found)
		}
	}
	return revision
}
