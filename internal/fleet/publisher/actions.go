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

// Send publishes an action. confirm sees the action first, and its error stops the command.
func (d Dispatcher) Send(ctx context.Context, r dispatch.Request, confirm func(dispatch.Prepared) error) (
	dispatch.Progress, error,
) {
	state, fleet, err := d.readToChange(ctx)
	if err != nil {
		return dispatch.Progress{}, err
	}
	if d.reportsOf(state.Document) == "" && r.Site != "" && !r.IsUnreported {
		return dispatch.Progress{}, problem.Usage("the channel does not say where the sites send their reports",
			"pass --reports URL, or pass --no-report to send the action without the site's report")
	}
	prepared, err := fleet.Prepare(r, time.Now())
	if err == nil {
		prepared.HasReports = d.reportsOf(state.Document) != ""
		err = confirm(prepared)
	}
	if err != nil {
		return dispatch.Progress{}, err
	}
	signed, err := prepared.Sign(d.Keys)
	if err != nil {
		return dispatch.Progress{}, err
	}
	id := signed.Open().ID
	state, err = d.change(ctx, func(current State) (err error) {
		fleet.Document = current.Document
		// An attempt that seemed to have lost to another publisher may have been published after all.
		if indexOfAction(current.Document, id) < 0 {
			signed.Sequence = current.nextSequence()
			current.Document.Operations.Actions, err = fleet.Add(signed, time.Now())
		}
		return err
	})
	if err != nil {
		return dispatch.Progress{}, err
	}
	return d.Progress(fleet)[indexOfAction(state.Document, id)], nil
}

// Cancel keeps the sites that have not received an action yet from running it.
func (d Dispatcher) Cancel(ctx context.Context, id string) (dispatch.Progress, error) {
	_, fleet, err := d.readToChange(ctx)
	if err != nil {
		return dispatch.Progress{}, err
	}
	state, err := d.change(ctx, func(current State) error {
		i := indexOfAction(current.Document, id)
		if i < 0 {
			return problem.Usage(fmt.Sprintf("the channel has no action %.40q", id), "run `tender site list`")
		}
		current.Document.Operations.Actions[i].IsCancelled = true
		return nil
	})
	if err != nil {
		return dispatch.Progress{}, err
	}
	fleet.Document = state.Document
	return d.Progress(fleet)[indexOfAction(state.Document, id)], nil
}

// readToChange reads all reports, since an action raises the channel's sequence as a push does. See stalenessCheck.
func (d Dispatcher) readToChange(ctx context.Context) (State, dispatch.Fleet, error) {
	state, err := d.existing(ctx)
	if err != nil {
		return state, dispatch.Fleet{}, err
	}
	fleet, err := d.fleetOf(ctx, state)
	if err != nil || d.IfSequence != nil {
		return state, fleet, err
	}
	// A site that is ahead only because another publisher has been quicker is no fault.
	if err := d.stalenessCheck().compare(ctx, state, fleet.Sites); !errors.Is(err, ErrMoved) {
		return state, fleet, err
	}
	return state, fleet, nil
}

// change publishes an edit of the newest state. An action does not depend on the rest of the channel, so it retries.
func (d Dispatcher) change(ctx context.Context, edit func(State) error) (State, error) {
	state, err := d.retryIfMoved(func() (State, error) {
		current, err := d.existing(ctx)
		if err == nil {
			err = edit(current)
		}
		if err != nil {
			return current, err
		}
		return d.writer().publish(ctx, current, current.Document)
	})
	if err == nil {
		d.siteKeys().resign(ctx, false)
	}
	return state, err
}

func indexOfAction(document *channel.Document, id string) int {
	return slices.IndexFunc(document.Operations.OpenActions(), func(a channel.OpenAction) bool { return a.ID == id })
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
