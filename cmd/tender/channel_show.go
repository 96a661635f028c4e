package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/source"
)

type channelShowOptions struct{ channelFlags }

func newChannelShowCommand(c *console) *cobra.Command {
	var o channelShowOptions
	cmd := &cobra.Command{
		Use:   "show oci://REF",
		Short: "Verify a channel, and show its bundles, rings and rollouts",
		Long: `Use this command to see what a channel offers to sites now, and how far each rollout has advanced.
It needs only a public key, and does not print the channel's values. To see what the sites are
running, use "tender fleet".`,
		Example:           "tender channel show oci://registry.example.com/fleet/shops:stable --key cosign.pub",
		Args:              argCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.action(o.run),
	}
	cmd.Flags().StringArrayVar(&o.publicKeys, "key", nil,
		"a `file` with a public key to verify the channel's signature (required); can be repeated")
	aliasFlag(cmd, "trusted", "key")
	addRegistryFlags(cmd, &o.registry)
	o.output.addFlag(cmd)
	return cmd
}

func (o *channelShowOptions) run(ctx context.Context, c *console, args []string) error {
	return o.withPublisher(ctx, c, args[0], func(p publisher.Publisher) error {
		state, err := p.Served(ctx)
		if err != nil {
			return err
		}
		return show(c, o.output, newPublished(p.Ref, state), printPublished)
	})
}

// published is how the channel commands print a state. It leaves out the channel's values.
type published struct {
	URL         string           `json:"url"`
	Digest      string           `json:"digest,omitempty"`
	Sequence    uint64           `json:"sequence"`
	PublishedAt time.Time        `json:"publishedAt,omitzero"`
	Bundles     []publishedEntry `json:"bundles"`
	// Rings is set if the channel has rings. Bundles are then those of the newest state.
	Rings []publishedRing `json:"rings,omitempty"`
	// Settings and Recipients are for all sites, whatever their ring.
	Settings   channel.Settings `json:"settings,omitzero"`
	Recipients []string         `json:"recipients,omitempty"`
	// ValueChanges and SettingChanges are set only by a push.
	ValueChanges   []channel.ValueChange   `json:"valueChanges,omitempty"`
	SettingChanges []channel.SettingChange `json:"settingChanges,omitempty"`
}

type publishedEntry struct {
	Name     string            `json:"name"`
	URL      string            `json:"url,omitempty"`
	Selector string            `json:"selector,omitempty"`
	Remove   bool              `json:"remove,omitempty"`
	Urgent   bool              `json:"urgent,omitempty"`
	Rollout  *publishedRollout `json:"rollout,omitempty"`
}

type publishedRollout struct {
	URL     string   `json:"url"`
	Version string   `json:"version,omitempty"`
	Percent float64  `json:"percent"`
	Sites   []string `json:"sites,omitempty"`
	Urgent  bool     `json:"urgent,omitempty"`
	Halted  string   `json:"halted,omitempty"`
	// With are the bundles whose rollouts advance and halt together with this one.
	With []string `json:"with,omitempty"`
}

func newPublished(ref source.Ref, state publisher.State) published {
	document := state.Document
	return published{
		URL: ref.String(), Digest: state.Digest, Sequence: document.Sequence, PublishedAt: document.PublishedAt,
		Bundles: newPublishedEntries(document), Rings: newPublishedRings(document.Rings),
		Settings: document.Operations.Settings, Recipients: document.Operations.Recipients,
	}
}

func newPublishedEntries(document *channel.Document) []publishedEntry {
	entries := []publishedEntry{}
	for _, e := range document.Entries() {
		entry := publishedEntry{Name: e.Name, URL: e.URL, Selector: e.Selector, Remove: e.Remove, Urgent: e.Urgent}
		if r := e.Rollout; r != nil {
			entry.Rollout = &publishedRollout{
				URL: r.URL, Version: r.Version, Percent: r.Percent, Sites: r.Sites, Urgent: r.Urgent, Halted: r.Halted,
				With: document.Partners(*e),
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

func printPublished(p term.Printer, state published) {
	p.Line(term.Safe(state.URL), fmt.Sprintf(", sequence %d\n", state.Sequence))
	if state.Rings != nil {
		printPublishedRings(p, state.Rings)
	} else {
		printPublishedEntries(p, state.Bundles)
	}
	printSettings(p, state)
}

func printPublishedEntries(p term.Printer, entries []publishedEntry) {
	var rows [][]term.Cell
	for _, e := range entries {
		rows = append(rows, []term.Cell{plain(e.Name), plain(e.revision()), plain(e.sites()), rolloutCell(e.Rollout)})
	}
	p.Table([]string{"BUNDLE", "REVISION", "SITES", "ROLLOUT"}, rows)
}

func (e publishedEntry) revision() string {
	if e.Remove && e.Rollout == nil {
		return "removed"
	}
	return shortAddress(e.URL)
}

func (e publishedEntry) sites() string { return cmp.Or(e.Selector, "all") }

func rolloutCell(r *publishedRollout) term.Cell {
	if r == nil {
		return plain("-")
	}
	text := fmt.Sprintf("%s at %g%%", shortAddress(r.URL), r.Percent)
	if len(r.Sites) > 0 {
		text += " and " + term.Plural(len(r.Sites), "named site")
	}
	if len(r.With) > 0 {
		text += ", together with " + strings.Join(r.With, " and ")
	}
	if r.Halted != "" {
		return term.Cell{Text: text + ", halted: " + r.Halted, Style: term.Red}
	}
	return plain(text)
}

func shortAddress(url string) string {
	ref, err := source.ParseRef(url)
	if err != nil {
		return "-"
	}
	return strings.TrimSpace(ref.Tag + " (" + shortDigest(ref.Digest) + ")")
}
