// Package pin gives the images of a bundle their digests, so that its signature covers them too.
package pin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/artifact/images"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
)

// Resolver returns the digest that a tag points to.
type Resolver func(context.Context, images.Name) (string, error)

// Pinned is the result of pinning a bundle's images.
type Pinned struct {
	// Digests has the digest of each image that was not pinned before, by the image's original name.
	Digests map[string]string
	// Images lists each of the bundle's pinned images once.
	Images []images.Name
}

// Bundle pins, in files, the images that the sites would run. Plain manifests are rewritten.
// What a kustomization or a chart puts together goes into render.PinFile.
func Bundle(ctx context.Context, files map[string][]byte, sites []render.Settings, resolve Resolver) (Pinned, error) {
	all, err := imagesAt(ctx, files, sites)
	if err != nil {
		return Pinned{}, err
	}
	pinned := Pinned{Digests: map[string]string{}}
	for _, image := range all {
		name, err := images.Parse(image)
		if !images.IsPinned(image) {
			if err == nil {
				name.Digest, err = resolve(ctx, name)
			}
			if err != nil {
				return Pinned{}, fmt.Errorf("cannot pin the image %.200s: %w", image, err)
			}
			pinned.Digests[image] = name.Digest
		}
		name.Tag = ""
		if err == nil && !slices.Contains(pinned.Images, name) {
			pinned.Images = append(pinned.Images, name)
		}
	}
	if len(pinned.Digests) == 0 {
		return pinned, nil
	}
	return pinned, write(ctx, files, sites, pinned.Digests)
}

func write(ctx context.Context, files map[string][]byte, sites []render.Settings, digests map[string]string) error {
	for _, site := range sites {
		for _, name := range render.PlainFiles(files, site.Path) {
			files[name] = rewrite(name, files[name], digests)
		}
	}
	all, err := imagesAt(ctx, files, sites)
	tags := slices.DeleteFunc(all, images.IsPinned)
	if err != nil || len(tags) == 0 {
		return err
	}
	pins := map[string]string{}
	earlier, _ := render.Pins(files) // The render above has already parsed the file.
	maps.Copy(pins, earlier)
	for _, image := range tags {
		pins[image] = digests[image]
	}
	files[render.PinFile], err = yaml.Marshal(pins)
	return err
}

// imagesAt skips a path that does not render, unless no path does. A kustomize base need not render alone.
func imagesAt(ctx context.Context, files map[string][]byte, sites []render.Settings) (all []string, _ error) {
	var refusals []error
	var varying error
	err := render.Images(ctx, render.Job{Files: files}, sites, func(i int, out render.Output, err error) {
		all = append(all, out.Images...)
		if err != nil {
			refusals = append(refusals, err)
		}
		if unpinned := slices.DeleteFunc(slices.Clone(out.Varying), images.IsPinned); len(unpinned) > 0 {
			const format = "cannot pin an image at the path %q, because its name depends on a site's values: %.200s"
			varying = problem.WithHint(fmt.Errorf(format, sites[i].Path, unpinned[0]),
				"pin that image manually: add @sha256:DIGEST after its name")
		}
	})
	if len(refusals) == len(sites) {
		err = cmp.Or(err, refusals[0])
	}
	slices.Sort(all)
	return slices.Compact(all), cmp.Or(err, varying)
}
