package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tender-edge/tender/cmd/tender/internal/install"
	"github.com/tender-edge/tender/cmd/tender/internal/local"
	"github.com/tender-edge/tender/cmd/tender/internal/preview"
	"github.com/tender-edge/tender/cmd/tender/internal/remote"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/source"
)

// configFlag is the value of --config, for the commands that run on a site.
type configFlag struct{ file string }

func (f *configFlag) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "config", "c", "",
		"the config `file` (default $TENDER_CONFIG, or "+config.DefaultFile+")")
}

func (f configFlag) path() string {
	return cmp.Or(f.file, os.Getenv("TENDER_CONFIG"), config.DefaultFile)
}

func (f configFlag) client(c *console) local.Client {
	return local.Client{ConfigFile: f.path(), Log: c.progress, ShowProgress: c.showDaemonProgress}
}

func (f configFlag) host(c *console) install.Host {
	return install.Host{ConfigFile: f.path(), Note: c.note}
}

// siteFlags are --config and --output.
type siteFlags struct {
	config configFlag
	output format
}

func (f *siteFlags) addFlags(cmd *cobra.Command) {
	f.config.addFlag(cmd)
	f.output.addFlag(cmd)
}

// Descriptions that several commands share.
const (
	plainHTTPUsage  = "use no TLS; a loopback registry does not need this"
	caFileUsage     = "a PEM `file` with the registry's CA"
	privateKeyUsage = "a private `key`: a cosign or PKCS#8 file, or env://NAME; repeat it for several signatures"
	publicKeyUsage  = "a `file` with a public key that it is signed with; may be repeated"
	annotationUsage = "a `key=value` to sign, for a site's signedAnnotations; may be repeated"
	reportsUsage    = "the `address` or folder of the reports (default that in the channel)"
	bundleUsage     = "only the rollout of the bundle of this `name`, and those that go with it"
	siteListUsage   = "the `path` of a folder with a file for each, " +
		`of a CSV with a column "site", or of a file with a name on each line`
)

func addRegistryFlags(cmd *cobra.Command, r *source.Registry) {
	flags := cmd.Flags()
	flags.BoolVar(&r.PlainHTTP, "plain-http", false, plainHTTPUsage)
	flags.StringVar(&r.CAFile, "ca-file", "", caFileUsage)
	flags.StringVar(&r.CertFile, "cert-file", "", "a PEM `file` with a client certificate")
	flags.StringVar(&r.KeyFile, "key-file", "", "a PEM `file` with that certificate's key")
}

// addFolderFlag adds a flag for which the shell completes only folders.
func addFolderFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().StringVar(value, name, "", usage)
	_ = cmd.MarkFlagDirname(name) // It fails only for a flag that does not exist.
}

// previewFlags stand in for a site's config, in render, check and export.
type previewFlags struct {
	values preview.Options
	flags  *pflag.FlagSet
}

func (f *previewFlags) addFlags(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	flags := f.flags
	o := &f.values
	flags.StringArrayVar(&o.Vars, "var", nil, "a variable as `name=value`; it wins over files; may be repeated")
	flags.StringArrayVar(&o.VarFiles, "var-file", nil,
		"a YAML, JSON or .env `file` of variables; later ones win; may be repeated")
	flags.StringVar(&o.Site, "site", "", "the site's `name` (default the variable name, or the host name)")
	flags.StringVarP(&o.ConfigFile, "config", "c", "",
		"take the settings from this config `file`; variable files given here replace its own")
	flags.StringVar(&o.Name, "name", "",
		"the bundle's `name` (default the config's only one, or the last element of SRC)")
	addFolderFlag(cmd, &o.Path, "path", "the `folder` within the bundle; it may hold variables")
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "the `namespace` for objects that name none")
	flags.StringVar(&o.Substitute, "substitute", "", "the `syntax` of variables: site, flux or none")
	flags.StringArrayVar(&o.DecryptionKeys, "decryption-key", nil,
		"an age identity `file` (default $SOPS_AGE_KEY_FILE); may be repeated")
	flags.StringArrayVarP(&o.ValuesFiles, "values", "f", nil,
		"a chart's values `file`, here or in the bundle; may be repeated")
	flags.StringVar(&o.ReleaseName, "release-name", "", "a chart's release `name` (default the bundle's)")
	flags.StringVar(&o.Target.KubeVersion, "kube-version", "",
		"the Kubernetes `version` that a chart sees (default Helm's own)")
	flags.StringSliceVar(&o.Target.APIVersions, "api-versions", nil, "more `APIs` that a chart sees")
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "",
		"let a chart read the cluster of this `file`, for its version, its APIs and lookup")
	flags.BoolVar(&o.Target.IsUpgrade, "is-upgrade", false, "render a chart as for an upgrade")
	flags.StringArrayVar(&o.Keys, "key", nil,
		"a public `key` that must have signed an oci:// or git+ SRC; may be repeated")
	flags.BoolVar(&o.Registry.PlainHTTP, "plain-http", false, plainHTTPUsage)
	flags.StringVar(&o.Registry.CAFile, "ca-file", "", caFileUsage)
}

func (f *previewFlags) options(c *console) preview.Options {
	o := f.values
	o.OverrideRegistry = f.flags.Changed("plain-http") || f.flags.Changed("ca-file")
	o.Stdin = c.in
	o.Note = c.note
	return o
}

// reportFlags say how the sites' reports are read, in fleet and the channel commands.
type reportFlags struct{ overview.Reader }

func (f *reportFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.SiteList, "sites", "", "the sites that are expected: "+siteListUsage)
	addFolderFlag(cmd, &f.KeyDir, "site-keys",
		"a `folder` with each site's public key, as SITE.pub; the sequences that were seen are kept there")
	cmd.Flags().DurationVar(&f.SilentAfter, "silent-after", 0,
		"the `duration` after which a site is silent (default twice its report's interval)")
}

func (f reportFlags) reader(c *console, endpoint remote.Endpoint) publisher.ReportReader {
	return func(ctx context.Context, from string, keyring *overview.Keyring) ([]*overview.Site, error) {
		r := f.Reader
		r.Host = func(name string) *registry.Host { return endpoint.Host(name, overview.Concurrency) }
		r.Note = c.note
		r.Progress = c.reportProgress()
		defer c.clearProgress()
		return r.Read(ctx, from, keyring)
	}
}
