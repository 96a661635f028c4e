package main

import (
	"context"
	"errors"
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
		Short: "Confirm and carry out the blocked deletes of a bundle",
		Long: `Use this command when "tender status" shows the problem PruneHeld. It lists the objects, and what
would be deleted along with them, and asks for confirmation. It never deletes an object that it has
not listed.

tender needs your confirmation before it deletes:

- Namespaces, CRDs, PersistentVolumes, PersistentVolumeClaims, and the objects that own them
- more objects in one sync than the "maxPrune" setting allows
- objects that were kept because of "prune: false"
- objects that another bundle may need
- objects that left the bundle only because a file on this machine changed`,
		Annotations:       deleteExitCodes(),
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
		Short: "Uninstall a bundle and delete its objects",
		Long: `Use this command to retire an app from a site. It lists the bundle's objects, asks for confirmation,
and deletes them. Objects that may contain data are deleted only with --delete-data.

Remove the bundle from the config first. While the bundle is in the config, its next revision
installs it again.`,
		Annotations:       deleteExitCodes(),
		Example:           lines("tender remove kiosk --dry-run", "tender remove kiosk --delete-data --yes"),
		Args:              argCount(1, 1),
		ValidArgsFunction: completeBundleName,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&o.request.Data, "delete-data", false,
		"also delete the bundle's Namespaces, CRDs, PersistentVolumes and PersistentVolumeClaims, and the objects "+
			"that own them")
	cmd.Flags().BoolVar(&o.request.Forget, "forget", false,
		"delete no objects, only tender's records of an orphaned bundle; use this if its cluster no longer exists")
	return cmd
}

func deleteExitCodes() exitCodes {
	return exitCodes{
		"0": "No delete failed. Some deletes may still be blocked: the output lists those objects.",
		"1": "A delete or the command failed, or you answered no.",
		"2": "The command line or the config is invalid, or there is no terminal and --yes is not set.",
	}
}

func (o *deleteOptions) addFlags(cmd *cobra.Command) {
	o.siteFlags.addFlags(cmd)
	cmd.Flags().BoolVar(&o.request.DryRun, "dry-run", false, "list what would be deleted, and delete nothing")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask for confirmation")
}

func (o *deleteOptions) run(ctx context.Context, c *console, args []string) error {
	o.request.Name = args[0]
	if o.request.Forget && o.request.Data {
		return problem.Usage("--forget and --delete-data cannot be used together",
			"use --forget to keep all objects, or --delete-data to delete them with their data")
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
	return c.confirmDeletes(ctx, o.question(len(planned.Deleted)))
}

// confirmDeletes asks about a list of deletes that has just been printed.
func (c *console) confirmDeletes(ctx context.Context, question string) error {
	if !c.canAsk() {
		return problem.Usage("nothing was deleted: cannot ask for confirmation without a terminal",
			"check the list above, then run the command again with --yes")
	}
	yes, err := c.askYesNo(ctx, question)
	if err == nil && !yes {
		return errors.New("cancelled; nothing was deleted")
	}
	return err
}

func (o *deleteOptions) question(deletes int) string {
	name := term.Safe(o.request.Name)
	switch {
	case o.request.Forget:
		return "Forget the bundle " + name + ", and leave its objects in the cluster"
	case deletes == 0:
		return "No object would be deleted. Remove the bundle " + name + " anyway"
	default:
		return "Delete " + term.Plural(deletes, "object") + " of the bundle " + name
	}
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
