package publisher

import (
	"context"
	"errors"
	"fmt"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/trust/cosign"
)

// ErrBehind means that a site has had a later state than the newest in the registry.
var ErrBehind = errors.New("the registry has lost a state of the channel")

// stalenessCheck detects a registry that has lost a state, as after a restore from a backup. If the publisher
// kept building on the old state, its sequence would at last pass that of the sites, and could undo a halt.
type stalenessCheck struct {
	reader  reader
	reports ReportReader
	// hasIfSequence says that the user has named the newest sequence, so that no reports need to be read.
	hasIfSequence bool
}

// run reads the sites' reports, and compares them with state.
func (c stalenessCheck) run(ctx context.Context, state State) error {
	if c.hasIfSequence || state.Document == nil || state.Document.Publisher.Reports == "" {
		return nil
	}
	from := state.Document.Publisher.Reports
	sites, err := c.reports(ctx, from, nil)
	if err != nil {
		cause := problem.From(err, problem.SourceUnreachable)
		return problem.New(cause.Code, "the sites' reports tell whether the channel is up to date: "+cause.Message).
			WithHint(fmt.Sprintf("let this login read %s, and create that repository if no site has reported yet; "+
				"or, if sequence %d is the newest, pass --if-sequence %[2]d", from, state.Sequence()))
	}
	return c.compare(ctx, state, sites)
}

// compare fails if one of the sites has had a later state than the given one.
func (c stalenessCheck) compare(ctx context.Context, state State, sites []*overview.Site) error {
	signers := cosign.Fingerprints(c.reader.keys...)
	site, sequence := overview.Ahead(sites, c.reader.ref.String(), state.Sequence(), state.Digest, signers)
	if site == "" {
		return nil
	}
	newest, err := c.reader.current(ctx)
	if err != nil {
		return err
	}
	if newest.Digest != state.Digest {
		return movedError("and a site has that state")
	}
	err = fmt.Errorf("%w: %s has had sequence %d, and the newest there is another state with sequence %d",
		ErrBehind, site, sequence, state.Sequence())
	return problem.WithHint(err, fmt.Sprintf("replace it with `tender channel push --sequence %d`; "+
		"if that report is false, push with --if-sequence %d", sequence+1, state.Sequence()))
}
