package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
)

// Trial is what a render of a chart folder shows with no site and no cluster.
type Trial struct {
	Unmatched []Unmatched
	// IsGuess says that a site may have other objects for the patches. They then depend
	// on a variable, an encrypted value, the release's name or its namespace, for which the trial had a stand-in.
	IsGuess bool
}

// Try renders the chart folder at settings.Path with whatever the settings have. They need not have a
// namespace or a release name. An error with the code RenderFailed says that Helm is missing or has failed, perhaps
// for lack of a site's values. Any other error is a fault of the folder, for which every site would refuse it.
func Try(ctx context.Context, files map[string][]byte, settings Settings) (Trial, error) {
	out, err := runForSite(ctx, Job{Files: files}, settings, toTry)
	if _, isRefusal := errors.AsType[*apply.Error](err); err != nil && !isRefusal {
		return out.Trial, problem.From(err, problem.RenderFailed)
	}
	return out.Trial, err
}

// CheckPatches refuses a chart folder with a patch or an image override that does not fit the chart with the
// folder's own values. Where only a site can tell, it returns the entries that are in doubt.
// It accepts any other kind of content.
func CheckPatches(
	ctx context.Context, files map[string][]byte, root string, syntax Substitution,
) (doubtful []Unmatched, _ error) {
	_, root = contentAt(files, root)
	if !IsChartFolder(files, root) {
		return nil, nil
	}
	if folder, err := readChartFolder(files, root); err != nil || len(folder.Patches)+len(folder.Images) == 0 {
		return nil, err
	}
	trial, err := Try(ctx, files, Settings{Path: root, Substitute: syntax})
	switch {
	case problem.Is(err, problem.RenderFailed), err == nil && trial.IsGuess:
		return trial.Unmatched, context.Cause(ctx)
	case err != nil:
		return nil, err
	default:
		return nil, refuseUnmatched(trial.Unmatched)
	}
}

// unknownName stands in for a namespace or a release name.
const unknownName = "tender-unknown"

func (s *siteRender) try(ctx context.Context) (Output, error) {
	s.Path = path.Clean(s.Path)
	s.Namespace = cmp.Or(s.Namespace, unknownName)
	s.Helm.DefaultName = cmp.Or(s.Helm.DefaultName, unknownName)
	if err := s.checkVariables(); err != nil {
		return Output{}, err
	}
	s.resolver.standIn = firstStandIn
	input, err := chartLoader{site: s}.load()
	if err != nil {
		return Output{}, err
	}
	rendered, err := renderChart(ctx, input, s.Target, s.Limits)
	outline := outlineOfTrial(input, rendered)
	isGuess := strings.Contains(outline, unknownName) || containsStandIn([]byte(outline)) ||
		(s.Namespace == unknownName && input.changes.namesNamespace())
	if (s.resolver.hasGuessed || s.opener.Opened > 0) && !isGuess {
		isGuess = err != nil || s.outlineWithOtherValues(ctx) != outline
	}
	if _, isPatch := errors.AsType[patchFailure](err); err != nil && (isGuess || !isPatch) {
		failure := *s.problemsOf(err)[0]
		failure.Code = problem.RenderFailed
		return Output{}, refusal([]*problem.Problem{&failure})
	}
	return Output{Trial: Trial{Unmatched: rendered.unmatched, IsGuess: isGuess}}, err
}

// outlineWithOtherValues renders with the other stand-in, and without the encrypted values files.
// It returns "" if the render fails.
func (s *siteRender) outlineWithOtherValues(ctx context.Context) string {
	s.resolver.standIn = secondStandIn
	input, err := chartLoader{site: s}.load()
	if err != nil {
		return ""
	}
	input.release.Values = slices.DeleteFunc(input.release.Values, containsStandIn)
	rendered, err := renderChart(ctx, input, s.Target, s.Limits)
	if err != nil {
		return ""
	}
	return outlineOfTrial(input, rendered)
}

// outlineOfTrial says which objects there are, what the changes look for, and which of them have found nothing.
// If two sets of stand-ins give the same outline, then the unknown values most likely only fill in fields.
func outlineOfTrial(input chartInput, rendered renderedChart) string {
	var lines []string
	for _, d := range rendered.documents {
		lines = append(lines, d.text("kind")+" "+d.metadata("name"))
		if input.changes.usesSelectors() {
			lines = append(lines, fmt.Sprint(d.fields["metadata"]))
		}
	}
	for _, p := range input.changes.patches {
		lines = append(lines, fmt.Sprint(p.Target, p.own.GetName(), p.own.GetNamespace()))
	}
	for _, image := range input.changes.images {
		lines = append(lines, image.Name)
	}
	return fmt.Sprint(lines, rendered.unmatched)
}
