package render

import (
	"cmp"
	"fmt"
	"maps"
	"path"

	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// chartInput is all that a chart's render needs of the bundle and the site, decrypted and substituted.
type chartInput struct {
	release helm.Release
	// Only a chart folder has the fields below.
	changes     chartChanges
	unusedFiles []string
}

// chartLoader prepares a chartInput.
type chartLoader struct {
	site *siteRender
}

func (l chartLoader) load() (chartInput, error) {
	s := l.site
	s.resolver.markUsed(helmUse)
	if IsChartFolder(s.Files, s.Path) {
		return l.loadFolder()
	}
	if isInChartFolder(s.Files, path.Join(s.Path, helm.ChartFile)) {
		return chartInput{}, invalid(fmt.Sprintf("the chart at the path %q belongs to a chart folder", s.Path),
			"set path to the folder that has "+chartfolder.SpecFile+", so that the chart gets its values and patches")
	}
	chart := helm.Below(s.Files, s.Path)
	archive, isPacked := s.Files[s.Path]
	var err error
	if isPacked {
		chart, err = unpackChart(s.Path, archive)
	}
	if err != nil || s.Purpose == toPublish {
		return chartInput{}, err
	}
	values, err := valuesLoader{s}.ofSite(chart)
	if err != nil {
		return chartInput{}, err
	}
	// `helm package` has already applied .helmignore, and may have added a subchart's files that match it.
	if !isPacked {
		chart = chart.WithoutIgnored()
	}
	l.recordInputs(s.Path, chart)
	release := helm.Release{Chart: chart, Name: s.Helm.Name(), Namespace: s.Namespace, Values: values}
	return chartInput{release: release}, valuesLoader{s}.prepareDefaults(s.Path, chart)
}

func (l chartLoader) loadFolder() (chartInput, error) {
	s := l.site
	folder, err := readChartFolder(s.Files, s.Path)
	if err != nil {
		return chartInput{}, err
	}
	l.recordInputs(s.Path, helm.Chart{chartfolder.SpecFile: folder.file(chartfolder.SpecFile)})
	release, err := l.releaseOf(folder)
	if err != nil {
		return chartInput{}, err
	}
	changes, err := readChartChanges(s, folder)
	if err != nil {
		return chartInput{}, err
	}
	unused := folder.unusedFiles(s.inputs)
	return chartInput{release: release, changes: changes, unusedFiles: unused}, folder.refuseMisnamed(unused)
}

func (l chartLoader) releaseOf(folder chartFolder) (helm.Release, error) {
	s := l.site
	release := helm.Release{
		Name: s.Helm.Name(), Namespace: s.Namespace,
		StorageNamespace: folder.StorageNamespace, SkipCRDs: folder.SkipCRDs,
	}
	if folder.ReleaseName != "" {
		s.resolver.markUsed(releaseNameUse)
		release.Name = cmp.Or(s.Helm.ReleaseName, folder.ReleaseName)
	}
	lock, err := folder.lock()
	if err != nil {
		return release, err
	}
	if release.Chart, err = folder.ownChart(lock); err != nil {
		return release, err
	}
	if release.Values, err = (valuesLoader{s}).ofFolder(folder, release.Chart); err != nil {
		return release, err
	}
	// A downloaded chart is somebody else's, so it gets variables only through the folder's values.
	if folder.IsLocal() {
		release.Chart = release.Chart.WithoutIgnored()
		if err := (valuesLoader{s}).prepareDefaults(folder.path(folder.Chart), release.Chart); err != nil {
			return release, err
		}
	}
	if err := folder.addVersionMetadata(release.Chart, lock); err != nil {
		return release, err
	}
	dependencies, err := folder.dependencies(lock, release.Chart)
	maps.Copy(release.Chart, dependencies)
	l.recordInputs(folder.path(chartfolder.VendorDir), release.Chart)
	return release, err
}

// recordInputs lets an error be withheld if the chart has a Secret. root only keeps the names apart from others.
func (l chartLoader) recordInputs(root string, chart helm.Chart) {
	for name, content := range chart {
		l.site.inputs[path.Join(root, name)] = content
	}
}

func unpackChart(name string, archive []byte) (helm.Chart, error) {
	chart, err := helm.Unpack(archive)
	if err != nil || chart[helm.ChartFile] == nil {
		return nil, invalid(name+": the file is not a packaged Helm chart", "create the file with `helm package`")
	}
	return chart, nil
}
