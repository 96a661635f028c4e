package publish

import (
	"context"
	"fmt"
	"strings"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/render"
)

const (
	// maxVettedRoots limits the time for a bundle that has an overlay for each site.
	maxVettedRoots = 50
	// maxSkippedNames is how many skipped files a note names.
	maxSkippedNames = 20
)

// vet refuses a bundle that every site would refuse, and counts the objects that render without a site's values.
// Each path of --path must pass. Without --path, one root is enough, because a kustomize base need not render alone.
func (o PushOptions) vet(ctx context.Context, files map[string][]byte) (objects int, _ error) {
	if err := render.CheckEncryption(files); err != nil {
		return 0, err
	}
	roots := o.roots(files)
	if o.Paths == nil && len(roots) > maxVettedRoots {
		o.Note(fmt.Sprintf("Checking only the first %d of %d kustomizations and charts. "+
			"To check every site, run `tender check --sites`.", maxVettedRoots, len(roots)))
		roots = roots[:maxVettedRoots]
	}
	var refusals []error
	var refusedRoots []string
	syntax := render.Substitutions[o.Substitute]
	err := render.Vet(ctx, render.Job{Files: files}, roots, syntax, func(i int, out render.Output, err error) {
		objects += out.Objects
		if err == nil {
			err = o.tryPatches(ctx, files, roots[i], syntax)
		}
		if err != nil {
			refusals = append(refusals, err)
			refusedRoots = append(refusedRoots, roots[i])
		} else {
			o.noteUnchecked(roots[i], out, render.IsChartFolder(files, roots[i]))
		}
	})
	if len(refusals) > 0 && (err != nil || o.Paths != nil || len(refusals) == len(roots)) {
		return 0, refusals[0]
	}
	if err != nil {
		return 0, err
	}
	for i, refusal := range refusals {
		o.Note(fmt.Sprintf("Warning: a site that sets path to %q would refuse this bundle: %v",
			refusedRoots[i], refusal))
	}
	return objects, nil
}

func (o PushOptions) tryPatches(
	ctx context.Context, files map[string][]byte, root string, syntax render.Substitution,
) error {
	doubtful, err := render.CheckPatches(ctx, files, root, syntax)
	for _, entry := range doubtful {
		o.Note(entry.Warning())
	}
	return err
}

func (o PushOptions) noteUnchecked(root string, out render.Output, isChartFolder bool) {
	subject := fmt.Sprintf("The path %q", root)
	if root == "." {
		subject = "The bundle"
	}
	// A chart folder's files and patches have been checked, and `tender vendor` has rendered its chart.
	if out.Objects == 0 && !isChartFolder {
		o.Note(subject + " was not checked, because it is a Helm chart, or needs a site's values or " +
			"decryption keys. To check it, run `tender check`.")
	}
	names := strings.Join(out.Skipped[:min(len(out.Skipped), maxSkippedNames)], ", ")
	switch {
	case len(out.Skipped) == 0:
	case isChartFolder:
		o.Note("Warning: tender-chart.yaml does not list these files under valuesFiles, patches or resources, " +
			"so only a site's helm.valuesFiles can use them: " + names)
	default:
		o.Note(fmt.Sprintf("Included in the bundle, but not read as manifests (%s): %s",
			term.Plural(len(out.Skipped), "file"), names))
	}
}
