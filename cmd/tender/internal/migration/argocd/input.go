package argocd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
)

// readRoots returns the objects of a dump, or of the source folder. For a folder, each Origin is a file's path.
func readRoots(ctx context.Context, in migration.Input) ([]render.Object, error) {
	if in.Objects != nil {
		isOther := func(o render.Object) bool { return !belongsToArgoCD(o) }
		return slices.DeleteFunc(slices.Clone(in.Objects), isOther), nil
	}
	files := in.Home.Files
	dir := manifests.Clean(in.Path)
	if !mentions(files, ".", appKindLine()) {
		return nil, nil
	}
	var objects []manifests.Object
	var err error
	switch {
	case manifests.HasKustomization(files, dir):
		objects, err = manifests.Build(withoutInstallation(files, dir), dir, nil)
	case helmchart.IsIn(files, dir):
		if mentions(files, dir, appKindLine()) {
			c := &chart{spec: chartfolder.Spec{ReleaseName: "apps"}, files: migration.Files{}}
			helmchart.Copy(c.files, files, dir)
			if objects, err = c.render(ctx, "argocd"); err != nil {
				err = problem.WithHint(fmt.Errorf("cannot render the chart in %s: %w", dir, err),
					"check that `helm template` renders the chart with Helm 3.13 or later, or convert a dump")
			}
		}
	default:
		objects, err = readPlainRoots(files, dir)
	}
	if err != nil && !mentions(files, dir, appKindLine()) && mentionsFlux(files, dir) {
		return nil, nil
	}
	var roots []render.Object
	for _, o := range objects {
		o.Origin = cmp.Or(o.File, path.Join(dir, helm.ChartFile))
		roots = append(roots, o.Object)
	}
	return roots, err
}

var releaseName = lazy.Regexp(`\.Release\.Name\b`)

// usesReleaseName reports whether the source folder is a chart that needs to know its root Application.
func usesReleaseName(in migration.Input) bool {
	dir := manifests.Clean(in.Path)
	if in.Objects != nil || manifests.HasKustomization(in.Home.Files, dir) || !helmchart.IsIn(in.Home.Files, dir) {
		return false
	}
	for name, content := range in.Home.Files {
		if migration.IsBelow(name, dir) && path.Ext(name) != ".txt" && releaseName().Match(content) {
			return true
		}
	}
	return false
}

var fluxGroup = lazy.Regexp(`apiVersion: \S*toolkit\.fluxcd\.io/`)

func mentionsFlux(files migration.Files, dir string) bool {
	for name, content := range files {
		if migration.IsBelow(name, dir) && fluxGroup().Match(content) {
			return true
		}
	}
	return false
}

// readPlainRoots leaves out charts and kustomizations below the folder, which may be the overlays of several clusters.
func readPlainRoots(files migration.Files, dir string) ([]manifests.Object, error) {
	var objects []manifests.Object
	for _, name := range manifests.List(files, dir, true) {
		if builtFolderOf(files, dir, name) != "" {
			continue
		}
		found, err := manifests.Read(files, []string{name})
		if err != nil && hasArgoObject(name, files[name], argoKindLine()) {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// builtFolderOf returns the outermost chart or kustomization below dir that contains the file, or "".
func builtFolderOf(files migration.Files, dir, name string) (folder string) {
	for parent := path.Dir(name); parent != dir && parent != "."; parent = path.Dir(parent) {
		if helmchart.IsIn(files, parent) || manifests.HasKustomization(files, parent) {
			folder = parent
		}
	}
	return folder
}

// nestedFolders returns the charts and kustomizations with Applications that readPlainRoots leaves out.
func nestedFolders(in migration.Input) []string {
	files := in.Home.Files
	dir := manifests.Clean(in.Path)
	if in.Objects != nil || helmchart.IsIn(files, dir) || manifests.HasKustomization(files, dir) {
		return nil
	}
	folders := map[string]bool{}
	for _, name := range manifests.List(files, dir, true) {
		if hasArgoObject(name, files[name], appKindLine()) {
			folders[builtFolderOf(files, dir, name)] = true
		}
	}
	delete(folders, "")
	return slices.Sorted(maps.Keys(folders))
}

// noteUnreached names what the source folder has besides its apps, unless an app has read it.
// read has the folders of the source's checkout that apps have read.
func noteUnreached(in migration.Input, roots []render.Object, read map[string]bool) []migration.Note {
	isRead := func(name string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(read)), func(dir string) bool {
			return migration.IsBelow(name, dir)
		})
	}
	var notes []migration.Note
	for _, folder := range nestedFolders(in) {
		if !isRead(folder + "/") {
			detail := "a chart or kustomization with Applications; give this folder as the source"
			notes = append(notes, migration.Note{Cause: notReached, Object: folder, Detail: detail})
		}
	}
	if in.Objects != nil || !slices.ContainsFunc(roots, isApp) ||
		mentionsFlux(in.Home.Files, manifests.Clean(in.Path)) {
		return notes
	}
	counts := map[string]int{}
	for _, o := range roots {
		if !belongsToArgoCD(o) && !isRead(o.Origin) && !isArgoNamespace(o) {
			counts[path.Dir(o.Origin)]++
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(counts)) {
		detail := fmt.Sprintf("objects that are not Argo CD's: %d", counts[folder])
		notes = append(notes, migration.Note{Cause: notReached, Object: folder, Detail: detail})
	}
	return notes
}

func isArgoNamespace(o render.Object) bool {
	return o.GetKind() == "Namespace" && o.GetName() == "argocd"
}
