package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file turns a command into the sections that its help, its man page and docs/reference/commands.md share.

// section is a list of flags or exit codes under a heading.
type section struct {
	title   string
	entries []entry
}

// entry is a flag's spelling or an exit code, with its meaning.
type entry struct{ name, meaning string }

// flagGroup is the heading under which a flag is listed.
type flagGroup string

const (
	generalFlags    flagGroup = "Flags"
	chartFlags      flagGroup = "Helm chart flags"
	watchFlags      flagGroup = "Watch and notification flags"
	connectionFlags flagGroup = "Connection flags"
)

// groupAnnotation is the key of a flag's annotation that has its flagGroup.
const groupAnnotation = "tender-group"

// groupFlags moves flags out of generalFlags. The flags must exist.
func groupFlags(cmd *cobra.Command, group flagGroup, names ...string) {
	for _, name := range names {
		_ = cmd.Flags().SetAnnotation(name, groupAnnotation, []string{string(group)}) // A test checks the groups.
	}
}

// flagSections returns a section for each group in which the command has a flag.
func flagSections(cmd *cobra.Command) []section {
	entries := map[flagGroup][]entry{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			group := cmp.Or(flagGroup(cmp.Or(f.Annotations[groupAnnotation]...)), generalFlags)
			entries[group] = append(entries[group], describeFlag(f))
		}
	})
	var sections []section
	for _, group := range []flagGroup{generalFlags, chartFlags, watchFlags, connectionFlags} {
		if len(entries[group]) > 0 {
			sections = append(sections, section{string(group), entries[group]})
		}
	}
	return sections
}

// describeFlag returns a flag's spelling, such as "-c, --config FILE", and its description with the default.
// A switch is spelled without a value, although --switch=false parses too.
func describeFlag(f *pflag.Flag) entry {
	placeholder, usage := pflag.UnquoteUsage(f)
	spelling := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(placeholder))
	if f.Shorthand != "" {
		spelling = "-" + f.Shorthand + ", " + spelling
	}
	if value := defaultOf(f); value != "" {
		usage += " (default: " + value + ")"
	}
	return entry{spelling, usage}
}

// defaultOf returns a flag's default as a user would type it, or "" for a zero value.
func defaultOf(f *pflag.Flag) string {
	value := f.DefValue
	if _, isList := f.Value.(pflag.SliceValue); isList {
		return strings.Trim(value, "[]")
	}
	if slices.Contains([]string{"false", "0", "0s"}, value) {
		return ""
	}
	if f.Value.Type() == "duration" && strings.HasSuffix(value, "m0s") {
		return strings.TrimSuffix(value, "0s")
	}
	return value
}

// exitCodes has the meaning of each exit code. It is a command's Annotations, which cobra leaves to the program.
type exitCodes = map[string]string

// exitCodeSection has no entries for a command that has only the usual exit codes.
func exitCodeSection(cmd *cobra.Command) section {
	s := section{title: "Exit codes"}
	for _, code := range slices.Sorted(maps.Keys(cmd.Annotations)) {
		s.entries = append(s.entries, entry{code, cmd.Annotations[code]})
	}
	return s
}
