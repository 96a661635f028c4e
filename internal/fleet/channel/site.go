package channel

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tender-edge/tender/internal/render/variables"
)

// buckets is the number of groups that sites are hashed into, so that a rollout can take steps of 0.01%.
const buckets = 10_000

// Within reports whether a site is among the first percent of every fleet.
// Sites and publishers of all releases must agree on the result, so the formula can never change.
func Within(site string, percent float64) bool {
	sum := sha256.Sum256([]byte(site))
	return float64(binary.BigEndian.Uint64(sum[:])%buckets) < math.Round(percent*buckets/100)
}

// Includes reports whether a site is in the rollout. It ignores a halt.
func (r *Rollout) Includes(site string) bool {
	return Within(site, r.Percent) || slices.Contains(r.Sites, site)
}

// Adds reports whether the current step has added a site to the rollout.
func (r *Rollout) Adds(site string) bool {
	if r.Publisher.Step.From == nil {
		return r.Includes(site)
	}
	return Within(site, r.Percent) && !Within(site, *r.Publisher.Step.From) && !slices.Contains(r.Sites, site)
}

// Digest returns the digest in the rollout's URL.
func (r *Rollout) Digest() string { return digestOf(r.URL) }

// Takes reports whether a site gets the revision. has lists the digests that the site runs or has started.
func (r *Rollout) Takes(site string, has ...string) bool {
	switch {
	case r == nil:
		return false
	case r.Halted != "":
		return r.Digest() != "" && slices.Contains(has, r.Digest())
	default:
		return r.Includes(site)
	}
}

// CheckSelector fails for a string that is not a label selector.
func CheckSelector(selector string) error {
	_, err := labels.Parse(selector)
	return err
}

// Matches reports whether a site's values match a selector.
// An empty selector matches every site. A malformed selector, and one that compares an encrypted value, match none.
func Matches(selector string, values variables.Set) bool {
	parsed, err := labels.Parse(selector)
	if err != nil || !parsed.Matches(labels.Set(values)) {
		return false
	}
	requirements, _ := parsed.Requirements()
	return comparedSecret(requirements, values) == ""
}

// For returns the document without the values of other sites.
func (d Document) For(site string) *Document {
	if d.Sites != nil {
		d.Sites = map[string]variables.Set{site: d.Sites[site]}
	}
	return &d
}

// Values returns the values that the channel sets for a site. A group's selector is matched against the values
// for all sites, those for this site, and the site's local values, but never against another group's values.
func (d *Document) Values(site string, local variables.Set) variables.Set {
	values := d.Variables
	known := d.Variables.With(d.Sites[site], local)
	for _, group := range d.Groups {
		if Matches(group.Selector, known) {
			values = values.With(group.Variables)
		}
	}
	values = values.With(d.Sites[site])
	delete(values, variables.SiteName)
	return values
}
