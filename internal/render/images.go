package render

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/artifact/images"
	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/base/problem"
)

// PinFile is at the top of a bundle. It has the digests of the images whose names are known only after a render.
const PinFile = "tender-images.yaml"

// Images calls each, in order, with the images that a site would run. It needs no keys, and only the variables that
// the names of images depend on. job.ImagePaths adds to the fields that are looked at.
func Images(ctx context.Context, job Job, sites []Settings, each func(i int, out Output, err error)) error {
	return run(ctx, request{Job: job, Sites: sites, Purpose: toList}, each)
}

// imagesOf returns the sorted names of the images in manifests.
func imagesOf(manifests []apply.Manifest, namespace string, paths []apply.FieldRule) (names []string, _ error) {
	rules := make([]images.Rule, len(paths))
	for i, rule := range paths {
		rules[i] = images.Rule(rule)
	}
	for _, m := range manifests {
		_, uses, err := images.Find(m.JSON, namespace, rules)
		if err != nil {
			return nil, inManifest(m, err)
		}
		for _, use := range uses {
			names = append(names, use.Image)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func inManifest(m apply.Manifest, err error) error {
	p := problem.From(err, problem.InvalidManifest)
	return invalid(m.Origin+": "+p.Message, p.Hint)
}

// listImages finds the images of a site that may lack some variables. It then renders with two different
// stand-ins for the missing values. An image that is the same in both renders does not depend on them.
func (s *siteRender) listImages(ctx context.Context) (Output, error) {
	out, err := s.imagesWithStandIn(ctx, "")
	if !problem.Is(err, problem.InvalidVariable) {
		return out, err
	}
	first, firstErr := s.imagesWithStandIn(ctx, firstStandIn)
	second, secondErr := s.imagesWithStandIn(ctx, secondStandIn)
	out.Manifests = second.Manifests
	if firstErr != nil || secondErr != nil {
		return out, err
	}
	for _, name := range first.Images {
		if slices.Contains(second.Images, name) {
			out.Images = append(out.Images, name)
		} else {
			out.Varying = append(out.Varying, name)
		}
	}
	return out, nil
}

func (s *siteRender) imagesWithStandIn(ctx context.Context, standIn string) (Output, error) {
	s.resolver.standIn = standIn
	rendered, err := s.render(ctx)
	out := Output{Manifests: rendered.Manifests}
	if err != nil {
		return out, err
	}
	out.Images, err = imagesOf(out.Manifests, s.Namespace, s.ImagePaths)
	return out, err
}

// Pins returns the digests in a bundle's PinFile, by the names of their images.
func Pins(files map[string][]byte) (pins map[string]string, _ error) {
	const hint = "write each line as IMAGE:TAG: sha256:…, or delete the file and run `tender push --pin-images`"
	if yaml.UnmarshalStrict(files[PinFile], &pins) != nil {
		return nil, invalid(PinFile+": the file is not a mapping of image names to digests", hint)
	}
	for name, digest := range pins {
		if !ociname.IsDigest(digest) || images.IsPinned(name) {
			message := fmt.Sprintf("%s: the entry %.200q does not map an image tag to a valid digest", PinFile, name)
			return nil, invalid(message, hint)
		}
	}
	return pins, nil
}

// pinImages adds the digests from the bundle's PinFile to the images in the manifests, in place.
func (s *siteRender) pinImages(manifests []apply.Manifest) error {
	pins, err := Pins(s.Files)
	if err != nil || len(pins) == 0 {
		return err
	}
	for i, m := range manifests {
		object, uses, err := images.Find(m.JSON, s.Namespace, nil)
		if err != nil {
			return inManifest(m, err)
		}
		uses = slices.DeleteFunc(uses, func(use images.Use) bool { return pins[use.Image] == "" })
		if len(uses) == 0 {
			continue
		}
		for _, use := range uses {
			use.Set(images.Pin(use.Image, pins[use.Image]))
		}
		manifests[i].JSON, _ = json.Marshal(object) // it was decoded from JSON
	}
	return nil
}
