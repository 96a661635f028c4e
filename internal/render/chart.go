package render

import (
	"context"

	"github.com/tender-edge/tender/internal/base/subprocess"
	"github.com/tender-edge/tender/internal/render/helm"
)

// readChart substitutes the site's variables in the chart's values, and never in Helm's output.
// The output may hold encoded values, and text that a lookup has read from the cluster.
func (s *siteRender) readChart(ctx context.Context) (*template, helm.Stage, error) {
	input, err := chartLoader{site: s}.load()
	if err != nil {
		return nil, helm.Stage{}, err
	}
	if s.Purpose == toPublish {
		return &template{skipped: input.unusedFiles}, helm.Stage{}, errNeedsSite
	}
	rendered, err := renderChart(ctx, input, s.Target, s.Limits)
	// Whoever lists images may not know the site's namespace or release name, by which a patch can select.
	isGuess := s.resolver.hasGuessed || (s.opener.Blind && s.opener.Opened > 0) || s.Purpose == toList
	if err == nil && !isGuess {
		err = refuseUnmatched(rendered.unmatched)
	}
	if err != nil {
		return nil, rendered.stage, err
	}
	t := &template{syntax: NoSyntax, opener: s.opener, hasStandIns: s.hasStandIns(), skipped: input.unusedFiles}
	for _, d := range rendered.documents {
		if err := t.add(d); err != nil {
			return nil, rendered.stage, err
		}
	}
	return t, rendered.stage, nil
}

// renderedChart is Helm's output after a chart folder's changes.
type renderedChart struct {
	documents []document
	stage     helm.Stage
	unmatched []Unmatched
}

func renderChart(
	ctx context.Context, input chartInput, target helm.Target, limits subprocess.Limits,
) (renderedChart, error) {
	renderer, err := helm.NewRenderer(input.release, target, limits)
	if err != nil {
		return renderedChart{}, err
	}
	defer renderer.Close()

	c := &chartRender{
		renderer: renderer, live: renderer.Live(), target: target,
		namespace: input.release.Namespace, changes: input.changes,
	}
	documents, stage, err := c.run(ctx)
	return renderedChart{documents, stage, c.unmatched}, err
}
