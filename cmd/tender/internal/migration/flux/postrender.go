package flux

import (
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

const hookAnnotation = "helm.sh/hook"

var documentStart = lazy.Regexp(`(?m)^--- *(#.*)?\n`)

// patches returns the patches of the post-renderers in spec, and those that stand for the release's settings.
// In Flux, a patch with a target may match nothing.
func (r release) patches(spec releaseSpec) []chartfolder.Patch {
	var patches []chartfolder.Patch
	add := func(text string, target *chartfolder.Target) {
		var p chartfolder.Patch
		if target != nil {
			p.Optional = true
			p.Target = *target
			if p.Target == (chartfolder.Target{}) {
				p.Target.Name = ".*"
			}
			if r.leavesHooksAlone() {
				p.Target.AnnotationSelector = strings.TrimPrefix(target.AnnotationSelector+",!"+hookAnnotation, ",")
			}
		}
		for _, p.Patch = range documentStart().Split(text, -1) {
			if parsed, err := parse(p.Patch); err != nil || parsed != nil {
				patches = append(patches, p)
			}
		}
	}
	for _, renderer := range spec.PostRenderers {
		first := len(patches)
		for _, p := range renderer.Kustomize.PatchesStrategicMerge {
			add(string(p), nil)
		}
		for _, p := range renderer.Kustomize.Patches {
			add(p.Patch, p.Target)
		}
		for _, p := range renderer.Kustomize.PatchesJSON6902 {
			add(string(p.Patch), &p.Target)
		}
		if mayUseOldName(patches[first:]) {
			r.doubt(unknownField, "a patch follows one that renames or moves an object, and must now use the new name")
		}
	}
	if common := r.spec.CommonMetadata; len(common.Labels)+len(common.Annotations) > 0 {
		metadata := map[string]any{"name": "any"}
		if len(common.Labels) > 0 {
			metadata["labels"] = common.Labels
		}
		if len(common.Annotations) > 0 {
			metadata["annotations"] = common.Annotations
		}
		text := format(map[string]any{"apiVersion": "v1", "kind": "Any", "metadata": metadata})
		add(string(text), &chartfolder.Target{})
	}
	if r.spec.Install.DisableHooks && r.spec.Upgrade.DisableHooks {
		patches = append(patches, chartfolder.Patch{
			Patch:    "$patch: delete\napiVersion: v1\nkind: Any\nmetadata:\n  name: any\n",
			Target:   chartfolder.Target{AnnotationSelector: hookAnnotation},
			Optional: true,
		})
	}
	return patches
}

var namePointer = lazy.Regexp(`path["']?: *["']?/metadata/name(space)?\b`)

// mayUseOldName reports whether a patch may select an object by the name that it had before an earlier patch.
// That works within one of Flux's post-renderers, and not in a chart folder.
func mayUseOldName(patches []chartfolder.Patch) bool {
	renaming := slices.IndexFunc(patches, func(p chartfolder.Patch) bool { return namePointer().MatchString(p.Patch) })
	return renaming >= 0 && slices.ContainsFunc(patches[renaming+1:], func(p chartfolder.Patch) bool {
		return p.Target.Name+p.Target.Namespace != "" || p.Target == chartfolder.Target{}
	})
}

// leavesHooksAlone reports whether Flux works as Helm 3, which does not give hooks to a post-renderer.
func (r release) leavesHooksAlone() bool {
	if r.spec.PostRenderStrategy != "" {
		return r.spec.PostRenderStrategy == "nohooks"
	}
	return strings.Contains(r.object.actual.GetAPIVersion(), "beta") || r.flux.hasFeatureGate("UseHelm3Defaults")
}

// images returns the image overrides of all post-renderers. A site applies them after the last patch.
func (r release) images(spec releaseSpec) []chartfolder.Image {
	var images []chartfolder.Image
	for _, renderer := range spec.PostRenderers {
		if len(images) > 0 && strings.Contains(encode(renderer.Kustomize.Patches), "image") {
			r.doubt(unknownField, "a post-renderer patches an image after an earlier one has overridden images")
		}
		for _, i := range renderer.Kustomize.Images {
			if i.NewName+i.NewTag+i.Digest != "" {
				images = append(images, chartfolder.Image{
					Name: i.Name, NewName: i.NewName, NewTag: i.NewTag, Digest: i.Digest,
				})
			}
		}
	}
	return images
}
