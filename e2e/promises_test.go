package e2e

import (
	"encoding/json"
	"flag"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

var promise = flag.Bool("promise", false, "add what is new to testdata/promises")

func published(t *testing.T, name string) string {
	return contents(t, filepath.Join(testenv.Root(), name))
}

// commandLines reads the reference, which another test holds against the program.
func commandLines(t *testing.T) (lines []string) {
	for _, section := range strings.Split(published(t, "docs/reference/commands.md"), "\n## ")[1:] {
		name, _, _ := strings.Cut(section, "\n")
		usage := regexp.MustCompile(`(?m)^    (tender .*)`)
		lines = append(lines, strings.TrimSuffix(usage.FindStringSubmatch(section)[1], " [flags]"))
		flagRow := regexp.MustCompile("(?m)^\\| `(?:(-\\w), )?(--[\\w-]+)( \\S+)?`")
		for _, row := range flagRow.FindAllStringSubmatch(section, -1) {
			for _, spelling := range slices.DeleteFunc(row[1:3], func(s string) bool { return s == "" }) {
				lines = append(lines, "tender "+name+" "+spelling+map[bool]string{true: " VALUE"}[row[3] != ""])
			}
		}
	}
	return lines
}

// metricLines has the routes, and each metric with each of its labels.
func metricLines(t *testing.T) (lines []string) {
	fleetRows := regexp.MustCompile("(?m)^\\| `tender_fleet_.*\n").
		FindAllString(published(t, "docs/reference/watch.md"), -1)
	tables := published(t, "docs/reference/monitoring.md") + strings.Join(fleetRows, "")
	tableRow := regexp.MustCompile("(?m)^\\| `(\\S+)` \\|(?:([^|\n]*)\\|.*|[^|\n]*)\\|$")
	for _, row := range tableRow.FindAllStringSubmatch(tables, -1) {
		lines = append(lines, row[1])
		for _, label := range regexp.MustCompile(`\w+`).FindAllString(row[2], -1) {
			lines = append(lines, row[1]+" "+label)
		}
	}
	return lines
}

// schemaLines has each key with its types, its values and its default.
func schemaLines(path string, raw json.RawMessage) (lines []string) {
	var s struct {
		Type, Enum                  []string
		Description                 string
		Ref                         string `json:"$ref"`
		Properties, Definitions     map[string]json.RawMessage
		AllOf, AnyOf                []json.RawMessage
		Items, AdditionalProperties json.RawMessage
	}
	if json.Unmarshal(raw, &s) != nil {
		return nil // it is absent, or false
	}
	for _, form := range slices.Concat(s.Type, s.Enum, strings.Fields(s.Ref),
		regexp.MustCompile("^Default: `[^`]*`").FindAllString(s.Description, 1)) {
		lines = append(lines, path+" "+form)
	}
	for key, inner := range s.Properties {
		lines = append(lines, schemaLines(path+"."+key, inner)...)
	}
	for key, inner := range s.Definitions {
		lines = append(lines, schemaLines(key, inner)...)
	}
	for _, inner := range slices.Concat(s.AllOf, s.AnyOf) {
		lines = append(lines, schemaLines(path, inner)...)
	}
	return slices.Concat(lines, schemaLines(path+"[]", s.Items), schemaLines(path+".*", s.AdditionalProperties))
}

func TestPromisesAreKept(t *testing.T) {
	t.Parallel()
	c := compile(t)
	for name, now := range map[string][]string{
		"api": c.api(), "json": c.jsonFields(), "commands": commandLines(t),
		"config":  schemaLines("config", json.RawMessage(published(t, "packaging/config.schema.json"))),
		"codes":   constantsOf(must(c.Import(module+"internal/base/problem")), types.Typ[types.UntypedString]),
		"metrics": metricLines(t),
	} {
		require.NotEmpty(t, now, name)
		file := filepath.Join("testdata/promises", name+".txt")
		promised := strings.FieldsFunc(contents(t, file), func(c rune) bool { return c == '\n' })
		lacking := func(lines, in []string) []string {
			return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(in, line) })
		}
		assert.Empty(t, lacking(promised, now), "%s has these, and programs may depend on them", file)
		if *promise {
			all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, now))))
			require.NoError(t, os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o644))
		} else {
			assert.Empty(t, lacking(now, promised),
				"these are new; if they are meant for good, `make docs` adds them to %s", file)
		}
	}
}
