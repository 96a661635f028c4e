package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/site/policy"
)

// describeAction returns a phrase such as "retry pos 1.8.0 at shop-0421".
func describeAction(a channel.Action) string {
	words := []string{string(a.Verb), a.Bundle, cmp.Or(a.Version, shortDigest(a.Revision))}
	if a.To != "" {
		words = append(words, "to", a.To)
	}
	words = append(words, "at", cmp.Or(a.Site, "the sites that match "+a.Selector))
	if !a.Until.IsZero() {
		words = append(words, "until", a.Until.Format(time.RFC3339))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func printDryRunAction(p term.Printer, a dispatch.Progress) {
	p.Line("Dry run: would publish the action ", term.Safe(describeAction(a.Action)), ".")
}

func printSentAction(p term.Printer, a dispatch.Progress) {
	p.Line("Published the action ", a.ID, ": ", term.Safe(describeAction(a.Action)), ".")
	if a.State == dispatch.Unreported {
		p.Line("The site has no report. `tender status -o json` at the site shows the outcome.")
	} else {
		p.Line("Sites receive it with their next poll. To see the outcome, run `tender site list`.")
	}
}

func printCancelledAction(p term.Printer, a dispatch.Progress) {
	p.Line("Cancelled the action ", a.ID, ": ", term.Safe(describeAction(a.Action)), ".")
	if len(a.Results) > 0 {
		p.Line("That does not undo it at the sites that have received it:")
		printActionResults(p, a)
	}
}

func printActionResults(p term.Printer, a dispatch.Progress) {
	var rows [][]term.Cell
	for _, r := range a.Results {
		rows = append(rows, []term.Cell{plain(r.Site), styled(r.Outcome), plain(r.Message)})
	}
	if len(rows) > 0 {
		p.Table([]string{"SITE", "OUTCOME", "MESSAGE"}, rows)
	} else {
		p.Line("No site has reported the action.")
	}
	if len(a.Awaited) > 0 && a.State == dispatch.Pending {
		p.Line("These sites have not received the action yet: ", term.Safe(listFirstFew(a.Awaited)))
	}
	if len(a.Ignored) > 0 {
		p.Line("These sites ignore actions until you upgrade tender there: ", term.Safe(listFirstFew(a.Ignored)))
	}
	if a.Selector != "" && a.State == dispatch.Pending {
		p.Line("A site that matches the selector and is offline runs the action when it is back.")
	}
}

func printActionList(p term.Printer, list actionList) {
	if len(list.Actions) == 0 {
		p.Line("There are no actions.")
		return
	}
	var rows [][]term.Cell
	for _, a := range list.Actions {
		outcome, message := summarizeResults(a)
		rows = append(rows, []term.Cell{
			plain(a.ID), plain(term.Ago(a.IssuedAt, time.Now())), plain(describeSigners(a)),
			plain(describeAction(a.Action)), outcome, orDash(a.Reason), plain(message),
		})
	}
	p.Table([]string{"ID", "SENT", "SIGNER", "ACTION", "OUTCOME", "REASON", "MESSAGE"}, rows)
}

func describeSigners(a dispatch.Progress) string {
	var short []string
	for _, signer := range a.Signers {
		short = append(short, shortDigest(signer))
	}
	if !a.Verified {
		return strings.Join(short, ", ") + " (not verified)"
	}
	return strings.Join(short, ", ")
}

// summarizeResults returns one site's outcome and message, or the number of sites with each outcome.
func summarizeResults(a dispatch.Progress) (outcome term.Cell, message string) {
	switch {
	case len(a.Results) == 0 && len(a.Ignored) > 0:
		return plain("Ignored"), "tender is too old at " + listFirstFew(a.Ignored)
	case len(a.Results) == 0:
		return styled(a.State), ""
	case a.Site != "":
		return styled(a.Results[0].Outcome), a.Results[0].Message
	}
	counts := map[policy.ActionOutcome]int{}
	for _, r := range a.Results {
		counts[r.Outcome]++
	}
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
	}
	if len(a.Ignored) > 0 {
		parts = append(parts, fmt.Sprintf("%d too old for actions", len(a.Ignored)))
	}
	return styled(a.State), strings.Join(parts, ", ")
}
