package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
)

// writeManPages writes tender.1, and a page for each command.
// It does not use cobra/doc, which would link a Markdown converter into the daemon.
func writeManPages(root *cobra.Command, dir string) error {
	pages := map[string]string{manPageName(root): overviewManPage(root)}
	for _, cmd := range leafCommands(root) {
		pages[manPageName(cmd)] = commandManPage(cmd)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, page := range pages {
		// The date is left empty, so that two builds of one commit are identical.
		header := fmt.Sprintf(`.TH %s 1 "" "tender %s" "tender manual"`, strings.ToUpper(name), version.String())
		content := header + "\n.nh\n.ad l\n" + page
		if err := os.WriteFile(filepath.Join(dir, name+".1"), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func manPageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func overviewManPage(root *cobra.Command) string {
	page := manNameSection(root) +
		".SH SYNOPSIS\n.B tender\nCOMMAND [flags]\n" +
		".SH DESCRIPTION\n" + roffParagraphs(root.Long) +
		".SH COMMANDS\n"
	for _, group := range root.Groups() {
		page += ".SS " + group.Title + "\n"
		for _, cmd := range commandsInGroup(root, group) {
			page += roffDefinition(manPageName(cmd)+"(1)", cmd.Short+".")
		}
	}
	return page + ".SH FILES\n" +
		roffDefinition(config.DefaultFile, "The config, unless TENDER_CONFIG names another.") +
		roffDefinition(config.DefaultStateDir, "The state folder.") +
		roffDefinition("/usr/share/doc/tender", "The rest of the manual.") +
		manExamplesSection(root)
}

func commandManPage(cmd *cobra.Command) string {
	page := manNameSection(cmd) +
		".SH SYNOPSIS\n" + roffParagraphs(cmd.UseLine()) +
		".SH DESCRIPTION\n" + roffParagraphs(strings.TrimSpace(cmd.Short+".\n\n"+cmd.Long))
	if cmd.HasAvailableFlags() {
		page += ".SH OPTIONS\n"
	}
	for _, f := range visibleFlags(cmd) {
		page += roffDefinition(describeFlag(f))
	}
	return page + manExamplesSection(cmd) + ".SH SEE ALSO\n.BR tender (1)\n"
}

func manNameSection(cmd *cobra.Command) string {
	return ".SH NAME\n" + roffParagraphs(manPageName(cmd)+" - "+cmd.Short)
}

func manExamplesSection(cmd *cobra.Command) string {
	return ".SH EXAMPLES\n.nf\n" + roffParagraphs(cmd.Example) + ".fi\n"
}

// roffEscape keeps roff from reading text as markup. A line that starts with . or ' would be a request.
func roffEscape(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "…", "...").Replace(text)
	return regexp.MustCompile(`(?m)^[.']`).ReplaceAllString(text, `\&$0`)
}

func roffParagraphs(text string) string {
	return strings.ReplaceAll(roffEscape(text), "\n\n", "\n.PP\n") + "\n"
}

func roffDefinition(name, meaning string) string {
	return ".TP\n\\fB" + roffEscape(name) + "\\fR\n" + roffParagraphs(meaning)
}

func visibleFlags(cmd *cobra.Command) []*pflag.Flag {
	var flags []*pflag.Flag
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			flags = append(flags, f)
		}
	})
	return flags
}

// describeFlag returns a flag's spelling, such as "-c, --config FILE", and its description with the default.
func describeFlag(f *pflag.Flag) (spelling, usage string) {
	placeholder, usage := pflag.UnquoteUsage(f)
	spelling = strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(placeholder))
	if f.Shorthand != "" {
		spelling = "-" + f.Shorthand + ", " + spelling
	}
	if !slices.Contains([]string{"", "false", "[]", "0s"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return spelling, usage
}
