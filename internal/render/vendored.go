package render

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// chartFolder is a folder with a chartfolder.SpecFile.
type chartFolder struct {
	chartfolder.Spec
	// files are the bundle's files, and root is the folder's path among them.
	files map[string][]byte
	root  string
}

func readChartFolder(files map[string][]byte, root string) (chartFolder, error) {
	f := chartFolder{files: files, root: root}
	// A tender that does not know chart folders would render the other file, and prune the chart's objects.
	for name := range files {
		if path.Dir(name) == root && (kustomize.IsKustomization(name) || path.Base(name) == helm.ChartFile) {
			return f, invalid(fmt.Sprintf("%s: the folder also has a %s", name, chartfolder.SpecFile),
				"list patches, images and resources in "+chartfolder.SpecFile+
					", and keep a chart of your own in a subfolder")
		}
	}
	var err error
	f.Spec, err = chartfolder.ParseSpec(f.path(chartfolder.SpecFile), f.file(chartfolder.SpecFile))
	return f, err
}

// path returns the bundle's name for one of the folder's files.
func (f chartFolder) path(name string) string { return path.Join(f.root, name) }

// file returns nil for a missing file.
func (f chartFolder) file(name string) []byte { return f.files[f.path(name)] }

// listedFile returns a file that the spec lists under a key.
func (f chartFolder) listedFile(key, name string) ([]byte, error) {
	if content := f.file(name); content != nil {
		return content, nil
	}
	hint := "add the file to the folder, and check that no .sourceignore lists it"
	if near := text.Nearest(f.path(name), slices.Sorted(maps.Keys(f.files))); near != "" {
		hint = fmt.Sprintf("did you mean %q?", strings.TrimPrefix(near, f.root+"/"))
	}
	message := fmt.Sprintf("%s: the file %q under %s is missing", f.path(chartfolder.SpecFile), name, key)
	return nil, invalid(message, hint)
}

const vendorHint = "run `tender vendor` on the folder, and push the folder again"

// lock returns the folder's lock, if that names the chart which the spec asks for.
func (f chartFolder) lock() (chartfolder.Lock, error) {
	name := f.path(chartfolder.LockFile)
	lock, err := chartfolder.ParseLock(name, f.files[name])
	switch {
	case err != nil || lock.Fits(f.Spec):
		return lock, err
	case f.files[name] == nil:
		return lock, invalid(name+": the file is missing, so the chart has not been downloaded", vendorHint)
	default:
		return lock, invalid(fmt.Sprintf("%s: the file has %s %s from %.200s, but %s asks for %.300s",
			name, lock.Chart.Name, lock.Chart.Version, lock.Chart.Source, chartfolder.SpecFile,
			strings.Join(strings.Fields(f.Repo+" "+f.Chart+" "+f.Version), " ")), vendorHint)
	}
}

// archive returns the bytes that the lock names, and no others.
func (f chartFolder) archive(locked chartfolder.Locked) ([]byte, error) {
	name := f.path(locked.File())
	switch archive := f.files[name]; {
	case archive == nil:
		return nil, invalid(name+": the file is missing", vendorHint+"; check that no .sourceignore lists the file")
	case chartfolder.Digest(archive) != locked.Digest:
		return nil, invalid(name+": the file does not have the digest that "+chartfolder.LockFile+" names",
			"delete the file, and then "+vendorHint)
	default:
		return archive, nil
	}
}

// ownChart returns the chart without the dependencies that were downloaded for it.
func (f chartFolder) ownChart(lock chartfolder.Lock) (helm.Chart, error) {
	if !f.IsLocal() {
		archive, err := f.archive(lock.Chart)
		if err != nil {
			return nil, err
		}
		return unpackChart(f.path(lock.Chart.File()), archive)
	}
	if _, err := f.listedFile("chart", path.Join(f.Chart, helm.ChartFile)); err != nil {
		return nil, err
	}
	return helm.Below(f.files, f.path(f.Chart)), nil
}

// addVersionMetadata changes the chart's version, in place, as Flux does before it renders. Many charts
// put their version in the labels of pods, which would otherwise restart when tender takes over.
func (f chartFolder) addVersionMetadata(chart helm.Chart, lock chartfolder.Lock) error {
	metadata := f.VersionMetadata
	if metadata == "" {
		return nil
	}
	if metadata == chartfolder.ManifestDigest {
		metadata = fmt.Sprintf("%.12s", strings.TrimPrefix(lock.Chart.Manifest, "sha256:"))
	}
	if metadata == "" {
		return invalid(f.path(chartfolder.SpecFile)+": versionMetadata is digest, but the chart is not from a registry",
			"remove the key versionMetadata")
	}
	if chart.SetVersionMetadata(metadata) != nil {
		return invalid(f.path(chartfolder.SpecFile)+": cannot add versionMetadata to the version in the chart's "+
			helm.ChartFile, "give the chart a version such as 1.2.3, or remove the key versionMetadata")
	}
	return nil
}

// dependencies returns the downloaded dependencies, by their paths in the chart.
func (f chartFolder) dependencies(lock chartfolder.Lock, parent helm.Chart) (helm.Chart, error) {
	found := helm.Chart{}
	for _, locked := range lock.Dependencies {
		archive, err := f.archive(locked)
		if err != nil {
			return nil, err
		}
		if f.IsLocal() && f.isOutdated(locked, archive, parent) {
			return nil, invalid(f.path(locked.File())+": the dependency has changed since it was vendored", vendorHint)
		}
		found["charts/"+path.Base(locked.File())] = archive
	}
	return found, nil
}

// isOutdated reports whether a chart of the user's own was edited after its dependency was vendored.
// Helm would render the old dependency, and say nothing.
func (f chartFolder) isOutdated(locked chartfolder.Locked, archive []byte, parent helm.Chart) bool {
	declared, _, err := parent.Dependencies()
	isWanted := slices.ContainsFunc(declared, func(d helm.Dependency) bool {
		return d.Name == locked.Name && chartfolder.Allows(d.Version, locked.Version)
	})
	dir, isPacked := strings.CutPrefix(locked.Source, chartfolder.FileScheme)
	if !isPacked || !isWanted {
		return err == nil && !isWanted // Helm reports a broken Chart.yaml
	}
	packed, _ := helm.Unpack(archive)
	return !maps.EqualFunc(packed, helm.Below(f.files, f.path(path.Join(f.Chart, dir))).WithoutIgnored(), bytes.Equal)
}

// unusedFiles returns the YAML files that the spec does not lead to. Their author may expect them to have an effect.
func (f chartFolder) unusedFiles(inputs map[string][]byte) (unused []string) {
	for _, name := range slices.Sorted(maps.Keys(f.files)) {
		rest, inside := strings.CutPrefix(name, f.root+"/")
		_, wasRead := inputs[name]
		isInChart := f.IsLocal() && strings.HasPrefix(name, f.path(f.Chart)+"/")
		isTenders := strings.HasPrefix(path.Base(name), "tender-")
		isCandidate := (inside || f.root == ".") && IsManifestName(name) && !isHidden(rest)
		if isCandidate && !wasRead && !isInChart && !isTenders {
			unused = append(unused, name)
		}
	}
	return unused
}

var likeValuesFile = lazy.Regexp(`(?i)^values?\.ya?ml$`)

// refuseMisnamed refuses a file that was surely meant to be the folder's values. Without
// them the chart would have its defaults, and a site would prune what the values turn on.
func (f chartFolder) refuseMisnamed(unused []string) error {
	for _, name := range unused {
		if path.Dir(name) == f.root && likeValuesFile().MatchString(path.Base(name)) {
			return invalid(name+": tender does not read this file",
				"move the values to "+chartfolder.ValuesFile+", or list the file under valuesFiles")
		}
	}
	return nil
}
