package dispatch

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
)

// A site compares a selector with its own values too, and headquarters does not know those.
// So these checks can only catch the likely typos.

// checkSelector refuses an exclusion such as contry!=se, which would match every site. It returns notes for the user.
func (f Fleet) checkSelector(r Request) (notes []string, _ error) {
	known := f.Document.VariableNames()
	requirements, _ := labels.ParseToRequirements(r.Selector) // The command has checked the selector.
	for _, requirement := range requirements {
		if key := requirement.Key(); !known[key] {
			message := fmt.Sprintf("The channel does not mention a variable %q.", key)
			if requirement.Matches(labels.Set{}) && !r.IsConfirmed {
				return nil, problem.Usage(fmt.Sprintf("%q may match every site. %s", requirement.String(), message),
					"check the spelling; if the sites set this variable in their own files, pass --yes")
			}
			notes = append(notes, message+" Only sites that set it in their own files can match it.")
		}
	}
	if r.Selector != "" && len(f.Sites) > 0 {
		notes = append(notes, f.describeMatches(r.Selector))
	}
	return notes, nil
}

// maxNamedSites keeps a note short in a large fleet.
const maxNamedSites = 5

func (f Fleet) describeMatches(selector string) string {
	var names []string
	for _, site := range f.Sites {
		own := variables.Set{variables.SiteName: site.Name()}
		values := f.Document.Values(site.Name(), own).With(own)
		if site.Follows(f.Document.Address) && channel.Matches(selector, values) {
			names = append(names, site.Name())
		}
	}
	note := "By the values in the channel, the selector matches " + term.Plural(len(names), "site")
	if len(names) > 0 {
		note += ", such as " + strings.Join(names[:min(len(names), maxNamedSites)], ", ")
	}
	return note + ". A site's own values may change that."
}

// mayBeFor returns a test of whether an action can be for a site, judging only by the site's name.
func mayBeFor(a channel.Action) func(site string) bool {
	requirements, _ := labels.ParseToRequirements(a.Selector) // One that does not parse matches no site.
	return func(site string) bool {
		excludes := func(r labels.Requirement) bool {
			return r.Key() == variables.SiteName && !r.Matches(labels.Set{variables.SiteName: site})
		}
		return (a.Site == "" || a.Site == site) && !slices.ContainsFunc(requirements, excludes)
	}
}
