package preview

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
)

// Failure is one cause of failure, with every site that it affects.
type Failure struct {
	Code    string `json:"code"`
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	// Sites are the sites' files, each with a line number if the fault is in that file.
	Sites []string `json:"sites"`
}

// failureSet groups sites by the problem that they have.
type failureSet map[problem.Problem][]string

func (f failureSet) add(site string, err error) {
	problems := []*problem.Problem{problem.From(err, problem.RenderFailed)}
	if several, ok := errors.AsType[*apply.Error](err); ok {
		problems = several.Problems
	} else if bad, ok := errors.AsType[*config.Error](err); ok {
		message := bad.Where + ": " + bad.Message
		// A position in the site's own file goes with the site, so that equal faults in many files form one group.
		if strings.HasPrefix(bad.Where, site) {
			site = bad.Where
			message = bad.Message
		}
		problems[0] = problem.New(problem.InvalidConfig, message).WithHint(bad.Hint)
	}
	for _, p := range problems {
		f[*p] = append(f[*p], site)
	}
}

// sorted returns the failure with the most sites first.
func (f failureSet) sorted() []Failure {
	failures := []Failure{}
	for p, sites := range f {
		sites = slices.Compact(slices.Sorted(slices.Values(sites)))
		failures = append(failures, Failure{p.Code, p.Object, p.Message, p.Hint, sites})
	}
	slices.SortFunc(failures, func(a, b Failure) int {
		return cmp.Or(
			cmp.Compare(len(b.Sites), len(a.Sites)),
			cmp.Compare(a.Message, b.Message),
			cmp.Compare(a.Sites[0], b.Sites[0]),
		)
	})
	return failures
}
