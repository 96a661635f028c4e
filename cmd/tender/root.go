package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/problem"
)

// newRootCommand builds the tree of commands.
// Help, man pages, completion and docs/reference/commands.md all come from it.
func newRootCommand(c *console) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := newParentCommand("tender", "keep an edge Kubernetes cluster running the manifests that you publish")
	root.Long = `tender keeps a Kubernetes cluster running the manifests that you publish. You push each app to a
registry as a signed bundle. A daemon at each site downloads, verifies and applies the bundle, and
keeps working when the network is down.`
	root.Annotations = exitCodes{
		"0": "The command succeeded.",
		"1": "The command failed.",
		"2": "The command line or the config is invalid.",
	}
	root.Example = lines(
		"tender keygen",
		"tender push ./manifests "+exampleRepository+":stable --key cosign.key",
		"tender install --url "+exampleRepository+":stable --key cosign.pub",
		"tender status",
	)
	help := newHelpCommand(c)
	addGroup(root, "Operate a site",
		newRunCommand(c), newStatusCommand(c), newHistoryCommand(c), newDiffCommand(c), newSyncCommand(c),
		newHoldCommand(c), newResumeCommand(c), newRollbackCommand(c), newRetryCommand(c), newPruneCommand(c),
		newRemoveCommand(c), newImportCommand(c), newProvenanceCommand(c))
	addGroup(root, "Set up a site",
		newInstallCommand(c), newUninstallCommand(c), newReloadCommand(c), newDoctorCommand(c), newProbeCommand(c),
		newSiteKeyCommand(c), newConvertCommand(c))
	addGroup(root, "Publish bundles",
		newKeygenCommand(c), newPushCommand(c), newSignCommand(c), newRenderCommand(c), newCheckCommand(c),
		newExportCommand(c), newVendorCommand(c))
	addGroup(root, "Manage a fleet", newChannelCommand(c), newKeysCommand(c), newFleetCommand(c), newSiteCommand(c))
	addGroup(root, "Other commands", newExplainCommand(c), newVersionCommand(c), newCompletionCommand(c), help)
	for _, cmd := range leafCommands(root) {
		cmd.Flags().SortFlags = false
	}

	root.SetOut(c.out)
	root.SetErr(c.err)
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageError(cmd, err.Error()) })
	// Without TraverseChildren, cobra accepts a command's flags before its name, and has to guess which of
	// them take a value. It would read `tender --yes remove prune` as the command `prune remove --yes`.
	root.TraverseChildren = true

	// Help is a function, and not one of cobra's templates. With text/template
	// in use, the linker keeps every exported method of every linked type.
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { printHelp(c.out, cmd) })
	root.SetHelpCommand(help)
	root.PersistentFlags().BoolP("help", "h", false, "show help")
	root.PersistentFlags().Lookup("help").Hidden = true
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknownCommand(cmd, args[0])
		}
		printHelp(c.err, cmd)
		return exitUsage
	}
	return root
}

func execute(ctx context.Context, c *console, args []string) error {
	if len(args) > 0 && args[0] == "--version" {
		args = append([]string{"version"}, args[1:]...)
	}
	root := newRootCommand(c)
	if err := checkCommandName(root, args); err != nil {
		return err
	}
	// With a nil slice, cobra would read os.Args.
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	// cobra returns the error about a flag before the command's name as it is, with the root command.
	if err != nil && cmd == root && !problem.IsUsage(err) && !errors.Is(err, exitUsage) {
		return usageError(root, err.Error())
	}
	return err
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// newParentCommand returns a command that only has subcommands. Running it without one is a usage error.
func newParentCommand(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return unknownCommand(cmd, args[0])
			}
			return problem.Usage(fmt.Sprintf("%q needs a subcommand", cmd.CommandPath()), subcommandHint(cmd))
		},
	}
	// Parsing stops at a mistyped subcommand, so the error is about that word and not about the flags after it.
	cmd.Flags().SetInterspersed(false)
	cmd.AddCommand(subcommands...)
	return cmd
}

// leafCommands returns cmd if it has no subcommands, and otherwise all such commands below it.
func leafCommands(cmd *cobra.Command) []*cobra.Command {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	var leaves []*cobra.Command
	for _, child := range cmd.Commands() {
		leaves = append(leaves, leafCommands(child)...)
	}
	return leaves
}

// fullName returns a command's name without "tender", such as "channel push".
func fullName(cmd *cobra.Command) string {
	_, name, _ := strings.Cut(cmd.CommandPath(), " ")
	return name
}

// URLs for the examples in the help.
const (
	exampleRepository = "oci://registry.example.com/apps/pos"
	exampleChannel    = "oci://registry.example.com/fleet/shops:stable"
)

func lines(all ...string) string { return strings.Join(all, "\n") }
