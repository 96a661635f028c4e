package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/base/lazy"
)

// loadKustomization builds a folder after the edits that Argo CD makes to its kustomization.
func (l *loader) loadKustomization(s source) ([]manifests.Object, error) {
	name := manifests.KustomizationIn(s.files, s.dir)
	if name == "" {
		return nil, fmt.Errorf("%s.kustomize is set, but %s has no kustomization", s.at, s.dir)
	}
	options := cmp.Or(s.Kustomize, &kustomizeSpec{})
	if installation().Match(s.files[name]) && !mentions(s.files, s.dir, appKindLine()) {
		return nil, &failure{argoCDItself, s.dir}
	}
	files := withoutInstallation(s.files, s.dir)
	if len(options.Images) > 0 {
		// An overlay would keep the order of the folder's images, which `kustomize edit` does not.
		files = maps.Clone(files)
		files[name] = withImages(files[name], l.expandAll(s, options.Images))
	}
	objects, err := manifests.Build(files, s.dir, l.overlay(s, options, files[name]))
	switch {
	case err == nil:
		return objects, nil
	case needsMoreThanFiles().MatchString(err.Error()):
		return nil, &failure{needsTool, name + " " + needsMoreThanFiles().FindString(err.Error())}
	default:
		return nil, err
	}
}

// installation matches the item of a kustomization's resources that downloads Argo CD's own manifests.
var installation = lazy.Regexp(`(?m)^\s*- ["']?\S*github\S*\.com/argoproj/argo-cd[/.]\S*.*$`)

// withoutInstallation lets a kustomization that lists Applications next to Argo CD itself be built with no network.
func withoutInstallation(files migration.Files, dir string) migration.Files {
	name := manifests.KustomizationIn(files, dir)
	if installation().Match(files[name]) {
		files = maps.Clone(files)
		files[name] = installation().ReplaceAll(files[name], nil)
	}
	return files
}

// needsMoreThanFiles matches the errors of a build that has met a remote base, a plugin or helmCharts.
var needsMoreThanFiles = lazy.Regexp(`has a remote base or file( \(\S*\))?|runs Helm|runs a plugin`)

func (l *loader) expandAll(s source, texts []string) []string {
	var all []string
	for _, text := range texts {
		all = append(all, l.expand(s, text))
	}
	return all
}

func (l *loader) expandValues(s source, entries map[string]string) map[string]string {
	all := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		all[key] = l.expand(s, entries[key])
	}
	return all
}

func (l *loader) overlay(s source, k *kustomizeSpec, kustomization []byte) manifests.Overlay {
	overlay := manifests.Overlay{
		"namePrefix":        k.NamePrefix,
		"nameSuffix":        k.NameSuffix,
		"namespace":         k.Namespace,
		"patches":           k.Patches,
		"commonAnnotations": k.CommonAnnotations,
	}
	if k.CommonAnnotationsEnvsubst {
		overlay["commonAnnotations"] = l.expandValues(s, k.CommonAnnotations)
	}
	labels := l.expandValues(s, k.CommonLabels)
	if k.LabelWithoutSelector && len(labels) > 0 {
		overlay["labels"] = []types.Label{{Pairs: labels, IncludeTemplates: k.LabelIncludeTemplates}}
	} else {
		overlay["commonLabels"] = labels
	}
	var replicas []types.Replica
	for _, replica := range k.Replicas {
		replicas = append(replicas, types.Replica{Name: replica.Name, Count: int64(replica.Count.IntValue())})
	}
	overlay["replicas"] = replicas

	var own struct{ Components []string }
	_ = yaml.Unmarshal(kustomization, &own) // The build reports a broken file.
	overlay["components"] = slices.DeleteFunc(slices.Clone(k.Components), func(component string) bool {
		isMissing := !migration.HasFolder(s.files, path.Join(s.dir, component))
		return slices.Contains(own.Components, component) || (k.IgnoreMissingComponents && isMissing)
	})
	return overlay
}

// withImages returns a kustomization after `kustomize edit set image`.
func withImages(kustomization []byte, arguments []string) []byte {
	var fields map[string]any
	var own struct{ Images []types.Image }
	if yaml.Unmarshal(kustomization, &fields) != nil || yaml.Unmarshal(kustomization, &own) != nil || fields == nil {
		return kustomization // The build reports a broken file.
	}
	fields["images"] = setImages(own.Images, arguments)
	edited, _ := yaml.Marshal(fields) // JSON values always encode
	return edited
}

// setImages sorts the images by name, which decides whether one override sees the result of another.
func setImages(own []types.Image, arguments []string) []types.Image {
	byName := map[string]types.Image{}
	for _, image := range slices.Backward(own) {
		byName[image.Name] = image
	}
	old := maps.Clone(byName)
	keep := func(wanted, old string) string {
		if wanted == "*" {
			return old
		}
		return wanted
	}
	for _, argument := range arguments {
		image := parseImage(argument)
		image.NewName = keep(image.NewName, old[image.Name].NewName)
		image.NewTag = keep(image.NewTag, old[image.Name].NewTag)
		image.Digest = keep(image.Digest, old[image.Name].Digest)
		byName[image.Name] = image
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) })
}

// parseImage reads [OLD=]NAME[:TAG][@DIGEST].
func parseImage(argument string) types.Image {
	old, reference, isRenamed := strings.Cut(argument, "=")
	if !isRenamed {
		reference = argument
	}
	var image types.Image
	image.Name, image.Digest, _ = strings.Cut(reference, "@")
	if colon := strings.LastIndex(image.Name, ":"); colon > strings.LastIndex(image.Name, "/") {
		image.Name, image.NewTag = image.Name[:colon], image.Name[colon+1:]
	}
	if isRenamed {
		image.Name, image.NewName = old, image.Name
	}
	return image
}
