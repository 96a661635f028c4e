package publisher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/render/variables"
)

// VerifiedSite returns a site whose report has the signature of the site's enrolled key.
func (d Dispatcher) VerifiedSite(ctx context.Context, name string) (*overview.Site, error) {
	_, site, err := d.Site(ctx, name)
	if err == nil && !site.Verified {
		err = fmt.Errorf("the site %s is %s: no key is recorded for it", name, overview.Unenrolled)
		return nil, problem.WithHint(err,
			"run `tender channel advance` or `tender channel accept` to record the key in its report")
	}
	return site, err
}

// EncryptFor returns a value as text that only a verified site's machine can read.
func EncryptFor(site *overview.Site, value []byte) (string, error) {
	switch {
	case site.SharesKeyWith != "":
		err := fmt.Errorf("the sites %s and %s have the same site key, so both could read the value",
			site.Name(), site.SharesKeyWith)
		return "", problem.WithHint(err, "if one is a clone of the other's disk, give it new keys: "+
			"see docs/reference/install.md; if the site was renamed, forget the key of its old name")
	case site.Recipient == "":
		return "", problem.WithHint(fmt.Errorf("the report of the site %s has no age recipient", site.Name()),
			"upgrade tender on the site, check that its disk is writable, and wait for its next report")
	}
	token, err := variables.Encrypt(value, site.Recipient)
	if err != nil {
		return "", fmt.Errorf("the report of the site %s: %w", site.Name(), err)
	}
	return token.String(), nil
}

// maxNamedSites keeps a note short in a large fleet.
const maxNamedSites = 5

// encryptionNotes warns of the sites that will refuse what a push gives them, as far as their reports tell.
func encryptionNotes(url string, next *channel.Document, sites []*overview.Site) (notes []string) {
	if !next.HasEncryptedValues() {
		return nil
	}
	var outdated []string
	for _, site := range sites {
		if !site.Follows(url) {
			continue
		}
		if site.Recipient == "" {
			outdated = append(outdated, site.Name())
		} else if names := unreadable(next.Sites[site.Name()], site.Recipient); len(names) > 0 {
			notes = append(notes, fmt.Sprintf("Warning: the site %s cannot decrypt these values, which were "+
				"encrypted for another machine: %s. Encrypt them again with `tender site encrypt`.",
				site.Name(), strings.Join(names, ", ")))
		}
	}
	if len(outdated) > 0 {
		notes = append(notes, fmt.Sprintf("Warning: a tender that is too old for encrypted values refuses this "+
			"whole channel, and keeps what runs. Upgrade tender on %s, such as %s.",
			term.Plural(len(outdated), "site"), strings.Join(outdated[:min(len(outdated), maxNamedSites)], ", ")))
	}
	return notes
}

// unreadable returns the variables that have a part which is encrypted for another recipient.
func unreadable(values variables.Set, recipient string) []string {
	isForOther := func(t variables.Token) bool { return !t.IsFor(recipient) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool {
		return !slices.ContainsFunc(variables.Tokens(values[name]), isForOther)
	})
}
