package render

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
)

// Trial is what a render of a chart folder shows with no site and no cluster.
type Trial struct {
	Unmatched []Unmatched
	// IsGuess says that the patches met objects which no site need have, because stand-ins took
	// the place of variables, encrypted values, the release's name or its namespace.
	IsGuess bool
}

// Try renders the chart folder at settings.Path with whatever the settings have. They need not have a
// namespace or a release name. An error with the code RenderFailed says that Helm is missing or has failed, perhaps
// for lack of a site's values. Any other error is a fault of the folder, for which every site would refuse it.
func Try(ctx context.Context, files map[string][]byte, settings Settings) (trial Trial, _ error) {
	var trialErr error
	req := request{Job: Job{Files: files}, Sites: []Settings{settings}, Purpose: toTry}
	err := run(ctx, req, func(_ int, out Output, err error) {
		trial = out.Trial
		trialErr = err
	})
	if err != nil {
		return trial, problem.From(err, problem.RenderFailed)
	}
	return trial, trialErr
}

// CheckPatches refuses a chart folder with a patch or an image override that does not fit the chart with the
// folder's own values. It accepts any other content, and a folder for which only a site can tell.
func CheckPatches(ctx context.Context, files map[string][]byte, root string, syntax Substitution) error {
	_, root = contentAt(files, root)
	if !isChartFolder(files, root) {
		return nil
	}
	if folder, err := readChartFolder(files, root); err != nil || len(folder.Patches)+len(folder.Images) == 0 {
		return err
	}
	trial, err := Try(ctx, files, Settings{Path: root, Substitute: syntax})
	switch {
	case problem.Is(err, problem.RenderFailed), err == nil && trial.IsGuess:
		return context.Cause(ctx)
	case err != nil:
		return err
	default:
		return refuseUnmatched(trial.Unmatched)
	}
}

// unknownName stands in for a namespace or a release name.
const unknownName = "tender-unknown"

func (s *siteRender) try(ctx context.Context) (Output, error) {
	s.Path = path.Clean(s.Path)
	s.resolver.standIn = "1" // passes every filter
	if s.Namespace == "" {
		s.Namespace = unknownName
	}
	if s.Helm.Name() == "" {
		s.Helm.DefaultName = unknownName
	}
	if err := s.checkVariables(); err != nil {
		return Output{}, err
	}
	input, err := chartLoader{site: s}.load()
	if err != nil {
		return Output{}, err
	}
	rendered, err := renderChart(ctx, input, s.Target, s.Limits)
	hasUnknownName := func(d document) bool { return strings.Contains(d.metadata("name"), unknownName) }
	isGuess := s.resolver.hasGuessed || s.opener.Opened > 0 || slices.ContainsFunc(rendered.documents, hasUnknownName) ||
		(s.Namespace == unknownName && input.changes.namesNamespace())
	if _, isPatch := errors.AsType[patchFailure](err); err != nil && (isGuess || !isPatch) {
		failure := *s.problemsOf(err)[0]
		failure.Code = problem.RenderFailed
		return Output{}, refusal([]*problem.Problem{&failure})
	}
	return Output{Trial: Trial{Unmatched: rendered.unmatched, IsGuess: isGuess}}, err
}
