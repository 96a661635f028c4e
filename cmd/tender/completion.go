package main

import (
	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/local"
	"github.com/tender-edge/tender/internal/base/problem"
)

func newCompletionCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the completion script for bash, zsh or fish",
		Long: `It completes commands, flags, files and the names of bundles. The packages install it.
The script for bash needs the bash-completion package.`,
		Example:   lines("tender completion bash >/etc/bash_completion.d/tender", "tender completion fish | source"),
		Args:      argCount(1, 1),
		ValidArgs: []string{"bash", "fish", "zsh"},
		RunE: func(cmd *cobra.Command, args []string) error {
			const withDescriptions = true
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(c.out, withDescriptions)
			case "fish":
				return cmd.Root().GenFishCompletion(c.out, withDescriptions)
			case "zsh":
				return cmd.Root().GenZshCompletion(c.out)
			default:
				return problem.Usage("there is no completion for that shell", "use bash, zsh or fish")
			}
		},
	}
}

// completeFlag has the shell offer fixed values for a flag.
func completeFlag(cmd *cobra.Command, name string, values ...string) {
	// It fails only for a flag that does not exist, or that is registered twice.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// completeBundleName completes the first argument of a command that has --config.
func completeBundleName(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	file := configFlag{file: cmd.Flag("config").Value.String()}.path()
	return local.Client{ConfigFile: file}.BundleNames(cmd.Context()), cobra.ShellCompDirectiveNoFileComp
}

// completeCommandName completes the arguments of `tender help`.
func completeCommandName(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if parent, err := findCommand(cmd, args); err == nil {
		for _, child := range parent.Commands() {
			if !child.Hidden {
				names = append(names, cobra.CompletionWithDesc(child.Name(), child.Short))
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
