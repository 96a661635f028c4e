package publisher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/dispatch"
)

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
