package render

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/kustomize"
)

// kustomizeBuild is one run of kustomize.
//
// Placeholders go through the build as tokens, and are substituted after it. So a value cannot alter a patch,
// and one build serves every site. Only the values that kustomize itself needs are substituted before the build.
type kustomizeBuild struct {
	site *siteRender
	// listedUnder has, for each file, the keys under which kustomizations list it, such as "resources".
	listedUnder map[string][]string
	// wantsOrigins turns on kustomize's origin annotations.
	wantsOrigins bool
	// addedOrigins says that the root kustomization had not asked for those annotations itself.
	addedOrigins bool
	// hasEncryptedNames says that a stand-in has taken the place of an object's kind or name.
	hasEncryptedNames bool
	tokens            tokens
	delimitedSources  []delimitedSource
	targets           []target

	// objects is the result.
	objects []kustomize.Object
}

func (s *siteRender) readKustomization(t *template) error {
	t.isFromKustomize = true
	b, err := buildKustomization(s)
	// A publisher has only the defaults of the variables that choose files, and the sites may have other values.
	hasDefaults := s.Purpose == toPublish && len(s.resolver.used) > 0
	if err != nil && (b.hasEncryptedNames || hasDefaults) {
		return errNeedsSite
	}
	if err != nil {
		return b.withPlaceholders(err)
	}
	for _, object := range b.objects {
		if err := b.addTo(t, object); err != nil {
			return b.withPlaceholders(err)
		}
	}
	t.targets = b.unmatchedTargets(t.objects)
	return nil
}

// buildKustomization runs kustomize with origin annotations, which tell each object's file. If a replacement
// or a patch has copied such an annotation to another field, it builds again without them.
// It returns the build with an error too.
func buildKustomization(s *siteRender) (*kustomizeBuild, error) {
	openedBefore := s.opener.Opened
	traced, err := buildOnce(s, true)
	if err != nil || !traced.addedOrigins || !slices.ContainsFunc(traced.objects, kustomize.Object.MentionsOrigin) {
		return traced, err
	}
	s.opener.Opened = openedBefore
	untraced, err := buildOnce(s, false)
	if len(untraced.objects) == len(traced.objects) {
		for i, object := range traced.objects {
			untraced.objects[i].File = object.File
			untraced.objects[i].Generated = object.Generated
		}
	}
	return untraced, err
}

func buildOnce(s *siteRender, wantsOrigins bool) (b *kustomizeBuild, err error) {
	b = &kustomizeBuild{site: s, listedUnder: map[string][]string{}, tokens: tokens{}, wantsOrigins: wantsOrigins}
	names := slices.Collect(maps.Keys(s.Files))
	b.objects, err = kustomize.Build(names, b.readFile, s.Path, func() bool { return b.addedOrigins })
	return b, err
}

// addTo adds a built object to the template, with its placeholders restored.
func (b *kustomizeBuild) addTo(t *template, object kustomize.Object) error {
	d := document{origin: cmp.Or(object.File, "the kustomization at "+b.site.Path), generated: object.Generated}
	if err := kjson.Unmarshal(b.tokens.restoreInJSON(object.JSON), &d.fields); err != nil {
		return err
	}
	for _, source := range b.delimitedSources {
		source.name = b.tokens.restore(source.name)
		if err := source.check(d); err != nil && b.site.Substitute == SiteSyntax {
			return err
		}
	}
	b.tokens.restoreInSecret(d)
	return t.add(d)
}

// withPlaceholders replaces the tokens in an error's message, in place, with what the user wrote.
func (b *kustomizeBuild) withPlaceholders(err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		p.Message = b.tokens.restore(p.Message)
	}
	if quoting, ok := errors.AsType[*mask.Error](err); ok {
		quoting.Full.Message = b.tokens.restore(quoting.Full.Message)
	}
	return err
}
