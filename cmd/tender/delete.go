package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/status"
)

// deleteOptions are the options of prune and remove.
type deleteOptions struct {
	siteFlags
	request control.Request
	yes     bool
}

func newPruneCommand(c *console) *cobra.Command {
	o := deleteOptions{request: control.Request{Verb: control.Prune}}
	cmd := &cobra.Command{
		Use:   "prune NAME",
		Short: "Confirm the deletes that were held back",
		Long: `Those are Namespaces, CRDs, volumes, claims and their owners; deletes above maxPrune; what
"prune: false" left; what another bundle may want; and what only a change to a local file drops.
It lists them with what they take along, asks, and deletes no more than it listed.`,
		Example:           lines("tender prune pos --dry-run", "tender prune pos --yes"),
		Args:              argCount(1, 1),
		ValidArgsFunction: completeBundleName,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	return cmd
}

func newRemoveCommand(c *console) *cobra.Command {
	o := deleteOptions{request: control.Request{Verb: control.Remove}}
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Uninstall a bundle",
		Long: `It lists the bundle's objects, asks, and deletes them. Take the bundle out of the config first:
while it is there, a newer revision installs it again.`,
		Example:           lines("tender remove kiosk --dry-run", "tender remove kiosk --delete-data --yes"),
		Args:              argCount(1, 1),
		ValidArgsFunction: completeBundleName,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&o.request.Data, "delete-data", false,
		"also delete its Namespaces, CRDs, volumes and claims, and what owns them")
	cmd.Flags().BoolVar(&o.request.Forget, "forget", false,
		"delete nothing, and drop the records of an orphan, as when its cluster is gone")
	return cmd
}

func (o *deleteOptions) addFlags(cmd *cobra.Command) {
	o.siteFlags.addFlags(cmd)
	cmd.Flags().BoolVar(&o.request.DryRun, "dry-run", false, "only list what would be deleted")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
}

func (o *deleteOptions) run(ctx context.Context, c *console, args []string) error {
	o.request.Name = args[0]
	if o.request.Forget && o.request.Data {
		return problem.Usage("--forget deletes nothing, so it does not go with --delete-data", "")
	}
	confirm := func(planned control.Deletion) error { return o.confirm(ctx, c, planned) }
	result, err := o.config.client(c).Delete(ctx, o.request, confirm)
	if err != nil {
		return err
	}
	if err := show(c, o.output, result, printDeletion); err != nil {
		return err
	}
	if slices.ContainsFunc(result.Objects, func(r status.Result) bool { return r.Action == string(apply.Errored) }) {
		return exitFailure
	}
	return nil
}

// confirm returns nil if the planned deletion may go ahead.
func (o *deleteOptions) confirm(ctx context.Context, c *console, planned control.Deletion) error {
	if len(planned.Deleted) == 0 && o.request.Verb == control.Prune {
		return nil
	}
	if o.yes {
		for _, r := range planned.Objects {
			if r.Action == string(apply.Deleted) && r.Message != "" {
				c.note("Deleting " + r.Object + ": " + r.Message)
			}
		}
		return nil
	}
	printDeletion(c.err, planned.Deletion)
	if !c.canAsk() {
		return problem.Usage("nothing was deleted, since there is no terminal to ask on", "pass --yes")
	}
	question := fmt.Sprintf("Delete these (%d)", len(planned.Deleted))
	if o.request.Forget {
		question = "Forget these"
	}
	yes, err := c.askYesNo(ctx, question)
	if err == nil && !yes {
		return errors.New("nothing was deleted")
	}
	return err
}

func printDeletion(p term.Printer, d status.Deletion) {
	if len(d.Objects) == 0 {
		p.Line(term.Safe(d.Name), " has nothing to delete.")
		return
	}
	results := slices.Clone(d.Objects)
	for i := range results {
		if d.DryRun && results[i].Action == string(apply.Deleted) {
			results[i].Action = "would be deleted"
		}
	}
	printResults(p, results)
}
