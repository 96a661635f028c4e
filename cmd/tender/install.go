package main

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/install"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/status"
)

type installOptions struct {
	siteFlags
	install.Options
	wait   time.Duration
	dryRun bool
}

func newInstallCommand(c *console) *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Set up tender on this machine, as a systemd service or a static pod",
		Long: `Run this command as root on each site. It writes the config, starts the daemon, waits for the first
sync and prints the status. It finds the kubeconfig, and copies the keys and the other files that
you pass to the config's folder. It needs neither a network nor a running cluster.

To build a disk image, pass --no-start and --site-from. Each machine then finds its own name when it
boots, and creates its own keys.

It is safe to run this command again. It then changes only the settings that you pass as flags, and
adds a bundle if the bundle's name is new. But once you have edited the config, this command never
changes that file again, not even to add a bundle. It only warns about each flag that differs.`,
		Annotations: exitCodes{
			"0": "The daemon is running, or --no-start or --dry-run is set. The first sync may have failed: " +
				`run "tender sync" for an exit code that covers the bundles.`,
			"1": "The installation failed.",
			"2": "The command line or the config is invalid.",
		},
		Example: lines(
			"tender install --url oci://registry.example.com/apps/pos:stable --key cosign.pub --site shop-0421",
			"tender install --url "+exampleRepository+":stable --key cosign.pub --static-pod /etc/kubernetes/manifests",
			"tender install --channel "+exampleChannel+" --key cosign.pub --site shop-0421",
			`tender install --channel "$CHANNEL" --key cosign.pub --site-from serial --no-start`,
			"tender install --var-file site.yaml --decryption-key site.agekey --dry-run",
			"tender install",
		),
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.URL, "url", "", "the bundle's `URL`: oci://HOST/REPOSITORY:TAG or git+https://HOST/PATH#REF")
	flags.StringArrayVar(&o.Keys, "key", nil,
		"a `file` with a public signing key that the site will trust; can be repeated")
	flags.StringVar(&o.Site, "site", "", "this site's `name` (default: the host name)")
	flags.StringVar(&o.SiteFrom, "site-from", "",
		"read the site's name from this `file` at each start; the word \"serial\" uses the machine's serial number")
	flags.StringVar(&o.SitePrefix, "site-prefix", "", "put this `text` before the name from --site-from")
	flags.StringArrayVar(&o.VarFiles, "var-file", nil,
		"a YAML, JSON or .env `file` with the site's values, which SOPS may have encrypted; can be repeated")
	flags.StringArrayVar(&o.DecryptionKeys, "decryption-key", nil,
		"an age identity `file` to decrypt SOPS files; can be repeated")
	flags.StringVar(&o.Channel, "channel", "", "the `URL` of a channel to follow; use this instead of --url")
	flags.StringArrayVar(&o.RootKeys, "root-key", nil,
		"a `file` with a public root key, which can replace the keys of --key through a key list; can be repeated")
	flags.StringVar(&o.Report, "report", "",
		"the `URL` that the site sends its reports to: oci://HOST/REPOSITORY, or a webhook")
	flags.StringVar(&o.Name, "name", "", "the bundle's `name` (default: the last part of the repository's path)")
	flags.StringVar(&o.Semver, "semver", "",
		"follow the highest version tag in this semver `range`; leave the tag out of --url")
	flags.StringVar(&o.Namespace, "namespace", "",
		"the `namespace` for objects that do not set one; it is created if it does not exist")
	flags.StringVar(&o.Registry.Username, "username", "", "the user `name` for the registry")
	flags.StringVar(&o.Registry.PasswordFile, "password-file", "",
		"a `file` with the password or token for the registry")
	flags.StringVar(&o.Registry.CAFile, "ca-file", "", caFileUsage)
	flags.BoolVar(&o.Registry.PlainHTTP, "plain-http", false, plainHTTPUsage)
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "",
		"the kubeconfig `file` (default: the first one found in the usual locations)")
	addFolderFlag(cmd, &o.StateDir, "state-dir", "the state `folder` (default: "+config.DefaultStateDir+")")
	flags.StringVar(&o.Listen, "listen", "",
		"serve metrics and health endpoints on this `address`, such as 127.0.0.1:9474")
	addFolderFlag(cmd, &o.StaticPod, "static-pod",
		"run as a static pod instead of a systemd service; give the kubelet's manifest `folder`")
	flags.StringVar(&o.Image, "image", "",
		"the static pod's container `image` (default: the image in the tar file for this version of tender)")
	flags.BoolFunc("with-helm",
		"run the static pod with the image that includes Helm, which charts need; --with-helm=false switches back",
		func(value string) error {
			withHelm, err := strconv.ParseBool(value)
			o.WithHelm = &withHelm
			return err
		})
	flags.StringArrayVar(&o.Mounts, "mount", nil,
		"a `path` on this machine to mount read-only in the static pod; can be repeated")
	flags.BoolVar(&o.NoStart, "no-start", false,
		"only write the files, and do not start or wait for the daemon; use this to build a disk image")
	flags.BoolVar(&o.dryRun, "dry-run", false,
		"check the flags, print the config and the files that would be written, and change nothing")
	flags.DurationVar(&o.wait, "wait", time.Minute, "the maximum `duration` to wait for the first sync")
	o.addFlags(cmd)
	groupFlags(cmd, connectionFlags, "username", "password-file", "ca-file", "plain-http")
	return cmd
}

func (o *installOptions) run(ctx context.Context, c *console, _ []string) error {
	host := o.config.host(c)
	if o.dryRun {
		if o.output != asText {
			return problem.Usage("--dry-run prints only text", "remove --output")
		}
		host.DryRun = func(config []byte) { _, _ = c.out.Write(config) } // A closed pipe ends the process.
	}
	err := host.Install(ctx, o.Options)
	if err != nil || o.NoStart || o.dryRun {
		return err
	}
	site, err := o.config.client(c).AwaitFirstSync(ctx, o.wait)
	if err != nil {
		return err
	}
	host.WarnOfHelm(ctx)
	if o.output == asText {
		c.err.Line()
	}
	err = show(c, o.output, site, printSite)
	if site.Verdict() != status.InSync {
		c.err.Line("\ntender is installed, but the site is not in sync yet. The daemon continues in the background.\n" +
			"Run `tender status` to follow its progress, or `tender doctor` to find out what is wrong.")
	}
	return err
}

func newUninstallCommand(c *console) *cobra.Command {
	var file configFlag
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop the daemon, and remove its systemd service or static pod",
		Long: `Your apps keep running, but tender stops updating and repairing them. To delete a bundle's objects
too, run "tender remove" first.

The tender program, the config and the state folder stay on the machine. If you run "tender install"
again, the daemon continues where it stopped.`,
		Example:           "tender uninstall",
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return file.host(c).Uninstall(cmd.Context()) },
	}
	file.addFlag(cmd)
	return cmd
}
