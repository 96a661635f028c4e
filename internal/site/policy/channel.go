package policy

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// WithChannelState returns a channel's record with an admitted state in force.
// orphans are the bundles that are stored and not configured.
func WithChannelState(
	site *desired.Site, url string, orphans []string, record store.Feed, offer ChannelOffer,
) store.Feed {
	next := offer.Document
	record.LastEntries = lastEntries(site, url, orphans, record, next)
	record.KeptBundles = nil
	for i := range site.Bundles {
		if b := &site.Bundles[i]; b.Delivery.Channel == url && next.Entry(b.Name) != nil {
			record.KeptBundles = append(record.KeptBundles, b.Name)
		}
	}
	record.Staged = maps.Clone(record.Staged)
	maps.DeleteFunc(record.Staged, func(digest string, _ store.Revision) bool { return !rollsOut(next, digest) })
	record.Digest = offer.Digest
	record.Sequence = offer.Sequence()
	record.Signatures = offer.Signatures
	record.Ahead = ""
	record.Document = next.For(site.Name()).JSON()
	record.Site = site.Name()
	record.Ring = offer.Ring
	record.Operations = offer.Operations.For(site.Name()).JSON()
	return withFloors(record, offer.Sequence(), offer.Signers...)
}

func rollsOut(document *channel.Document, digest string) bool {
	return slices.ContainsFunc(document.Bundles, func(e channel.Entry) bool {
		return e.Rollout != nil && strings.HasSuffix(e.Rollout.URL, digest)
	})
}

// lastEntries returns the entries of the channel's bundles and of orphans, as they are before next replaces them.
func lastEntries(
	site *desired.Site, url string, orphans []string, record store.Feed, next *channel.Document,
) map[string]json.RawMessage {
	outgoing, err := channel.Parse(record.Document)
	if err != nil {
		outgoing = &channel.Document{} // there is none yet
	}
	last := map[string]json.RawMessage{}
	for _, name := range orphans {
		if entry := lastEntryOfOrphan(record.LastEntries[name], outgoing.Entry(name)); entry != nil {
			last[name] = entry
		}
	}
	for i := range site.Bundles {
		if b := &site.Bundles[i]; b.Delivery.Channel == url {
			last[b.Name] = entryJSON(b.Delivery.Entry)
		}
	}

	// A bundle is often retired together with its values, and its last settings may still name them.
	dropped := site.ValuesOf(outgoing)
	for name := range site.ValuesOf(next) {
		delete(dropped, name)
	}
	for name := range last {
		var entry channel.Entry
		if len(dropped) > 0 && json.Unmarshal(last[name], &entry) == nil {
			entry.Variables = dropped.With(entry.Variables)
			last[name] = entryJSON(entry)
		}
	}
	return last
}

// lastEntryOfOrphan adds the window of the outgoing entry to the last one.
// That window may have been in force until the box's own values took the site out of the entry's selector.
func lastEntryOfOrphan(last json.RawMessage, outgoing *channel.Entry) json.RawMessage {
	if outgoing == nil || outgoing.Remove || outgoing.Flaw != nil {
		return last
	}
	window := outgoing.Settings["window"]
	if last != nil && window == nil {
		return last
	}
	entry := *outgoing
	if last != nil && json.Unmarshal(last, &entry) == nil {
		if entry.Settings == nil {
			entry.Settings = map[string]json.RawMessage{}
		}
		entry.Settings["window"] = window
	}
	return entryJSON(entry)
}

func entryJSON(entry channel.Entry) json.RawMessage {
	data, _ := json.Marshal(entry) // the entry was parsed from JSON
	return data
}
