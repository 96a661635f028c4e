package preview

import (
	"cmp"
	"context"
	"slices"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/plan"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/fleet/sitelist"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/site/config"
)

// PlanOptions are the flags that say for which sites a plan is made, and how it renders.
type PlanOptions struct {
	// SiteList is the path of the sites. If it is empty, the plan is for the sites that have reported.
	SiteList       string
	DecryptionKeys []string
	Target         helm.Target

	// Note receives messages for the user.
	Note     func(text string)
	Progress func(done, total int)
}

// ChannelPlanner plans the pushes of one publisher.
type ChannelPlanner struct {
	publisher publisher.Publisher
	planner   plan.Planner
	// list is nil if the plan is for the sites that have reported.
	list *sitelist.List
	// reports are those that the publisher has read, if hasReports is set.
	reports    []*overview.Site
	hasReports bool
	// keyringErr says why the record of site keys could not be had.
	keyringErr error
}

// NewChannelPlanner reads the files that the options name.
// It changes p, so that a plan gets the reports that a push has read.
func NewChannelPlanner(p *publisher.Publisher, o PlanOptions) (*ChannelPlanner, error) {
	_, b, err := config.Preview("", "bundle", &config.StandIn{}, config.Overrides{DecryptionKeys: o.DecryptionKeys})
	if err != nil {
		return nil, err
	}
	identities, err := b.Identities()
	if err != nil {
		return nil, err
	}
	c := &ChannelPlanner{planner: plan.Planner{
		Fetch: plan.FromRegistries(p.Client, p.Blobs), Keys: slices.Clone(p.Trusted),
		Job: render.Job{Identities: identities, Target: o.Target, AcceptsUnread: true}, Progress: o.Progress,
	}}
	for _, key := range p.Keys {
		c.planner.Keys = append(c.planner.Keys, key.Public())
	}
	if o.SiteList != "" {
		sites, err := readSites(o.SiteList, o.Note)
		if err != nil {
			return nil, err
		}
		c.list = &sitelist.List{Sites: sites}
	}
	c.publisher = *p
	p.Reports = c.readForPush
	return c, nil
}

// readForPush gives a push the reports that it asks for. If all are trusted, one read serves the plan too.
func (c *ChannelPlanner) readForPush(
	ctx context.Context, from string, keyring *overview.Keyring,
) ([]*overview.Site, error) {
	if keyring != nil {
		return c.publisher.Reports(ctx, from, keyring)
	}
	if err := c.readReports(ctx, from); err != nil {
		return nil, err
	}
	if c.keyringErr != nil || !slices.ContainsFunc(c.reports, func(s *overview.Site) bool { return !s.Verified }) {
		return c.reports, nil
	}
	return c.publisher.Reports(ctx, from, nil)
}

// readReports checks the reports against the channel's record of site keys. Without a record, none is verified.
func (c *ChannelPlanner) readReports(ctx context.Context, from string) (err error) {
	var keyring *overview.Keyring
	keyring, c.keyringErr = c.publisher.Keyring(ctx)
	c.reports, err = c.publisher.Reports(ctx, from, keyring)
	c.hasReports = err == nil
	return err
}

// Plan returns what a change would do. It is meant to be called from publisher.PushOptions.Check.
func (c *ChannelPlanner) Plan(ctx context.Context, change channel.Change) (plan.Plan, error) {
	planner := c.planner
	var err error
	if planner.Fleet, err = c.fleet(ctx, change); err != nil {
		return plan.Plan{}, err
	}
	result, err := planner.Plan(ctx, change)
	result.URL = c.publisher.Ref.String()
	return result, err
}

func (c *ChannelPlanner) fleet(ctx context.Context, change channel.Change) (plan.Fleet, error) {
	url := c.publisher.Ref.String()
	if from := cmp.Or(change.Last, change.Next).Publisher.Reports; from != "" && !c.hasReports {
		if err := c.readReports(ctx, from); err != nil {
			return plan.Fleet{}, err
		}
	}
	if c.keyringErr != nil && len(c.reports) > 0 {
		c.publisher.Note("The plan trusts no report: " + c.keyringErr.Error())
	}
	if c.list != nil {
		return plan.Listed(*c.list, url, c.reports)
	}
	return plan.Reporting(url, c.reports), nil
}
