package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/vendoring"
	"github.com/tender-edge/tender/internal/base/term"
)

func newVendorCommand(c *console) *cobra.Command {
	downloader := &vendoring.Downloader{Note: c.note}
	var r vendoring.Request
	var output format
	cmd := &cobra.Command{
		Use:   "vendor [CHART|oci://REF] DIR",
		Short: "Put a Helm chart from a repository in a folder, or update it",
		Long: `Use this command to run somebody else's Helm chart. It downloads the chart and its dependencies
into a chart folder, and writes their versions and digests to a lock file. Add your values and
patches to the folder, and publish it with "tender push". The logins come from "helm repo add",
"helm registry login" and "docker login".

With a chart and a folder, tender creates the folder, or changes its source or version range. With
only a folder, tender restores the archives that the lock names, and refuses any other content. If
you have edited "tender-chart.yaml" so that the lock no longer fits, tender updates the lock.

Before it writes, tender renders the chart, and refuses a version that breaks a patch or no longer
renders. After an error, the folder is as it was.`,
		Annotations: exitCodes{
			"0": "The folder has the archives that its lock names.",
			"1": "The chart could not be downloaded, or was refused. The folder is unchanged.",
			"2": "The command line is invalid.",
		},
		Example: lines(
			"tender vendor podinfo ./podinfo --repo https://charts.example.com --version 6.x",
			"tender vendor oci://registry.example.com/charts/podinfo ./podinfo --verify-key upstream.pub",
			"tender vendor ./podinfo",
			"tender vendor ./podinfo --update",
		),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, "missing argument DIR")
			}
			return argCount(0, 2)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			r.Chart = optionalArg(args[:len(args)-1])
			r.Dir = args[len(args)-1]
			result, err := downloader.Vendor(cmd.Context(), r)
			if err != nil {
				return c.printAllButLast(err)
			}
			return show(c, output, result, printVendored)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Repo, "repo", "", "the `URL` of the Helm repository that has CHART")
	flags.StringVar(&r.Version, "version", "",
		"a version, or a `range` such as 6.x (default: the folder's range, or else from the newest version up to its "+
			"next major version)")
	flags.BoolVar(&r.Update, "update", false, "move to the highest versions that the ranges allow")
	flags.StringVar(&r.ReleaseName, "release-name", "",
		"the Helm release `name` (default for a new folder: the folder's name)")
	flags.StringVar(&r.Verify.Key, "verify-key", "",
		"a `file` with the cosign public key that the chart must be signed with; it is copied into the folder")
	flags.StringVar(&r.Verify.Keyring, "keyring", "",
		"a `file` with the OpenPGP public keys for the chart's provenance file; it is copied into the folder")
	groupFlags(cmd, chartFlags, "release-name")
	addRegistryFlags(cmd, &downloader.Registry)
	output.addFlag(cmd)
	return cmd
}

func printVendored(p term.Printer, result vendoring.Result) {
	for _, a := range result.Archives {
		version := a.Version
		if a.PreviousVersion != "" && a.PreviousVersion != a.Version {
			version = a.PreviousVersion + " -> " + a.Version
		}
		details := []string{a.Source}
		if a.Dependency {
			details = append(details, "a dependency")
		}
		if a.Verified {
			details = append(details, "signature verified")
		}
		p.Line(string(a.Change), " ", a.Name, " ", version, " (", term.Safe(strings.Join(details, ", ")), ")")
	}
	if len(result.Archives) == 0 {
		p.Line("The chart in ", term.Safe(result.Dir), " needs no download.")
	}
	if result.Created {
		p.Line("Created ", term.Safe(result.Dir), " with the version range ", term.Safe(result.Range),
			". Put your values in its values.yaml.")
	}
}
