package render

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/artifact/git"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/variables"
)

// siteRender is the render of a bundle for one site.
type siteRender struct {
	*batch
	Settings
	resolver *resolver
	// heads has the head of each manifest. It is set only for the purpose toCompare.
	heads []head
}

func newSiteRender(b *batch, settings Settings) *siteRender {
	s := &siteRender{batch: b, Settings: settings, resolver: newResolver(settings, newRevealer(b, settings))}
	s.resolver.acceptsUnknown = b.LacksSiteValues
	if settings.Site == "" && settings.Substitute == SiteSyntax {
		delete(s.resolver.values, variables.SiteName) // away from any site, the name is not known
	}
	return s
}

// run renders, and keeps of the result what the request's purpose asks for.
func (s *siteRender) run(ctx context.Context) reply {
	render := s.render
	switch s.Purpose {
	case toList:
		render = s.listImages
	case toTry:
		render = s.try
	case toPrerender:
		render = s.prerender
	case toApply, toCheck, toPublish, toCompare:
	}
	out, err := render(ctx)
	out.Objects = len(out.Manifests)
	err = cmp.Or(s.resolver.revealer.err(), err)
	s.countEncrypted(&out)
	out.Uses = s.resolver.uses()
	switch {
	case err != nil:
	case s.Purpose == toCheck, s.Purpose == toPublish, s.Purpose == toPrerender:
		err = s.validate(out)
	default:
		out.Secrets, err = exposedSecrets(ctx, s, out)
	}
	if err != nil || (s.Purpose != toApply && s.Purpose != toPrerender) {
		out.Manifests = nil
	}
	return reply{Output: out, Problems: s.problemsOf(err)}
}

func (s *siteRender) countEncrypted(out *Output) {
	out.Unread = len(s.resolver.revealer.standIns)
	out.Encrypted = s.opener.Opened + len(s.resolver.revealer.decrypted) + out.Unread
}

// decryptedSecrets returns the values that were decrypted, of the bundle's files and of the site's own values.
func (s *siteRender) decryptedSecrets() []string {
	return slices.Concat(s.opener.Secrets, s.resolver.revealer.secrets())
}

func (s *siteRender) render(ctx context.Context) (Output, error) {
	t, out, err := s.load(ctx)
	if err != nil {
		return out, err
	}
	out.Manifests, err = s.fill(t)
	return out, err
}

// load returns the site's template, and the parts of the output that do not depend on substitution.
func (s *siteRender) load(ctx context.Context) (t *template, out Output, err error) {
	var content contentType
	content, s.Path = contentAt(s.Files, s.Path)
	if err := s.checkVariables(); err != nil {
		return nil, out, err
	}
	if err := git.CheckWhole(s.Files, s.Path); err != nil {
		return nil, out, err
	}
	if err := s.checkPrerendered(); err != nil {
		return nil, out, err
	}
	if content == chartContent {
		t, out.Stage, err = s.readChart(ctx)
	} else {
		t, err = s.cachedTemplate(content)
	}
	if t != nil {
		out.Skipped = t.skipped
	}
	if err != nil {
		return nil, out, err
	}
	if len(t.objects) == 0 {
		return nil, out, noObjectsError(s.Path, content)
	}
	return t, out, s.resolver.checkPlaceholdersInNames(t)
}

// fill turns a template into the site's manifests.
func (s *siteRender) fill(t *template) ([]apply.Manifest, error) {
	manifests, err := s.substitute(t)
	if err != nil {
		return manifests, err
	}
	if err := s.resolver.revealer.checkNames(manifests); err != nil {
		return manifests, err
	}
	s.resolver.uses().Mark(manifests)
	return manifests, s.pinImages(manifests)
}

var noObjectsHints = map[contentType]string{
	plainContent: "check the step that builds the bundle; " +
		"tender reads only *.yaml, *.yml and *.json files that are not hidden",
	kustomizeContent: "check that the kustomization lists resources or generators, and that its files are not empty",
	chartContent:     "check that the chart has templates, and that the values enable at least one of them",
}

func noObjectsError(root string, content contentType) error {
	message := fmt.Sprintf("found no objects at the path %q", root)
	return problem.New(problem.EmptyBundle, message).WithHint(noObjectsHints[content])
}

// checkVariables reads the bundle's declarations, and checks the site's values against them.
func (s *siteRender) checkVariables() error {
	if s.Substitute == NoSyntax {
		return nil
	}
	if err := s.resolver.readDeclarations(s.Files, s.Path); err != nil {
		return err
	}
	if s.Purpose == toPublish {
		return nil
	}
	return s.resolver.checkAllowed()
}

// maxCachedTemplates bounds the memory of a check whose sites each have their own overlay.
const maxCachedTemplates = 16

// cachedTemplate returns the objects at the path before substitution. Sites share a template
// if they have the same values for the variables that chose its files.
func (s *siteRender) cachedTemplate(content contentType) (*template, error) {
	for _, t := range s.templates {
		if t.path == s.Path && t.syntax == s.Substitute && t.sum == s.Sum(t.uses) {
			s.resolver.markUsed(t.uses)
			return t, t.err
		}
	}
	t := s.readTemplate(content)
	s.templates = append(s.templates[max(0, len(s.templates)-maxCachedTemplates):], t)
	return t, t.err
}

func (s *siteRender) readTemplate(content contentType) *template {
	t := &template{path: s.Path, syntax: s.Substitute, opener: s.opener, hasStandIns: s.hasStandIns()}
	// The template depends only on the variables that are looked up while it is read.
	usedBefore := s.resolver.used
	s.resolver.used = map[string]bool{}
	if content == kustomizeContent {
		t.err = s.readKustomization(t)
	} else {
		t.err = s.readPlain(t)
	}
	t.uses = s.resolver.uses()
	t.sum = s.Sum(t.uses)
	maps.Copy(s.resolver.used, usedBefore)
	return t
}
