package main

import "github.com/spf13/cobra"

func newProbeCommand(c *console) *cobra.Command {
	var file configFlag
	var ready bool
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Exit with 0 if the daemon is alive",
		Long: `It is /healthz and /readyz with no port, for the static pod and other supervisors. Alive means
that the daemon answers, and that none of its work hangs. It says nothing of the bundles;
"tender status --check" does.`,
		Example:           lines("tender probe", "tender probe --ready"),
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return file.client(c).Probe(cmd.Context(), ready)
		},
	}
	file.addFlag(cmd)
	cmd.Flags().BoolVar(&ready, "ready", false, "also ask that it can use the cluster, its keys and its disk")
	return cmd
}
