package uninstall

import (
	"context"
	"errors"
	"slices"

	"github.com/tender-edge/tender/agent/internal/cluster"
	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/agent/internal/reconcile"
	"github.com/tender-edge/tender/agent/internal/request"
	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

const confirmedMessage = "confirmed; will be deleted after the new values are applied (see `tender status`)"

// IsOnItsWay reports whether an object that a prune has not deleted will go with no further command.
func IsOnItsWay(r status.Result) bool {
	return r.Action == string(apply.Deleting) || r.Message == confirmedMessage
}

// confirmation is `tender prune` for a release that waits for a person to agree to its deletes.
type confirmation struct {
	builder request.Builder
	engine  cluster.Engine
	request apply.Request
	options apply.DeleteOptions
}

// list is a dry run of the prune, on the inventory as the waiting release would leave it.
func (c confirmation) list(ctx context.Context) (apply.Result, error) {
	b := c.builder.Bundle
	rendered, err := content.Objects(ctx, b, b.Wanted())
	if err != nil {
		return apply.Result{}, err
	}
	claims, err := c.builder.ClaimsLostLocally(ctx)
	if err != nil {
		return apply.Result{}, err
	}
	isDropped := request.NotAmong(rendered)
	c.request.Inventory = slices.Clone(c.request.Inventory)
	for i := range c.request.Inventory {
		entry := &c.request.Inventory[i]
		entry.Stale = !entry.Hook && isDropped(entry.ID())
	}
	c.request.DryRun = apply.ClientDryRun
	c.options.Only = nil
	result, err := c.engine.Delete(ctx, c.request, c.options)
	for _, claim := range claims {
		lost := apply.Outcome{Object: claim, Action: apply.Deleted, Message: request.ScaledDownMessage}
		result.Objects = append(result.Objects, lost)
	}
	return result, err
}

// confirm lets the waiting release go in, through its gates. It returns what became of
// those listed objects that the release has deleted, or has not reached yet.
func (c confirmation) confirm(ctx context.Context, session reconcile.Session) ([]apply.Outcome, error) {
	b := c.builder.Bundle
	localValues := b.Settings().Local.Rendering // read first: the person agrees to the list that these give
	pending, err := c.list(ctx)
	if err != nil {
		return nil, err
	}
	listed := slices.DeleteFunc(pending.Objects, func(o apply.Outcome) bool { return o.Action != apply.Deleted })
	seen := c.options.Only
	isUnseen := func(o apply.Outcome) bool { return seen != nil && !slices.Contains(seen, o.Object) }
	if slices.ContainsFunc(listed, isUnseen) {
		return nil, problem.WithHint(
			errors.New("nothing was deleted, because more objects would now be deleted than the command listed"),
			"run the command again to review the new list")
	}
	if err := b.Apply(policy.DeletesConfirmed{LocalValues: localValues}); err != nil {
		return nil, err
	}
	session.DeployConfirmed(ctx)
	return c.outcomesOf(listed)
}

// outcomesOf leaves out the objects that are stale by now. The prune that follows reports those.
func (c confirmation) outcomesOf(listed []apply.Outcome) (outcomes []apply.Outcome, _ error) {
	b := c.builder.Bundle
	inventory, err := state.Inventory(c.builder.Env.Store, b.Name)
	if err != nil {
		return nil, err
	}
	isInPlace := !policy.HasAttempt(b.State())
	prunable := map[apply.ID]bool{}
	for _, entry := range inventory {
		prunable[entry.ID()] = entry.Stale && isInPlace
	}
	for _, outcome := range listed {
		switch isPrunable, isRecorded := prunable[outcome.Object]; {
		case !isRecorded:
			outcomes = append(outcomes, apply.Outcome{Object: outcome.Object, Action: apply.Deleted})
		case !isPrunable:
			waiting := apply.Outcome{Object: outcome.Object, Action: apply.Held, Message: confirmedMessage}
			outcomes = append(outcomes, waiting)
		}
	}
	return outcomes, nil
}
