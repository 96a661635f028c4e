package vendoring

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// dependency is one that must be downloaded.
type dependency struct {
	helm.Dependency
	// lockedURL is the repository in the chart's own lock, where Helm has put a name's URL.
	lockedURL string
}

// repositoryName returns the name of a repository in Helm's config, or "" if the dependency has a URL.
func (d dependency) repositoryName() string {
	for _, prefix := range []string{"@", "alias:"} {
		if name, isName := strings.CutPrefix(d.Repository, prefix); isName {
			return name
		}
	}
	return ""
}

// missingDependencies returns the dependencies that the chart's charts folder lacks.
// Each has the version from the chart's own lock, if that is in its range.
func missingDependencies(chart helm.Chart, note func(string)) ([]dependency, error) {
	declared, locked, err := chart.Dependencies()
	if err != nil {
		return nil, err
	}
	present := subcharts(chart)
	count := map[string]int{}
	for _, d := range declared {
		count[d.Name]++
	}
	var missing []dependency
	for i, entry := range declared {
		d := dependency{Dependency: entry}
		inRange := func(version string) bool { return chartfolder.Allows(d.Version, version) }
		// Helm renders a subchart of the wrong version too, so a second copy would be in conflict with it.
		if slices.ContainsFunc(present[d.Name], inRange) || (len(present[d.Name]) > 0 && count[d.Name] == 1) {
			continue
		}
		// Helm writes the lock in the order of the dependencies, which tells two aliases of one chart apart.
		candidates := slices.Concat(locked[min(i, len(locked)):], locked)
		at := slices.IndexFunc(candidates, func(l helm.Dependency) bool {
			return l.Name == d.Name && inRange(l.Version)
		})
		switch {
		case strings.HasPrefix(d.Repository, chartfolder.FileScheme):
		case at >= 0:
			d.Version, d.lockedURL = candidates[at].Version, candidates[at].Repository
		case len(locked) > 0:
			note(fmt.Sprintf("The chart's own lock file has no version of %s in the range %q, so the range counts.",
				d.Name, d.Version))
		}
		missing = append(missing, d)
	}
	return missing, nil
}

// subcharts returns the versions in the charts folder, by name. Helm reports a subchart that cannot be read.
func subcharts(chart helm.Chart) map[string][]string {
	versions := map[string][]string{}
	for name, content := range chart {
		parts := strings.Split(name, "/")
		if len(parts) < 2 || parts[0] != "charts" || strings.IndexAny(parts[1], "_.") == 0 {
			continue
		}
		var m metadata
		switch {
		case len(parts) == 2 && path.Ext(name) == ".tgz":
			_, m, _ = openArchive(content)
		case len(parts) == 3 && parts[2] == helm.ChartFile:
			m, _ = readMetadata(content)
		}
		if m.Name != "" {
			versions[m.Name] = append(versions[m.Name], m.Version)
		}
	}
	return versions
}
