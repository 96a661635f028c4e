package main

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/audit"
	"github.com/tender-edge/tender/cmd/tender/internal/keyfile"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/trust/provenance"
)

type provenanceOptions struct {
	siteFlags
	keys                     []string
	verify                   bool
	exportDir, fromDir, head string
}

func newProvenanceCommand(c *console) *cobra.Command {
	var o provenanceOptions
	cmd := &cobra.Command{
		Use:   "provenance NAME",
		Short: "List, verify or export the signed records of what was applied",
		Long: `Each release that has written to the cluster gets a record, signed with the site's key and chained
to the one before. The last 100 are kept. With --verify it exits with 1 if one was altered, or is missing.`,
		Example: lines(
			"tender provenance pos --verify",
			"tender provenance pos --export audit",
			"tender provenance pos --from audit --verify --key keys/shop-0421.pub",
		),
		Args:              argCount(1, 1),
		ValidArgsFunction: completeBundleName,
		RunE:              c.action(o.run),
	}
	o.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.verify, "verify", false, "check each signature, and the chain")
	flags.StringArrayVar(&o.keys, "key", nil,
		"a `file` with the site's public key (default this box's own); may be repeated")
	flags.StringVar(&o.head, "head", "", "the `digest` that the chain must end at, as a report has it")
	addFolderFlag(cmd, &o.exportDir, "export", "write each record into this `folder`, as NAME-NUMBER.json")
	addFolderFlag(cmd, &o.fromDir, "from", "read the records from such a `folder`, on any machine")
	return cmd
}

func (o *provenanceOptions) run(ctx context.Context, c *console, args []string) error {
	found, err := o.read(ctx, c, args[0])
	if err == nil && o.exportDir != "" {
		err = audit.Export(o.exportDir, found)
	}
	if err != nil {
		return err
	}
	// The records are printed even if they fail the verification.
	var verifyErr error
	if o.verify || len(o.keys) > 0 || o.head != "" {
		trusted, err := o.trustedKeys(c)
		if err != nil {
			return err
		}
		verifyErr = provenance.Verify(found.Records, trusted, cmp.Or(o.head, found.Head))
		found.Verified = new(verifyErr == nil)
	}
	if err := show(c, o.output, found, printProvenance); err != nil {
		return err
	}
	return verifyErr
}

func (o *provenanceOptions) read(ctx context.Context, c *console, name string) (status.Provenance, error) {
	if o.fromDir != "" {
		return audit.Read(o.fromDir, name)
	}
	return o.config.client(c).Provenance(ctx, name)
}

func (o *provenanceOptions) trustedKeys(c *console) ([]crypto.PublicKey, error) {
	if o.keys != nil {
		return keyfile.LoadPublic(o.keys)
	}
	if o.fromDir != "" {
		return nil, problem.Usage("exported records need the site's key",
			"pass --key with what `tender site-key` printed")
	}
	file, err := o.config.client(c).SiteKeyFile()
	if err != nil {
		return nil, err
	}
	return keyfile.LoadPublic([]string{file})
}

func printProvenance(p term.Printer, found status.Provenance) {
	if len(found.Records) == 0 {
		p.Line(term.Safe(found.Name), " has no records.")
		return
	}
	var rows [][]term.Cell
	for _, record := range slices.Backward(found.Records) {
		rows = append(rows, recordRow(record))
	}
	p.Table([]string{"RECORD", "FINISHED", "KIND", "VERSION", "DIGEST", "SIGNER", "CHANNEL", "OUTCOME"}, rows)
	if found.Verified == nil || !*found.Verified {
		return
	}
	first := found.Records[0].Number
	last := found.Records[len(found.Records)-1].Number
	p.Line("\n", p.Paint(term.Green, "Verified"),
		fmt.Sprintf(": records %d to %d are signed, and form a chain.", first, last))
	if first > 1 {
		p.Line("Those before them are not here.")
	}
}

func recordRow(r provenance.Record) []term.Cell {
	var sequence string
	if r.Channel.URL != "" {
		sequence = strconv.FormatUint(r.Channel.Sequence, 10)
	}
	signer := shortDigest(cmp.Or(r.Artifact.Signers...))
	return []term.Cell{
		plain(strconv.FormatUint(r.Number, 10)), plain(r.FinishedAt.Format(time.RFC3339)), plain(r.Kind),
		orDash(r.Artifact.Version), plain(shortDigest(r.Artifact.Digest)), plain(cmp.Or(signer, "none")),
		orDash(sequence), styled(r.Outcome),
	}
}
