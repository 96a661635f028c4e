package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const module = "github.com/tender-edge/tender"

// sbom is CycloneDX.
type sbom struct {
	Format   string `json:"bomFormat"`
	Spec     string `json:"specVersion"`
	Version  int    `json:"version"`
	Metadata struct {
		Timestamp time.Time `json:"timestamp"`
		Component component `json:"component"`
	} `json:"metadata"`
	Components []component `json:"components"`
}

type component struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	Version string `json:"version"`
	URL     string `json:"purl"`
}

func goModule(kind, path, version string) component {
	return component{kind, path, version, "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")}
}

// writeSBOM lists what the binary itself says is linked into it.
func (r *release) writeSBOM(suffix, binary string, application component) error {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return err
	}
	s := sbom{Format: "CycloneDX", Spec: "1.5", Version: 1}
	s.Components = []component{goModule("library", "stdlib", strings.TrimPrefix(info.GoVersion, "go"))}
	s.Metadata.Timestamp = r.time
	s.Metadata.Component = application
	for _, dependency := range info.Deps {
		s.Components = append(s.Components, goModule("library", dependency.Path, dependency.Version))
	}
	return os.WriteFile(r.path(suffix), encode(s), 0o644)
}

var legalName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)(\.md|\.txt|\.mit)?$`)

// linkedModules returns a line "PATH FOLDER" for each module that a program links on any of the systems.
func linkedModules(source, pkg string, systems []string) ([]string, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
	var lines []string
	for _, goos := range systems {
		cmd := exec.Command("go", "list", "-deps", "-f", format, pkg)
		cmd.Dir = source
		cmd.Env = slices.Concat(os.Environ(), fixedEnv, []string{"GOOS=" + goos})
		out, err := run(cmd)
		if err != nil {
			return nil, err
		}
		lines = slices.AppendSeq(lines, strings.Lines(string(out)))
	}
	slices.Sort(lines)
	return slices.Compact(lines), nil
}

// notices returns the licences of the linked modules, which must be distributed with the binary.
func notices(source, pkg string, systems ...string) (text []byte, err error) {
	modules, err := linkedModules(source, pkg, systems)
	if err != nil {
		return nil, err
	}
	for _, line := range modules {
		path, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		before := len(text)
		for _, entry := range entries {
			if legalName.MatchString(entry.Name()) {
				content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return nil, err
				}
				text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", path, entry.Name(), content)
			}
		}
		if err != nil || len(text) == before {
			return nil, fmt.Errorf("found no licence of %s in %s", path, dir)
		}
	}
	return text, nil
}
