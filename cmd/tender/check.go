package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender-edge/tender/cmd/tender/internal/preview"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
)

type checkOptions struct {
	siteList string
	preview  previewFlags
	output   format
}

func newCheckCommand(c *console) *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check DIR|FILE|-|oci://REF",
		Short: "Render a bundle for every site, and group the failures",
		Long: `Each YAML, JSON or .env file in --sites and below it is one site, named by its variable name or
else by the file. In a CSV each row is one, and its columns are its values. A site's values go
over those of --var-file, and under those of --var. Without --sites it checks one site, as
"tender render" would.

It finds what a site would refuse before it asks its API server. With no decryption key,
stand-ins take the place of encrypted values. It exits with 1 if a site fails.`,
		Example: lines(
			"tender check ./manifests --sites ./sites",
			"tender check . --sites ./sites --path 'overlays/${{site.region}}'",
			"tender check oci://registry.example.com/apps/pos:1.8.0 --sites ./sites --config config.yaml -o json",
		),
		Args: argCount(1, 1),
		RunE: c.action(o.run),
	}
	cmd.Flags().StringVar(&o.siteList, "sites", "", "the sites to check: "+siteListUsage)
	o.preview.addFlags(cmd)
	o.output.addFlag(cmd)
	return cmd
}

func (o *checkOptions) run(ctx context.Context, c *console, args []string) error {
	options := o.preview.options(c)
	if o.preview.flags.Changed("sites") && (o.siteList == "" || options.Site != "") {
		return problem.Usage("--sites needs a folder or a file, and cannot go with --site", "")
	}
	result, err := preview.Check(ctx, options, args[0], o.siteList, func(done, total int) {
		c.progress.Show(fmt.Sprintf("checked %d of %d sites", done, total))
	})
	c.clearProgress()
	if err != nil {
		return err
	}
	if err := show(c, o.output, result, printCheckResult); err != nil {
		return err
	}
	if result.Passed < result.Sites {
		return exitFailure
	}
	return nil
}

// maxFailuresShown limits the text output. JSON has all failures.
const maxFailuresShown = 20

func printCheckResult(p term.Printer, result preview.CheckResult) {
	for _, f := range result.Failures[:min(len(result.Failures), maxFailuresShown)] {
		message := f.Message
		if f.Object != "" {
			message = f.Object + ": " + message
		}
		p.Line(p.Paint(term.Red, term.Plural(len(f.Sites), "site")+": "), term.Safe(message))
		if f.Hint != "" {
			p.Line(p.Paint(term.Dim, "  hint: "), term.Safe(f.Hint))
		}
		sites, more := firstFew(f.Sites)
		p.Line("  ", term.Safe(strings.Join(sites, ", ")), more, "\n")
	}
	if more := len(result.Failures) - maxFailuresShown; more > 0 {
		p.Line(fmt.Sprintf("There are %d more causes; -o json has them all.", more))
	}
	if result.Undecrypted {
		p.Line("Encrypted values were not checked; --decryption-key does that.")
	}
	p.Line(fmt.Sprintf("%d of %s passed.", result.Passed, term.Plural(result.Sites, "site")))
}
