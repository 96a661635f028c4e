package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/install"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/status"
)

type installOptions struct {
	siteFlags
	install.Options
	wait time.Duration
}

func newInstallCommand(c *console) *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Write the config, start the service or static pod, and show the first status",
		Long: `It finds the kubeconfig, and copies the key, the CA and the password to the config's folder.
It needs no link and no running cluster. It exits with 0 once the daemon runs; "tender sync"
tells by its exit code how the bundles fare.

A rerun is safe. It keeps a config that has been edited, and warns where the flags differ. In one
that has not, it changes what the flags name, and adds a bundle of a new name.`,
		Example: lines(
			"tender install --url oci://registry.example.com/apps/pos:stable --key cosign.pub --site shop-0421",
			"tender install --url "+exampleRepository+":stable --key cosign.pub --static-pod /etc/kubernetes/manifests",
			"tender install --channel "+exampleChannel+" --key cosign.pub --site shop-0421",
			"tender install",
		),
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.URL, "url", "",
		"the bundle's `address`, as oci://HOST/REPOSITORY:TAG or git+https://HOST/PATH#REF")
	flags.StringArrayVar(&o.Keys, "key", nil, publicKeyUsage)
	flags.StringVar(&o.Site, "site", "", "this site's `name` (default the host name)")
	flags.StringVar(&o.Channel, "channel", "", "a channel's `address`, in place of --url")
	flags.StringArrayVar(&o.RootKeys, "root-key", nil,
		"a `file` with a public key that may rotate those of --key; may be repeated")
	flags.StringVar(&o.Report, "report", "",
		"the `address` that the site reports to: oci://HOST/REPOSITORY, or a webhook")
	flags.StringVar(&o.Name, "name", "", "the bundle's `name` (default the last element of the repository)")
	flags.StringVar(&o.Semver, "semver", "", "follow the highest tag in this `range`; the address then has no tag")
	flags.StringVar(&o.Namespace, "namespace", "",
		"the `namespace` for objects that name none; it is made if it is missing")
	flags.StringVar(&o.Registry.Username, "username", "", "the `name` to log in to the registry with")
	flags.StringVar(&o.Registry.PasswordFile, "password-file", "", "a `file` with its password or token")
	flags.StringVar(&o.Registry.CAFile, "ca-file", "", caFileUsage)
	flags.BoolVar(&o.Registry.PlainHTTP, "plain-http", false, plainHTTPUsage)
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default the first that is found)")
	addFolderFlag(cmd, &o.StateDir, "state-dir", "the state `folder` (default "+config.DefaultStateDir+")")
	flags.StringVar(&o.Listen, "listen", "", "an `address` for metrics, such as 127.0.0.1:9474")
	addFolderFlag(cmd, &o.StaticPod, "static-pod", "run as a static pod, from the kubelet's `folder` of manifests")
	flags.StringVar(&o.Image, "image", "", "the static pod's `image` (default that of this release's image tar)")
	flags.StringArrayVar(&o.Mounts, "mount", nil, "a `path` of the host for the static pod to read; may be repeated")
	flags.BoolVar(&o.NoStart, "no-start", false, "write the files and wait for nothing, as when building a disk image")
	flags.DurationVar(&o.wait, "wait", time.Minute, "the longest `duration` to wait for the first sync")
	o.addFlags(cmd)
	return cmd
}

func (o *installOptions) run(ctx context.Context, c *console, _ []string) error {
	err := o.config.host(c).Install(ctx, o.Options)
	if err != nil || o.NoStart {
		return err
	}
	site, err := o.config.client(c).AwaitFirstSync(ctx, o.wait)
	if err != nil {
		return err
	}
	if o.output == asText {
		c.err.Line()
	}
	err = show(c, o.output, site, printSite)
	if site.Verdict() != status.InSync {
		c.err.Line("\nThe daemon goes on by itself. " +
			"`tender status` shows how far it is, and `tender doctor` what is in its way.")
	}
	return err
}

func newUninstallCommand(c *console) *cobra.Command {
	var file configFlag
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop the daemon, and remove the service or static pod",
		Long: `The workloads keep running, with nobody to look after them. The program, the config and the
state stay, so "tender install" goes on where it stopped. To delete a bundle's objects, run
"tender remove" first.`,
		Example:           "tender uninstall",
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return file.host(c).Uninstall(cmd.Context()) },
	}
	file.addFlag(cmd)
	return cmd
}
