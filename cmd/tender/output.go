package main

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/convert"
	"github.com/tender-edge/tender/cmd/tender/internal/explain"
	conversion "github.com/tender-edge/tender/cmd/tender/internal/migration/output"
	"github.com/tender-edge/tender/cmd/tender/internal/preview"
	"github.com/tender-edge/tender/cmd/tender/internal/publish"
	"github.com/tender-edge/tender/cmd/tender/internal/vendoring"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/fleet/dispatch"
	"github.com/tender-edge/tender/internal/fleet/plan"
	"github.com/tender-edge/tender/internal/fleet/publisher"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/site/support"
)

// format is the value of --output.
type format string

const (
	asText format = "text"
	asJSON format = "json"
	// asCSV is only for `tender fleet`.
	asCSV format = "csv"
)

func (f *format) addFlag(cmd *cobra.Command) {
	*f = asText
	cmd.Flags().VarP(f, "output", "o", "the output `format`: text or json")
	completeFlag(cmd, "output", string(asText), string(asJSON))
}

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	*f = format(value)
	if *f != asText && *f != asJSON {
		return errors.New("use text or json")
	}
	return nil
}

// output lists the types that commands print as JSON. The test of promises reads this list.
type output interface {
	status.Site | status.History | status.Run | status.Diff | status.Deletion | status.Provenance | status.Import |
		doctor.Report | support.Build | convert.Result | objectList | preview.CheckResult |
		publish.Pushed | publish.Exported | published | publisher.Advanced | accepted | explain.Entry | explain.List |
		plan.Plan | pushedChannel | dispatch.Progress | dispatch.Details | actionList | vendoring.Result |
		conversion.Report
}

// show prints value as JSON, or calls printText.
func show[T output](c *console, f format, value T, printText func(term.Printer, T)) error {
	if f != asJSON {
		printText(c.out, value)
		return nil
	}
	encoder := json.NewEncoder(term.JSONWriter{Out: c.out})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
