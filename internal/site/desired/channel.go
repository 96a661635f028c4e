package desired

import (
	"cmp"
	"crypto"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/trust/cosign"
	"github.com/tender-edge/tender/store"
)

// channelResolver adds one channel's bundles to a Site.
type channelResolver struct {
	site     *Site
	records  Records
	listed   *listedKeys
	settings *config.Channel
	channel  *Channel

	record   store.Feed
	document *channel.Document
	// values are the channel's values for this site. labels add the box's own values, for selectors.
	values, labels variables.Set
}

// addBundles reads the channel's record, and returns the entries that remove a bundle. keys are those of its key files.
func (r *channelResolver) addBundles(keys []crypto.PublicKey) (removals []channel.Entry, err error) {
	r.channel.Source.useKeyList(r.listed)
	if listed := r.channel.Source.listed; listed != nil {
		keys = listed.keys
	}
	// That the config has the channel is a local setting, unlike the values in the channel.
	for _, b := range r.bundlesThatShareValues() {
		b.Local.Rendering += " " + r.channel.URL()
	}
	r.record, err = r.records.Feed(r.channel.URL())
	if err != nil || r.record.Document == nil {
		return nil, err
	}
	document, err := channel.Parse(r.record.Document)
	if err != nil { // a later release of tender has stored it
		r.channel.Warnings = []*problem.Problem{config.RefusalOf(err)}
		return nil, nil
	}
	r.verify(document, keys)
	if err := r.findRing(document); err != nil {
		r.channel.BlockedReason = "the channel's rings were stored by a newer version of tender"
		r.channel.Warnings = append(r.channel.Warnings, config.RefusalOf(err))
	}
	r.checkSelectors(document)
	r.readOperations()
	r.shareValues(document)
	r.addActions(keys)
	r.document = document
	for _, all := range document.Bundles {
		entry := all.For(r.labels)
		if entry.Remove {
			removals = append(removals, entry)
			continue
		}
		if all.RemovalSelectors() != nil {
			r.exclude(entry.Name, r.exclusionOf(entry.Name))
		}
		if err := r.addIfSelected(entry); err != nil {
			return nil, err
		}
	}
	return removals, nil
}

// verify checks the state on record against today's keys and the site's name of today.
func (r *channelResolver) verify(document *channel.Document, keys []crypto.PublicKey) {
	c := r.channel
	c.InForce = ChannelState{
		Digest: r.record.Digest, Sequence: r.record.Sequence, PublishedAt: document.PublishedAt,
		Signers: cosign.Signers(keys, r.record.Digest, r.record.Signatures),
	}
	poll := r.record.Poll
	c.IsOutdated = poll.Refused != "" && poll.Refused != r.record.Digest
	c.PollFailed = len(poll.Problems) > 0 && len(r.site.Channels) > 1
	switch {
	case len(c.InForce.Signers) < c.Source.MinSignatures:
		c.BlockedReason = "the current channel is not signed by enough keys that this site still trusts"
		c.Warnings = append(c.Warnings, problem.New(problem.KeyWithdrawn, c.BlockedReason+", so updates are blocked").
			WithHint("push the channel again with a trusted key; until then, tender still repairs drift"))
	case r.record.Site != r.site.Name() && document.Sites != nil:
		c.BlockedReason = "this site was renamed, and has not downloaded the channel's values for its new name yet"
	case poll.Deferred != "" && poll.Deferred != r.record.Digest, r.record.Ring.Rings != nil && r.record.Ahead != "":
		// The publisher has said something since, and that may be a halt.
		c.BlockedReason = "the channel has a newer version that this site has not been able to accept"
	}
}

// checkSelectors blocks a channel that chooses by one of this site's encrypted values.
// It is then not known which of the channel's bundles, values and removals are for this site.
func (r *channelResolver) checkSelectors(document *channel.Document) {
	rings, _ := channel.ParseRings(r.record.Ring.Rings) // a channel may have none
	name := document.ComparedSecret(rings, document.Sites[r.site.Name()].With(r.site.Config.OwnValues()))
	if name == "" {
		return
	}
	why := "a selector or a ring of the channel compares site." + name + ", which is encrypted at this site"
	r.channel.BlockedReason = cmp.Or(r.channel.BlockedReason, why)
	warning := problem.New(problem.InvalidVariable, why+", so updates are blocked").
		WithHint("leave that variable unencrypted, or choose sites with another variable")
	r.channel.Warnings = append(r.channel.Warnings, warning)
	for _, b := range r.bundlesThatShareValues() { // They may have lost a group's values, even all that they had.
		b.BlockedReason = cmp.Or(b.BlockedReason, why)
	}
}

// readOperations leaves out operations that may be a thief's, because only a withdrawn key has signed them.
func (r *channelResolver) readOperations() {
	c := r.channel
	operations, err := channel.ParseOperations(r.record.Operations)
	c.LacksOperations = err != nil
	if len(c.InForce.Signers) >= max(c.Source.MinSignatures, 1) {
		c.Operations = operations
	}
}

// bundlesThatShareValues returns the config's own bundles that get the channel's values.
// Those are the bundles that the channel's signers could replace anyway.
func (r *channelResolver) bundlesThatShareValues() (bundles []*Bundle) {
	for i := range r.site.Config.Bundles {
		if b := &r.site.Bundles[i]; b.TrustsSignersOf(&r.settings.Source) {
			bundles = append(bundles, b)
		}
	}
	return bundles
}

func (r *channelResolver) shareValues(document *channel.Document) {
	r.values = r.site.ValuesOf(document)
	r.labels = r.values.With(r.site.Config.OwnValues())
	if len(r.values) == 0 {
		return
	}
	for _, b := range r.bundlesThatShareValues() {
		b.Variables = r.values.With(b.Variables)
		b.BlockedReason = cmp.Or(b.BlockedReason, r.channel.BlockedReason)
	}
}

// isSelected reports whether an entry is for this site.
// An entry that cannot be read counts as selected, since its unknown part may change the selection.
func (r *channelResolver) isSelected(entry channel.Entry) bool {
	hasBadSelector := channel.CheckSelector(entry.Selector) != nil
	isUnreadable := entry.Flaw != nil && slices.Contains(r.record.KeptBundles, entry.Name)
	return hasBadSelector || isUnreadable || channel.Matches(entry.Selector, r.labels)
}

func (r *channelResolver) addIfSelected(entry channel.Entry) error {
	if !r.isSelected(entry) {
		return nil
	}
	if owner := r.ownerOf(entry.Name); owner != "" {
		r.warnOverridden(entry.Name, owner)
		r.channel.PendingBundles = append(r.channel.PendingBundles, entry.Name)
		return nil
	}
	state, err := r.records.State(entry.Name)
	if err != nil {
		return err
	}
	if refusal := r.add(entry, state, r.channel.BlockedReason); refusal != nil {
		r.refuse(entry.Name, state, refusal)
	}
	return nil
}

// configOwner is what ownerOf returns for a bundle of the config.
const configOwner = "the config"

// ownerOf returns the config, or the other channel, that already has a bundle of that name; or "".
func (r *channelResolver) ownerOf(name string) string {
	if b := r.site.Bundle(name); b != nil {
		return cmp.Or(b.Delivery.Channel, configOwner)
	}
	if refusal := r.site.Refusal(name); refusal != nil {
		return refusal.Channel
	}
	return ""
}

func (r *channelResolver) warnOverridden(name, owner string) {
	message := fmt.Sprintf("the channel's entry for %s is ignored, because %s has a bundle with the same name",
		name, owner)
	hint := "keep the entry for " + name + " in only one of the two channels"
	if owner == configOwner {
		hint = "to get " + name + " from the channel, delete its entry from the config; " +
			"to keep the entry's other settings as local overrides, delete only its url"
	}
	warning := problem.New(problem.Overridden, message).WithHint(hint)
	r.channel.Warnings = append(r.channel.Warnings, warning)
}

func (r *channelResolver) refuse(name string, state store.State, refusal *problem.Problem) {
	r.site.Refusals = append(r.site.Refusals, Refusal{name, r.channel.URL(), refusal})
	r.keepRunning(name, state, "the bundle's entry in the channel is refused")
}

// keepRunning has a bundle that runs go on under its last entry, and start nothing new.
func (r *channelResolver) keepRunning(name string, state store.State, blockedReason string) {
	if last := r.lastEntry(name); last.Name != "" && slices.Contains(r.record.KeptBundles, name) {
		_ = r.add(last, state, blockedReason) // if the last entry is refused too, the bundle is an orphan
	}
}

// lastEntry returns the entry under which a bundle last ran, or the zero value.
func (r *channelResolver) lastEntry(name string) (entry channel.Entry) {
	_ = json.Unmarshal(r.record.LastEntries[name], &entry) // there may be none
	return entry
}

// add adds the bundle of an entry, or returns why the entry cannot be used.
func (r *channelResolver) add(entry channel.Entry, state store.State, blockedReason string) *problem.Problem {
	digests := []string{state.Good.Release.Digest, state.Attempt.Release.Digest}
	if state.Attempt.Rollback {
		digests = digests[1:]
	}
	inRollout := entry.Rollout.Takes(r.site.Name(), digests...)
	awaitsRollout := entry.Rollout != nil && !inRollout
	if awaitsRollout && blockedReason == "" {
		r.addStaged(entry)
	}
	if awaitsRollout && entry.Flaw == nil && entry.URL == "" {
		r.channel.PendingBundles = append(r.channel.PendingBundles, entry.Name)
		return nil
	}
	b, refusal := r.parse(entry, inRollout)
	if refusal == nil {
		refusal = r.checkCycles(b)
	}
	if refusal == nil {
		b.BlockedReason = blockedReason
		r.site.Bundles = append(r.site.Bundles, b)
	}
	return refusal
}

// checkCycles refuses a bundle that would close a cycle of dependencies.
func (r *channelResolver) checkCycles(added Bundle) *problem.Problem {
	if len(added.DependsOn) == 0 {
		return nil
	}
	var all []config.Bundle
	for i := range r.site.Bundles {
		all = append(all, r.site.Bundles[i].Bundle)
	}
	return config.RefusalOf(config.CheckCycles(append(all, added.Bundle)))
}

// addStaged adds the bundle as it will be when its rollout reaches this site.
func (r *channelResolver) addStaged(entry channel.Entry) {
	if b, refusal := r.parse(entry, true); refusal == nil && !b.IsDryRun() {
		r.site.Staged = append(r.site.Staged, b)
	}
}

func (r *channelResolver) parse(entry channel.Entry, inRollout bool) (Bundle, *problem.Problem) {
	delivery := Delivery{Channel: r.channel.URL(), Sequence: r.record.Sequence, Entry: entry, InRollout: inRollout}
	if all := r.document.Entry(entry.Name); all != nil && len(all.Others) > 0 {
		delivery.Choice = store.Choice{Selector: entry.Selector, Values: r.ownValuesSum()}
	}
	if inRollout {
		entry.URL = entry.Rollout.URL
	}
	settings, refusal := r.site.Config.ParseEntry(r.settings, entry, r.values)
	b := Bundle{Bundle: settings, Delivery: delivery}
	b.useKeyList(r.listed)
	return b, refusal
}
