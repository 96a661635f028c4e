package vendoring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// addDependencies adds to v what the chart's charts folder lacks.
func (r resolver) addDependencies(ctx context.Context, v *Vendored, chart helm.Chart) error {
	missing, err := missingDependencies(chart, r.downloader.note)
	if err != nil {
		return invalidChart(r.spec.Chart, err)
	}
	for _, d := range missing {
		got, err := r.dependency(ctx, d, chart)
		if err != nil {
			return fmt.Errorf("the chart's dependency %s: %w", d.Name, err)
		}
		earlier, isKnown := v.Archives[got.File()]
		if isKnown && !bytes.Equal(earlier, got.content) {
			message := fmt.Sprintf("the chart needs two different archives that are both %s %s", got.Name, got.Version)
			return problem.New(problem.InvalidArtifact, message).WithHint("take both from the same repository")
		}
		if isKnown {
			continue
		}
		v.Archives[got.File()] = got.content
		v.Lock.Dependencies = append(v.Lock.Dependencies, got.Locked)
		if r.spec.Verify != (chartfolder.Verify{}) && r.files[got.File()] == nil {
			r.downloader.note("Warning: the chart's signature does not cover its dependency " + d.Name + ".")
		}
	}
	return nil
}

func (r resolver) dependency(ctx context.Context, d dependency, chart helm.Chart) (archive, error) {
	if strings.HasPrefix(d.Repository, chartfolder.FileScheme) {
		return r.localDependency(d, chart)
	}
	if d.Repository == "" {
		return archive{}, problem.WithHint(errors.New("it has no repository, and is not in the charts folder"),
			"set its repository in Chart.yaml, or put it in the chart's charts folder")
	}
	if locked, found := lockedDependency(r.old, d); found && !r.isUpdate {
		return r.restore(ctx, locked, verifier{})
	}
	if name := d.repositoryName(); name != "" {
		address, err := r.downloader.helm.urlOf(name)
		if err != nil && !strings.Contains(d.lockedURL, "://") {
			return archive{}, err
		}
		if err != nil {
			address = d.lockedURL
		}
		d.Repository = address
	}
	return r.fetch(ctx, want{name: d.Name, source: d.source(), version: d.Version}, verifier{})
}

// source returns the dependency's source in the form that a lock has, but with any login.
func (d dependency) source() string {
	if strings.HasPrefix(d.Repository, ociScheme) {
		return strings.TrimSuffix(d.Repository, "/") + "/" + d.Name
	}
	return d.Repository
}

// lockedDependency returns the highest entry of the lock that fits. A repository's name fits any source,
// so that a machine without that name in Helm's config can restore the folder.
func lockedDependency(lock chartfolder.Lock, d dependency) (_ chartfolder.Locked, found bool) {
	byVersion := map[string]chartfolder.Locked{}
	var versions []string
	for _, l := range lock.Dependencies {
		isNamed := d.repositoryName() != "" && !strings.HasPrefix(l.Source, chartfolder.FileScheme)
		if l.Name == d.Name && (isNamed || isSameSource(l.Source, d.source())) {
			byVersion[l.Version] = l
			versions = append(versions, l.Version)
		}
	}
	locked, found := byVersion[pick(versions, d.Version)]
	return locked, found
}

// localDependency packs a file:// dependency as it is now.
func (r resolver) localDependency(d dependency, parent helm.Chart) (archive, error) {
	files, base := r.files, r.spec.Chart
	if !r.spec.IsLocal() {
		files, base = parent, "."
	}
	dir := strings.TrimPrefix(d.Repository, chartfolder.FileScheme)
	chart := helm.Below(files, path.Join(base, dir)).WithoutIgnored()
	if path.IsAbs(dir) || len(chart) == 0 {
		return archive{}, problem.WithHint(fmt.Errorf("%s is not a chart inside the folder", d.Repository),
			"copy the dependency into the folder, and give its relative path in Chart.yaml")
	}
	m, err := readMetadata(chart[helm.ChartFile])
	if err == nil && (m.Name != d.Name || !chartfolder.Allows(d.Version, m.Version)) {
		err = fmt.Errorf("it is %s %s, and the chart asks for %s %s", m.Name, m.Version, d.Name, d.Version)
	}
	if err != nil {
		return archive{}, invalidChart(d.Repository, err)
	}
	// Helm would render the dependency without its own ones, and say nothing.
	if missing, _ := missingDependencies(chart, func(string) {}); len(missing) > 0 {
		return archive{}, problem.WithHint(fmt.Errorf("%s lacks its own dependency %s", d.Repository, missing[0].Name),
			"run `helm dependency build` in that folder")
	}
	packed := archive{Locked: chartfolder.Locked{Name: m.Name, Version: m.Version, Source: d.Repository}}
	// Another build of tender may compress differently, so an archive with the same files is kept.
	packed.content = r.files[packed.File()]
	if earlier, _, err := openArchive(packed.content); err != nil || !maps.EqualFunc(earlier, chart, bytes.Equal) {
		if packed.content, err = chart.Pack(); err != nil {
			return archive{}, err
		}
	}
	packed.Digest = chartfolder.Digest(packed.content)
	return packed, nil
}
