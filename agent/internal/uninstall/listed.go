package uninstall

import (
	"context"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/agent/internal/reconcile"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// maxListed keeps a report and an action small.
const maxListed = 1000

var errListingOutdated = policy.DeclinedError{
	Outcome: policy.ActionOutdated,
	Reason: "nothing was deleted, because the site's bundles or its blocked deletes have changed since the report " +
		"that listed them; run `tender site prune` again to review the new list",
}

// Listing is what `tender prune` would delete now. An operator at headquarters confirms it, maybe weeks later.
type Listing struct {
	report.BlockedDeletes
	ids   []apply.ID
	basis string
}

// List makes a dry run of a prune.
func List(ctx context.Context, parts reconcile.Parts, site *supervisor.Generation, bundle string) (Listing, error) {
	l := Listing{basis: policy.DeleteBasis(site.Snapshot(false), bundle)}
	planned, err := Delete(ctx, parts, site, control.Request{Verb: control.Prune, Name: bundle, DryRun: true})
	if err != nil {
		return l, err
	}
	stays := func(r status.Result) bool { return r.Action != string(apply.Deleted) }
	objects := slices.DeleteFunc(planned.Objects, stays)
	listed := min(len(objects), maxListed)
	l.ids = planned.Deleted[:listed]
	l.BlockedDeletes = report.BlockedDeletes{Bundle: bundle, Objects: objects[:listed], More: len(objects) - listed}
	// The messages count, because they say what else a delete would take, and which other bundle may need an object.
	l.Listing = parts.Env.SumValue(fmt.Sprintf("%q %q %q", l.basis, l.ids, l.Objects))
	return l, nil
}

// PruneListed serves the action prune. It deletes nothing unless the list would still be the one that the operator saw.
func PruneListed(
	ctx context.Context, parts reconcile.Parts, site *supervisor.Generation, a channel.Action,
) (control.Deletion, error) {
	l, err := List(ctx, parts, site, a.Bundle)
	if err != nil {
		return control.Deletion{}, err
	}
	if l.Listing != a.Listing {
		return control.Deletion{}, errListingOutdated
	}
	// A nil list would mean "no limit".
	request := control.Request{Verb: control.Prune, Name: a.Bundle, Only: []apply.ID{}}
	for _, id := range l.ids {
		if slices.Contains(a.Objects, id.String()) {
			request.Only = append(request.Only, id)
		}
	}
	isStillListed := func() error {
		if policy.DeleteBasis(parts.Site.Current().Snapshot(false), a.Bundle) != l.basis {
			return errListingOutdated
		}
		return nil
	}
	d := &deletion{Parts: parts, command: request, byHand: true, precondition: isStillListed}
	return d.serve(ctx, site)
}
