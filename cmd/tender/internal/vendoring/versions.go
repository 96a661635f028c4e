package vendoring

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/problem"
)

// pick chooses a version as Helm does: the one that is spelled as wanted, or else the highest in the range.
// A pre-release counts only if the range names one. It returns "" if there is no such version.
func pick(versions []string, wanted string) string {
	if wanted != "" && slices.Contains(versions, wanted) {
		return wanted
	}
	within, err := parseRange(cmp.Or(wanted, "*"))
	if err != nil {
		return ""
	}
	for _, version := range slices.Backward(ascending(versions)) {
		if within.Check(version) {
			return version.Original()
		}
	}
	return ""
}

func (w want) pick(versions []string) string {
	if w.prefer != "" && slices.Contains(versions, w.prefer) {
		return w.prefer
	}
	return pick(versions, w.version)
}

func parseRange(text string) (*semver.Constraints, error) {
	return semver.NewConstraint(strings.ReplaceAll(text, "_", "+"))
}

// ascending leaves out what is not a version. Of equal versions, the one with no "v" is last.
// Flux takes that tag too, and the two may have different digests.
func ascending(versions []string) []*semver.Version {
	var sorted []*semver.Version
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil {
			sorted = append(sorted, version)
		}
	}
	slices.SortFunc(sorted, func(a, b *semver.Version) int {
		return cmp.Or(a.Compare(b), cmp.Compare(a.Metadata(), b.Metadata()), cmp.Compare(b.Original(), a.Original()))
	})
	return sorted
}

var versionInRange = lazy.Regexp(`\d+(\.\d+){0,2}`)

// nearest returns up to six versions around the first one that the range names, or else the highest ones.
func nearest(versions []string, wanted string) []string {
	const count = 6
	sorted := ascending(versions)
	releases := slices.DeleteFunc(slices.Clone(sorted), func(v *semver.Version) bool { return v.Prerelease() != "" })
	if len(releases) > 0 && !strings.Contains(wanted, "-") {
		sorted = releases
	}
	at := len(sorted)
	if named, err := semver.NewVersion(versionInRange().FindString(wanted)); err == nil {
		at, _ = slices.BinarySearchFunc(sorted, named, (*semver.Version).Compare)
	}
	end := min(max(at+count/2, count), len(sorted))
	var near []string
	for _, version := range sorted[max(end-count, 0):end] {
		near = append(near, version.Original())
	}
	return near
}

// missingVersion is the error for a repository that has the chart, but not in the wanted version.
func missingVersion(chart string, versions []string, wanted string) error {
	message := fmt.Sprintf("%s has no version that matches %q", chart, wanted)
	if wanted == "" {
		message = chart + " has no version that is not a pre-release"
	}
	if near := nearest(versions, wanted); len(near) > 0 {
		message += "; the nearest versions are " + strings.Join(near, ", ")
	}
	return problem.New(problem.SourceNotFound, message).
		WithHint("choose another version or range; to include pre-releases, end the range with -0, as in >=1.0.0-0")
}

// compatibleRange returns the range from a version up to the next one that may break its users.
func compatibleRange(text string) string {
	version, err := semver.NewVersion(text)
	if err != nil {
		return text
	}
	plain, _, _ := strings.Cut(version.String(), "+")
	return "^" + plain
}

// isSameVersion ignores a "v" and build metadata, in which a tag and its chart often differ.
func isSameVersion(a, b string) bool {
	first, badFirst := semver.NewVersion(a)
	second, badSecond := semver.NewVersion(b)
	return a == b || (badFirst == nil && badSecond == nil && first.Equal(second))
}
