package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/source"
)

// Dispatcher runs the `tender site` commands, which send actions through a channel and read the sites' answers.
type Dispatcher struct {
	Publisher
	// ReportsAt overrides the address of the reports that the channel gives.
	ReportsAt string
	// HasSiteKeys is as in AdvanceOptions.
	HasSiteKeys bool
}

// reportsOf returns the address of a channel's reports, or "".
func (d Dispatcher) reportsOf(document *channel.Document) string {
	return cmp.Or(d.ReportsAt, document.Publisher.Reports)
}

// Fleet reads the channel that sites get, and the reports.
func (d Dispatcher) Fleet(ctx context.Context) (dispatch.Fleet, error) {
	state, err := d.Served(ctx)
	if err != nil {
		return dispatch.Fleet{}, err
	}
	return d.fleetOf(ctx, state)
}

// Site reads the channel, and a site's report that has passed all checks that are possible.
func (d Dispatcher) Site(ctx context.Context, name string) (dispatch.Fleet, *overview.Site, error) {
	fleet, err := d.Fleet(ctx)
	switch {
	case err != nil:
		return fleet, nil, err
	case d.reportsOf(fleet.Document) == "":
		return fleet, nil, errNoReports
	}
	site, err := fleet.Reported(name)
	return fleet, site, err
}

// fleetOf has no sites if nothing says where the reports are.
// A site with no recorded key is read all the same, and is not Verified.
func (d Dispatcher) fleetOf(ctx context.Context, state State) (fleet dispatch.Fleet, err error) {
	fleet.Document = state.Document
	from := d.reportsOf(state.Document)
	if from == "" {
		return fleet, nil
	}
	if d.HasSiteKeys {
		fleet.Sites, err = d.Reports(ctx, from, nil)
		return fleet, err
	}
	record, err := d.siteKeys().read(ctx)
	if err != nil {
		return fleet, err
	}
	recorded := siteKeysIn(record)
	fleet.Sites, err = d.Reports(ctx, from, overview.NewKeyring(recorded, true))
	for _, site := range fleet.Sites {
		site.Verified = site.Verified && recorded[site.Name()].Key != ""
	}
	return fleet, err
}

// Progress returns how far the actions of a fleet have come.
func (d Dispatcher) Progress(fleet dispatch.Fleet) []dispatch.Progress {
	return fleet.Progress(d.reader().keys, time.Now())
}

// Await reads the reports until an action is settled, or until ctx ends. It returns the last progress either way.
func (d Dispatcher) Await(
	ctx context.Context, last dispatch.Progress, interval time.Duration,
) (dispatch.Progress, error) {
	for !last.IsSettled() {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return last, ctx.Err()
		}
		fleet, err := d.Fleet(ctx)
		if isTransient(err) || ctx.Err() != nil {
			continue
		}
		if err != nil {
			return last, err
		}
		i := indexOfAction(fleet.Document, last.ID)
		if i < 0 {
			return last, fmt.Errorf("the action %s is no longer in the channel", last.ID)
		}
		last = d.Progress(fleet)[i]
	}
	return last, nil
}

// Archive downloads the encrypted support archive that a site's report offers for this channel.
func (d Dispatcher) Archive(
	ctx context.Context, fleet dispatch.Fleet, site *overview.Site, connect func(string) *registry.Host,
) ([]byte, error) {
	i := slices.IndexFunc(site.Report.Archives, func(a report.Archive) bool { return a.Channel == d.Ref.String() })
	if i < 0 {
		return nil, problem.WithHint(fmt.Errorf("the report of %s has no support archive", site.Name()),
			"ask for one with `tender site support "+site.Name()+" --wait`")
	}
	archive := site.Report.Archives[i]
	if archive.Data != nil {
		return archive.Data, nil
	}
	ref, err := source.ParseRef(d.reportsOf(fleet.Document))
	if err != nil || !ociname.IsDigest(archive.Digest) {
		return nil, errors.New("the report does not contain the support archive, and does not say where it is")
	}
	return connect(ref.Host).Repository(ref.Repository, "").SmallBlob(ctx, archive.Digest)
}
