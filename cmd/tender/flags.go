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
		"the config `file` (default: $TENDER_CONFIG, or else "+config.DefaultFile+")")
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
	plainHTTPUsage  = "connect to the registry with HTTP instead of HTTPS; not needed for a registry on localhost"
	caFileUsage     = "a PEM `file` with the CA certificate to trust for the registry"
	privateKeyUsage = "the private `key` to sign with: a cosign or PKCS#8 file, or env://NAME; " +
		"repeat the flag to sign with several keys"
	annotationUsage = "add an annotation to the signature, as `key=value`, " +
		"for sites that require it in signedAnnotations; can be repeated"
	reportsUsage = "the `URL` or folder of the sites' reports (default: the reports setting in the channel)"
	bundleUsage  = "act only on the rollout of the bundle with this `name`, " +
		"and on the rollouts that advance together with it"
	siteListUsage = "the `path` of a folder with one file for each site, " +
		`of a CSV file with a "site" column, or of a text file with one site name on each line`
)

func addRegistryFlags(cmd *cobra.Command, r *source.Registry) {
	flags := cmd.Flags()
	flags.BoolVar(&r.PlainHTTP, "plain-http", false, plainHTTPUsage)
	flags.StringVar(&r.CAFile, "ca-file", "", caFileUsage)
	flags.StringVar(&r.CertFile, "cert-file", "",
		"a PEM `file` with a client certificate, for a registry that requires mutual TLS")
	flags.StringVar(&r.KeyFile, "key-file", "", "a PEM `file` with the private key for --cert-file")
	groupFlags(cmd, connectionFlags, "plain-http", "ca-file", "cert-file", "key-file")
}

// addFolderFlag adds a flag for which the shell completes only folders.
func addFolderFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().StringVar(value, name, "", usage)
	_ = cmd.MarkFlagDirname(name) // It fails only for a flag that does not exist.
}

// previewFlags stand in for a site's config, in render, check and export.
type previewFlags struct {
	values    preview.Options
	plainHTTP bool
	flags     *pflag.FlagSet
}

func (f *previewFlags) addFlags(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	flags := f.flags
	o := &f.values
	flags.StringArrayVar(&o.Vars, "var", nil,
		"set a variable, as `name=value`; overrides values from files; can be repeated")
	flags.StringArrayVar(&o.VarFiles, "var-file", nil,
		"read variables from this YAML, JSON or .env `file`; can be repeated, and later files override earlier ones")
	flags.StringVar(&o.Site, "site", "", "the site's `name` (default: the \"name\" variable, or else the host name)")
	flags.StringVarP(&o.ConfigFile, "config", "c", "",
		"read the settings from this site config `file`; variable files on the command line replace the config's "+
			"variable files")
	flags.StringVar(&o.Name, "name", "",
		"the bundle's `name` (default: the only bundle in --config, or else the last part of the bundle's path or "+
			"URL)")
	addFolderFlag(cmd, &o.Path, "path", "the `folder` inside the bundle to render; can contain variables")
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "the `namespace` for objects that do not set one")
	flags.StringVar(&o.Substitute, "substitute", "", "the `syntax` of variables in the bundle: site, flux or none")
	flags.StringArrayVar(&o.DecryptionKeys, "decryption-key", nil,
		"an age identity `file` to decrypt SOPS files (default: the keys in --config, or without --config, "+
			"$SOPS_AGE_KEY_FILE); can be repeated")
	flags.StringArrayVarP(&o.ValuesFiles, "values", "f", nil, valuesUsage)
	flags.StringVar(&o.ReleaseName, "release-name", "", releaseNameUsage)
	flags.StringVar(&o.Target.KubeVersion, "kube-version", "",
		"the Kubernetes `version` to render the chart for (default: Helm's built-in version)")
	flags.StringSliceVar(&o.Target.APIVersions, "api-versions", nil, apiVersionsUsage)
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "",
		"let the chart read the cluster in this kubeconfig `file`: the cluster's version, its APIs, and objects "+
			"for lookup")
	flags.BoolVar(&o.Target.IsUpgrade, "is-upgrade", false, "render the chart for an upgrade instead of an install")
	flags.StringArrayVar(&o.Keys, "key", nil,
		"a `file` with a public key to verify what is downloaded from a registry or from Git; can be repeated")
	flags.BoolVar(&f.plainHTTP, "plain-http", false, plainHTTPUsage)
	flags.StringVar(&o.Connection.CAFile, "ca-file", "", caFileUsage)
	groupFlags(cmd, chartFlags, "values", "release-name", "kube-version", "api-versions", "kubeconfig", "is-upgrade")
	groupFlags(cmd, connectionFlags, "plain-http", "ca-file")
}

func (f *previewFlags) options(c *console) preview.Options {
	o := f.values
	if f.flags.Changed("plain-http") {
		o.Connection.PlainHTTP = &f.plainHTTP
	}
	o.Stdin = c.in
	o.Note = c.note
	return o
}

// reportFlags say how the sites' reports are read, in fleet and the channel commands.
type reportFlags struct{ overview.Reader }

func (f *reportFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.SiteList, "sites", "", "the sites that should report: "+siteListUsage)
	addFolderFlag(cmd, &f.KeyDir, "site-keys",
		"verify the reports with the keys in this `folder`, one SITE.pub for each site; tender also records there "+
			"which reports it has seen")
	cmd.Flags().DurationVar(&f.SilentAfter, "silent-after", 0,
		"count a site as silent if its last report is older than this `duration` (default: twice its report "+
			"interval)")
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

// aliasFlag lets a flag be written under another name. A command that only reads takes the public key as both
// --key and --trusted, because the commands that also sign need the two names for two things.
func aliasFlag(cmd *cobra.Command, alias, name string) {
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, given string) pflag.NormalizedName {
		if given == alias {
			given = name
		}
		return pflag.NormalizedName(given)
	})
}

// The usages of the chart flags that push shares with the commands that preview a bundle.
const (
	releaseNameUsage = "the Helm release `name` (default: the name in tender-chart.yaml, or else the bundle's name)"
	valuesUsage      = "a Helm values `file`, on this machine or in the bundle; can be repeated"
	apiVersionsUsage = "additional API `versions` to report to the chart as available"
)
