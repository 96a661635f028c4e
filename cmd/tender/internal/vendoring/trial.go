package vendoring

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
)

// trial is a render of a folder with no site.
type trial struct {
	render.Trial
	err error
	// lines are those of the spec's patches and then its images. An entry has the same index in each trial.
	lines []int
}

func tryFolder(ctx context.Context, spec chartfolder.Spec, files map[string][]byte) trial {
	var t trial
	t.Trial, t.err = render.Try(ctx, files, render.Settings{Path: "."})
	for _, patch := range spec.Patches {
		t.lines = append(t.lines, patch.Line)
	}
	for _, image := range spec.Images {
		t.lines = append(t.lines, image.Line)
	}
	return t
}

// matched reports whether the entry with an index has matched something.
func (t trial) matched(index int) bool {
	return index >= 0 && index < len(t.lines) &&
		!slices.ContainsFunc(t.Unmatched, func(u render.Unmatched) bool { return u.Line == t.lines[index] })
}

// try renders the folder as it would be, and refuses a chart that does not suit the folder's values and patches.
func (d *Downloader) try(ctx context.Context, before, after state) error {
	warnings, err := judge(tryFolder(ctx, after.spec, after.files), func() *trial {
		return d.tryPrevious(ctx, before, after)
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, warning := range warnings {
		d.note(warning)
	}
	if err != nil && after.lock.Chart.Name != "" {
		return fmt.Errorf("with %s %s: %w", after.lock.Chart.Name, after.lock.Chart.Version, err)
	}
	return err
}

// judge decides from a trial. previous tries the chart that the folder had, and returns nil if that did not render.
func judge(t trial, previous func() *trial) (warnings []string, _ error) {
	switch {
	case problem.Is(t.err, problem.RenderFailed):
		message, _ := problem.Split(t.err)
		if previous() != nil {
			message = "the chart does not render with the folder's values, but the previous chart did: " + message
			return nil, problem.New(problem.RenderFailed, message).
				WithHint("read the chart's upgrade notes and change the values or patches, or narrow the version range")
		}
		return []string{"The chart's values and patches were not checked, because it does not render here: " + message,
			"To check the folder with a site's values, run `tender check`."}, nil
	case t.err != nil || len(t.Unmatched) == 0:
		return nil, t.err
	case !t.IsGuess:
		return nil, refuseUnmatched(t.Unmatched, "")
	}
	old := previous()
	var lost []render.Unmatched
	for _, u := range t.Unmatched {
		if old != nil && old.matched(slices.Index(t.lines, u.Line)) {
			lost = append(lost, u)
		} else {
			warnings = append(warnings, u.Warning())
		}
	}
	return warnings, refuseUnmatched(lost, ", but did with the previous chart")
}

// refuseUnmatched returns nil for no entries.
func refuseUnmatched(entries []render.Unmatched, suffix string) error {
	if len(entries) == 0 {
		return nil
	}
	var messages []string
	for _, u := range entries {
		messages = append(messages, u.Message+suffix)
	}
	return problem.New(problem.InvalidManifest, strings.Join(messages, "; ")).WithHint(entries[0].Hint)
}

// tryPrevious renders the archives of the old lock with today's values and patches.
// It returns nil if nothing has changed, or if they do not render.
func (d *Downloader) tryPrevious(ctx context.Context, before, after state) *trial {
	isSameChart := slices.EqualFunc(before.lock.Archives(), after.lock.Archives(), isSame)
	if !before.has(chartfolder.LockFile) || (isSameChart && before.spec.ReleaseName == after.spec.ReleaseName) {
		return nil
	}
	spec := specFitting(before.spec, before.lock.Chart)
	files := maps.Clone(before.files)
	files[chartfolder.SpecFile] = spec.Format()
	for _, locked := range before.lock.Archives() {
		got, err := resolver{downloader: d, spec: spec, files: files}.restore(ctx, locked, verifier{})
		if err != nil {
			d.note(fmt.Sprintf("Warning: cannot get %s %s to compare with.", locked.Name, locked.Version))
			return nil
		}
		files[locked.File()] = got.content
	}
	spec, err := chartfolder.ParseSpec(chartfolder.SpecFile, files[chartfolder.SpecFile])
	if t := tryFolder(ctx, spec, files); err == nil && t.err == nil {
		return &t
	}
	return nil
}

// specFitting returns the spec with the source of a locked chart, which the user may have edited away.
func specFitting(spec chartfolder.Spec, chart chartfolder.Locked) chartfolder.Spec {
	spec.Verify = chartfolder.Verify{}
	switch {
	case strings.HasPrefix(chart.Source, ociScheme):
		spec.Chart, spec.Repo, spec.Version = chart.Source, "", chart.Version
	case chart.Source != "":
		spec.Chart, spec.Repo, spec.Version = chart.Name, chart.Source, chart.Version
	}
	return spec
}
