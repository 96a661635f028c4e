package output

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/site/config"
)

// entry is an item of bundles in a channel file.
type entry struct {
	Name            string                  `yaml:"name"`
	URL             string                  `yaml:"url"`
	Selector        string                  `yaml:"selector,omitempty"`
	DryRun          string                  `yaml:"dryRun,omitempty"`
	Path            string                  `yaml:"path,omitempty"`
	Namespace       string                  `yaml:"namespace,omitempty"`
	CreateNamespace bool                    `yaml:"createNamespace,omitempty"`
	ServiceAccount  string                  `yaml:"serviceAccount,omitempty"`
	DependsOn       []string                `yaml:"dependsOn,omitempty,flow"`
	Wait            bool                    `yaml:"wait"`
	Timeout         string                  `yaml:"timeout,omitempty"`
	HealthChecks    []migration.HealthCheck `yaml:"healthChecks,omitempty"`
	Prune           *bool                   `yaml:"prune,omitempty"`
	Propagation     string                  `yaml:"prunePropagation,omitempty"`
	Drift           string                  `yaml:"drift,omitempty"`
	IgnoreFields    []fieldRule             `yaml:"ignoreFields,omitempty"`
	Substitute      render.Substitution     `yaml:"substitute,omitempty"`
	Helm            helmSettings            `yaml:"helm,omitempty"`
	Variables       map[string]string       `yaml:"variables,omitempty"`
}

type helmSettings struct {
	ReleaseName string `yaml:"releaseName,omitempty"`
}

type fieldRule struct {
	Group     string   `yaml:"group,omitempty"`
	Kind      string   `yaml:"kind,omitempty"`
	Namespace string   `yaml:"namespace,omitempty"`
	Name      string   `yaml:"name,omitempty"`
	Paths     []string `yaml:"paths,flow"`
}

// values are the top-level keys of a channel file that hold values.
type values struct {
	Variables map[string]string            `yaml:"variables,omitempty"`
	Sites     map[string]map[string]string `yaml:"sites,omitempty"`
}

func toYAML[T []entry | values | siteConfig | map[string]string](content T) []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = errors.Join(encoder.Encode(content), encoder.Close()) // texts and booleans always encode
	return out.Bytes()
}

// entryOf returns a list with the bundle's entry.
func (d *draft) entryOf(b *migration.Bundle) []byte {
	e := entry{
		Name: b.Name, URL: d.options.urlOf(b.Name), Selector: b.Selector, Path: b.Path,
		Namespace: b.Namespace, CreateNamespace: b.CreateNamespace, ServiceAccount: b.ServiceAccount,
		DependsOn: b.DependsOn, Wait: true, Timeout: b.Timeout, HealthChecks: b.HealthChecks,
		Drift: b.Drift, Substitute: b.Substitute, Variables: b.Variables,
		Propagation: b.PrunePropagation, Helm: helmSettings{b.ReleaseName},
	}
	if b.IsDryRun {
		e.DryRun = "server"
	}
	if b.KeepsRemovedObjects {
		e.Prune = new(false)
	}
	for _, rule := range b.IgnoreFields {
		e.IgnoreFields = append(e.IgnoreFields, fieldRule(rule))
	}
	return toYAML([]entry{e})
}

func (d *draft) channelFile() ([]byte, error) {
	file := bytes.NewBufferString("# The sites' bundles and values. publish.sh publishes this file.\n")
	if len(d.Variables)+len(d.Sites) > 0 {
		file.Write(toYAML(values{d.Variables, d.Sites}))
	}
	file.WriteString("bundles:")
	if len(d.unlisted) == len(d.Bundles) {
		file.WriteString(" []")
	}
	for i, b := range d.Bundles {
		indent := "  "
		if d.unlisted[b.Name] {
			indent = "#  "
		}
		file.WriteString("\n")
		for line := range strings.Lines(string(d.entryOf(&d.Bundles[i]))) {
			file.WriteString(indent + line)
		}
	}
	if _, err := config.ParseChannel("channel.yaml", file.Bytes()); err != nil {
		return nil, fmt.Errorf("the converted apps do not make a valid channel: %w", err)
	}
	return file.Bytes(), nil
}

// dropInvalidValues keeps one name that a channel refuses, such as a variable called "name", from failing everything.
func (d *draft) dropInvalidValues() {
	isValid := func(v values) bool {
		_, err := config.ParseChannel("channel.yaml", append(toYAML(v), "bundles: []"...))
		return err == nil
	}
	validOf := func(owner string, set map[string]string) map[string]string {
		valid := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(set)) {
			if isValid(values{Variables: map[string]string{name: set[name]}}) {
				valid[name] = set[name]
			} else {
				d.note(invalidValue, owner, "the variable "+name)
			}
		}
		return valid
	}
	d.Variables = validOf("channel.yaml", d.Variables)
	sites := map[string]map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(d.Sites)) {
		if isValid(values{Sites: map[string]map[string]string{name: {}}}) {
			sites[name] = validOf("site "+name, d.Sites[name])
		} else {
			d.note(invalidValue, "site "+name, "")
		}
	}
	d.Sites = sites
	d.Bundles = slices.Clone(d.Bundles)
	for i := range d.Bundles {
		d.Bundles[i].Variables = validOf(folderOf(&d.Bundles[i]), d.Bundles[i].Variables)
	}
}
