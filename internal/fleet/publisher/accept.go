package publisher

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

// Keyring returns the site keys that `channel advance` has recorded.
func (p Publisher) Keyring(ctx context.Context) (*overview.Keyring, error) {
	record, err := p.siteKeys().read(ctx)
	if err != nil {
		return nil, err
	}
	if record.Document == nil {
		return nil, problem.WithHint(fmt.Errorf("no site keys are recorded for the channel %s", p.Ref),
			"check the URL; to record the keys, run `tender channel advance` after the sites have reported")
	}
	return overview.NewKeyring(siteKeysIn(record), false), nil
}

// Accept records a new key for a site, and returns the key's fingerprint. If fingerprint is empty, it takes the key
// of the site's current report. reports, if set, overrides the address of the reports that the channel gives.
func (p Publisher) Accept(ctx context.Context, site, fingerprint, reports string) (string, error) {
	state, err := p.existing(ctx)
	if err == nil && fingerprint == "" {
		fingerprint, err = reportedKey(ctx, p.Reports, cmp.Or(reports, state.Document.Publisher.Reports), site)
	}
	if err != nil {
		return "", err
	}
	return fingerprint, p.siteKeys().update(ctx, func(keys map[string]channel.SiteKey) error {
		if keys[site].Key != fingerprint {
			keys[site] = channel.SiteKey{Key: fingerprint}
		}
		return nil
	})
}

func reportedKey(ctx context.Context, read ReportReader, from, site string) (string, error) {
	if from == "" {
		return "", errNoReports
	}
	sites, err := read(ctx, from, nil)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(sites, func(s *overview.Site) bool { return s.Name() == site && s.Key != "" })
	if i < 0 {
		return "", problem.WithHint(fmt.Errorf("%s has no valid report from the site %.80q", from, site),
			"check the site name, and wait for the site to report; "+
				"or save the output of `tender site-key` on its machine, and pass that file with --site-key")
	}
	return sites[i].Key, nil
}

// Forget removes a retired site from the record of site keys.
func (p Publisher) Forget(ctx context.Context, site string) error {
	return p.siteKeys().update(ctx, func(keys map[string]channel.SiteKey) error {
		if _, isKnown := keys[site]; !isKnown {
			return problem.WithHint(fmt.Errorf("the channel %s has no recorded key for the site %.80q", p.Ref, site),
				"check the site name")
		}
		delete(keys, site)
		return nil
	})
}
