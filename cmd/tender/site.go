package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/remote"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/publisher"
)

func newSiteCommand(c *console) *cobra.Command {
	return newParentCommand("site", "See why a site failed, and act on it, from headquarters",
		newSiteShowCommand(c), newSiteRetryCommand(c), newSiteHoldCommand(c), newSiteResumeCommand(c),
		newSiteRollbackCommand(c), newSiteSyncCommand(c), newSitePruneCommand(c), newSiteSupportCommand(c),
		newSiteListCommand(c), newSiteCancelCommand(c), newSiteEncryptCommand(c))
}

// dispatchFlags are the flags that the site commands share.
type dispatchFlags struct {
	channelFlags
	channel, reportsAddress string
}

func (f *dispatchFlags) addChannelFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.channel, "channel", "", "the `URL` of the channel that the site follows (required)")
}

func (f *dispatchFlags) addReportFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.reportsAddress, "reports", "", reportsUsage)
	addFolderFlag(cmd, &f.reports.KeyDir, "site-keys",
		"verify the reports with the keys in this `folder`, instead of the keys that the channel has recorded")
}

// addReadingFlags adds all flags of a command that publishes nothing.
func (f *dispatchFlags) addReadingFlags(cmd *cobra.Command) {
	f.addChannelFlag(cmd)
	cmd.Flags().StringArrayVar(&f.publicKeys, "trusted", nil,
		"a `file` with a public key to verify the channel (required); can be repeated")
	aliasFlag(cmd, "key", "trusted")
	cmd.Flags().UintVar(&f.minSignatures, "min-signatures", 0,
		"the `number` of keys from --trusted that must have signed the channel (default: 1)")
	f.addReportFlags(cmd)
	addRegistryFlags(cmd, &f.registry)
}

func (f *dispatchFlags) withDispatcher(ctx context.Context, c *console, fn func(publisher.Dispatcher) error) error {
	switch {
	case f.channel == "":
		return problem.Usage("--channel is required", "pass the channel's URL, such as --channel "+exampleChannel)
	case !f.signs && len(f.publicKeys) == 0:
		return problem.Usage("--trusted is required to verify the channel",
			"pass the publisher's public key, such as --trusted cosign.pub")
	}
	return f.withPublisher(ctx, c, f.channel, func(p publisher.Publisher) error {
		return fn(publisher.Dispatcher{Publisher: p, ReportsAt: f.reportsAddress, HasSiteKeys: f.reports.KeyDir != ""})
	})
}

// endpoint must be called inside withDispatcher, which has checked the URL.
func (f *dispatchFlags) endpoint() remote.Endpoint {
	endpoint, _ := remote.Parse(f.channel, f.registry)
	return endpoint
}

// readOnly limits the reports that are read to one site's.
func (f *dispatchFlags) readOnly(site string) {
	f.reports.Wants = func(name string) bool { return name == site }
	f.reports.KeepsReportOf = site
}
