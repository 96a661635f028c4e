package render

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/subprocess"
	"github.com/tender-edge/tender/internal/render/helm"
)

// probedVersions are the oldest and the newest version of Kubernetes that tender is meant for.
var probedVersions = []string{"1.30.0", "1.35.0"}

// prober finds out what a chart's objects depend on. It renders the chart for other targets, and compares.
type prober struct {
	input  chartInput
	target helm.Target
	limits subprocess.Limits
	// hasAbsentAPIs says that the user has named APIs which no cluster has.
	hasAbsentAPIs bool
	// usual is the render for target, and random has its fields that differ in a second such render.
	usual  leaves
	random map[leafPath]bool
}

// check refuses a chart that needs the cluster. unknownAPIs are those that a cluster may or may not have.
func (p *prober) check(ctx context.Context, unknownAPIs []string) error {
	if err := p.findRandomFields(ctx); err != nil {
		return err
	}
	withFailingLookup := p.input
	withFailingLookup.release = p.input.release.WithFailingLookup()
	if _, err := renderChart(ctx, withFailingLookup, p.target, p.limits); err != nil {
		return needsSite("it reads the cluster with lookup",
			"set the values that the chart looks up, or "+useHelmAtSites)
	}
	upgrade := p.target
	upgrade.IsUpgrade = true
	if where := p.difference(ctx, upgrade); where != "" {
		return needsSite("an upgrade gives other objects than an install ("+where+")", useHelmAtSites)
	}
	if err := p.checkVersions(ctx); err != nil {
		return err
	}
	if err := p.checkAPIs(ctx, unknownAPIs); err != nil {
		return err
	}
	return p.checkComputedAPIs(ctx)
}

// checkComputedAPIs cannot tell which API the chart has missed, so any API that is said to be absent settles it.
func (p *prober) checkComputedAPIs(ctx context.Context) error {
	if p.hasAbsentAPIs {
		return nil
	}
	other := *p
	other.input.release = p.input.release.WithComputedAPIs()
	if where := other.difference(ctx, p.target); where != "" {
		return needsSite("its objects depend on an API whose name it computes ("+where+")",
			"find that API in the chart, and list it under --api-versions or --absent-api-versions")
	}
	return nil
}

func (p *prober) checkVersions(ctx context.Context) error {
	if p.target.KubeVersion != "" {
		return nil
	}
	other := p.target
	for _, other.KubeVersion = range probedVersions {
		if where := p.difference(ctx, other); where != "" {
			return needsSite("its objects depend on the cluster's version ("+where+")",
				"pass your clusters' version with --kube-version, or "+useHelmAtSites)
		}
	}
	return nil
}

func (p *prober) findRandomFields(ctx context.Context) error {
	first, firstErr := renderChart(ctx, p.input, p.target, p.limits)
	second, err := renderChart(ctx, p.input, p.target, p.limits)
	if err := cmp.Or(firstErr, err); err != nil {
		return err
	}
	p.usual = leavesOf(first.documents)
	p.random = map[leafPath]bool{}
	for _, at := range p.usual.differences(leavesOf(second.documents)) {
		if at.inSecret || strings.Contains(p.usual[at], "PRIVATE KEY") {
			return needsSite(at.origin+" generates a secret, which all sites would share and each push would change",
				"turn that object off in the values, or "+useHelmAtSites)
		}
		p.random[at] = true
	}
	return nil
}

func (p *prober) checkAPIs(ctx context.Context, unknown []string) error {
	matter := func(apis ...string) bool {
		other := p.target
		other.APIVersions = slices.Concat(other.APIVersions, apis)
		return len(apis) > 0 && p.difference(ctx, other) != ""
	}
	if !matter(unknown...) {
		return nil
	}
	// A chart may need two APIs together, and then neither matters alone.
	alone := slices.DeleteFunc(slices.Clone(unknown), func(api string) bool { return !matter(api) })
	if len(alone) > 0 {
		unknown = alone
	}
	return needsSite("its objects depend on whether the cluster has "+strings.Join(unknown, ", "),
		"list each of those under --api-versions if your clusters have it, or else under --absent-api-versions")
}

// difference says where the render for another target differs from the usual one, or returns "".
func (p *prober) difference(ctx context.Context, target helm.Target) string {
	rendered, err := renderChart(ctx, p.input, target, p.limits)
	if err != nil {
		return "the render fails"
	}
	for _, at := range p.usual.differences(leavesOf(rendered.documents)) {
		if !p.random[at] {
			return "see " + at.origin
		}
	}
	return ""
}

// leafPath is the place of a single value in a render.
type leafPath struct {
	origin, field string
	inSecret      bool
}

// leaves are a render's single values, as text.
type leaves map[leafPath]string

func leavesOf(documents []document) leaves {
	all := leaves{}
	for _, d := range documents {
		all.add(leafPath{origin: d.origin, inSecret: d.isSecret()}, d.fields)
	}
	return all
}

func (all leaves) add(at leafPath, value any) {
	below := func(step any) leafPath { return leafPath{at.origin, fmt.Sprint(at.field, "/", step), at.inSecret} }
	switch value := value.(type) {
	case map[string]any:
		all[at] += "{}"
		for key, inner := range value {
			all.add(below(key), inner)
		}
	case []any:
		all[at] += "[]"
		for i, inner := range value {
			all.add(below(i), inner)
		}
	default:
		all[at] += fmt.Sprintf("%#v", value) // two objects can have one origin
	}
}

// differences returns the places at which two renders differ, sorted by their origins.
func (all leaves) differences(other leaves) []leafPath {
	places := slices.Concat(slices.Collect(maps.Keys(all)), slices.Collect(maps.Keys(other)))
	places = slices.DeleteFunc(places, func(at leafPath) bool { return all[at] == other[at] })
	slices.SortFunc(places, func(a, b leafPath) int { return strings.Compare(a.origin, b.origin) })
	return places
}
