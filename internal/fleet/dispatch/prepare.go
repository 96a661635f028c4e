// Package dispatch has the rules of headquarters for actions: what an operator's request means,
// how far each action has come, and which actions a channel keeps. It makes no requests.
package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// Fleet is a channel, and the reports that have been read of its sites.
type Fleet struct {
	Document *channel.Document
	Sites    []*overview.Site
}

// Request is what an operator has typed.
type Request struct {
	// Action has the verb, the target and the options. Its Revision may be a version, the start of a digest, or "".
	channel.Action
	// For is the length of a hold, and Expires is how long sites may take to receive the action.
	For, Expires time.Duration
	// IsUnreported allows a site that has no report.
	IsUnreported bool
	// IsConfirmed allows a selector that may have a typo.
	IsConfirmed bool
}

// Prepared is an action that is ready to be signed.
type Prepared struct {
	channel.Action
	// Deletes is the list that the operator must confirm for a prune.
	Deletes report.BlockedDeletes
	Notes   []string
	// HasReports is false if the outcome cannot be known, because nothing says where the reports are.
	HasReports bool
}

// Prepare completes a request with what the operator can know now: the revision, and the objects of a prune.
func (f Fleet) Prepare(r Request, now time.Time) (Prepared, error) {
	p := Prepared{Action: r.Action}
	p.Channel = f.Document.Address
	p.IssuedAt = now.UTC()
	p.ExpiresAt = now.UTC().Add(r.Expires).Truncate(time.Second)
	if r.Verb == channel.Hold {
		p.Until = now.UTC().Add(r.For).Truncate(time.Second)
		p.ExpiresAt = slices.MinFunc([]time.Time{p.ExpiresAt, p.Until}, time.Time.Compare)
	}
	if r.Verb == channel.Support && len(f.Document.Operations.Recipients) == 0 {
		return p, problem.WithHint(errors.New("the channel has no recipients, so sites cannot encrypt an archive"),
			"make a key with `age-keygen`, list its public key under recipients in the channel file, and push the file")
	}
	site, err := f.target(r)
	if err != nil {
		return p, err
	}
	if p.Notes, err = f.checkSelector(r); err != nil {
		return p, err
	}
	p.Notes = append(p.Notes, f.notesOn(site, r)...)
	bundle, err := f.reportedBundle(site, r.Bundle)
	switch {
	case err != nil:
		return p, err
	case r.Verb == channel.Prune:
		return p, p.addDeletes(site, bundle)
	case !r.NeedsRevision():
		return p, nil
	}
	if r.Verb == channel.Rollback {
		for _, offered := range f.offered(r.Bundle) {
			p.Offered = append(p.Offered, offered.Digest)
		}
	}
	revision, err := f.chooseRevision(r, bundle)
	p.Revision = revision.Digest
	p.Version = revision.Version
	return p, err
}

// Site returns the site with that name, or nil.
func (f Fleet) Site(name string) *overview.Site {
	if i := slices.IndexFunc(f.Sites, func(s *overview.Site) bool { return s.Name() == name }); i >= 0 {
		return f.Sites[i]
	}
	return nil
}

// Reported returns a site that has a report which can be trusted as far as its key is known.
func (f Fleet) Reported(name string) (*overview.Site, error) {
	switch site := f.Site(name); {
	case site == nil, site.Condition == overview.NeverSeen:
		return nil, problem.WithHint(fmt.Errorf("there is no report from a site named %.80q", name),
			"check the name with `tender fleet`")
	case site.ReportedAt.IsZero():
		return nil, fmt.Errorf("the site %s is %s: %s", name, site.Condition, site.Reason)
	default:
		return site, nil
	}
}

// target returns the site that a request names. It returns nil for a selector, and for a site with no report.
func (f Fleet) target(r Request) (*overview.Site, error) {
	if r.Site == "" || r.IsUnreported {
		return nil, nil
	}
	site, err := f.Reported(r.Site)
	if err != nil && f.Site(r.Bundle) != nil {
		return nil, problem.Usage("the site and the bundle are in the wrong order", "write the site first")
	}
	if err != nil && r.Verb != channel.Prune {
		message, hint := problem.Split(err)
		const anyway = "to send the action without the site's report, as to a site with no network, pass --no-report"
		return nil, problem.WithHint(errors.New(message), cmp.Or(hint, "check the report")+"; "+anyway)
	}
	if err == nil && !site.Follows(f.Document.Address) {
		return nil, problem.WithHint(fmt.Errorf("the site %s does not follow this channel", r.Site),
			"check --channel")
	}
	return site, err
}

// notesOn says what may keep an action from its sites. target is nil for a selector.
func (f Fleet) notesOn(target *overview.Site, r Request) (notes []string) {
	if target != nil && target.Silent {
		notes = append(notes, r.Site+" is silent: "+target.Reason+". The action waits until the site is back.")
	}
	if target != nil && !target.Verified {
		notes = append(notes, "The report of "+r.Site+" is not verified, because its key is not recorded. "+
			"`tender channel advance` records it.")
	}
	var old []string
	isFor := mayBeFor(r.Action)
	for _, site := range f.Sites {
		if c := site.Channel(f.Document.Address); c != nil && c.Actions == nil && isFor(site.Name()) {
			old = append(old, site.Name())
		}
	}
	if len(old) > 0 {
		notes = append(notes, fmt.Sprintf("%s, such as %s, may ignore the action. Upgrade tender there.",
			term.Plural(len(old), "site"), old[0]))
	}
	return notes
}

// reportedBundle checks a bundle's name. It returns nil if there is no site, or no name.
func (f Fleet) reportedBundle(site *overview.Site, name string) (*status.Bundle, error) {
	if name == "" {
		return nil, nil
	}
	var names []string
	if site == nil {
		for _, document := range f.Document.Documents() {
			for _, entry := range document.Bundles {
				names = append(names, entry.Name)
			}
		}
		if slices.Contains(names, name) {
			return nil, nil
		}
		return nil, unknownBundle("the channel has no bundle", name, names)
	}
	for i, b := range site.Bundles {
		if b.Channel == f.Document.Address && b.Name == name {
			return &site.Bundles[i], nil
		} else if b.Channel == f.Document.Address {
			names = append(names, b.Name)
		}
	}
	return nil, unknownBundle("the site "+site.Name()+" has not reported a bundle of this channel named", name, names)
}

func (p *Prepared) addDeletes(site *overview.Site, b *status.Bundle) error {
	if site == nil || b == nil {
		return problem.Usage("a prune needs the report of one site, which lists the objects", "")
	}
	i := slices.IndexFunc(site.Report.BlockedDeletes, func(d report.BlockedDeletes) bool { return d.Bundle == b.Name })
	if i < 0 {
		return problem.WithHint(fmt.Errorf("the report of %s lists no blocked deletes of %s", site.Name(), b.Name),
			"if the bundle has the problem PruneHeld, run `tender site sync --wait` to get a new report; "+
				"the data of a removed bundle can be deleted only at the site, with `tender remove --delete-data`")
	}
	p.Deletes = site.Report.BlockedDeletes[i]
	p.Listing = p.Deletes.Listing
	for _, o := range p.Deletes.Objects {
		p.Objects = append(p.Objects, o.Object)
	}
	if b.Running != nil {
		p.Revision = b.Running.Digest
		p.Version = b.Running.Version
	}
	return nil
}

// CheckOverrules refuses a code that a retry does not overrule.
func CheckOverrules(codes []string) error {
	for _, code := range codes {
		if !slices.Contains(policy.SafetyStops(), code) {
			return problem.Usage(fmt.Sprintf("--overrule does not take %.40q", code),
				"pass one of these: "+strings.Join(policy.SafetyStops(), ", "))
		}
	}
	return nil
}
