package install

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/source"
)

// Settings are the flags that go into the config. An empty field changes nothing.
type Settings struct {
	URL, Name, Semver, Namespace       string
	Keys, RootKeys                     []string
	Channel, Report                    string
	Site, Kubeconfig, StateDir, Listen string
	SiteFrom, SitePrefix               string
	DecryptionKeys, VarFiles           []string
	Registry                           source.Registry
}

// document is the part of the config that the flags can set.
type document struct {
	Site       string   `yaml:"site,omitempty"`
	SiteFrom   string   `yaml:"siteFrom,omitempty"`
	SitePrefix string   `yaml:"sitePrefix,omitempty"`
	StateDir   string   `yaml:"stateDir,omitempty"`
	Kubeconfig string   `yaml:"kubeconfig,omitempty"`
	Listen     string   `yaml:"listen,omitempty"`
	Keys       []string `yaml:"keys,omitempty,flow"`
	RootKeys   []string `yaml:"rootKeys,omitempty,flow"`

	DecryptionKeys []string `yaml:"decryptionKeys,omitempty,flow"`
	VariableFiles  []string `yaml:"variableFiles,omitempty,flow"`

	Registries map[string]registry `yaml:"registries,omitempty"`
	Bundles    []bundle            `yaml:"bundles,omitempty"`
	Channels   []address           `yaml:"channels,omitempty"`
	Report     *address            `yaml:"report,omitempty"`
}

type registry struct {
	PlainHTTP    bool   `yaml:"plainHTTP,omitempty"`
	CAFile       string `yaml:"caFile,omitempty"`
	Username     string `yaml:"username,omitempty"`
	PasswordFile string `yaml:"passwordFile,omitempty"`
}

type bundle struct {
	Name      string   `yaml:"name"`
	URL       string   `yaml:"url"`
	Semver    string   `yaml:"semver,omitempty"`
	Namespace string   `yaml:"namespace,omitempty"`
	Create    bool     `yaml:"createNamespace,omitempty"`
	Keys      []string `yaml:"keys,omitempty,flow"`
}

// draft is a config that is checked, and not yet written.
type draft struct {
	dir    string
	config *config.Config
	// text is nil if the config file stays as it is. files are the keys and logins to copy beside it, by path.
	text  []byte
	files map[string][]byte
	notes []string
	// shown is text without a webhook's address, which may be a secret.
	shown []byte
}

// withChecksum puts a checksum of the body in a first line, so that an edit can be detected.
// The wording of that line must not change: every config that another version wrote would count as edited.
func withChecksum(body []byte) []byte {
	const format = "# Written by `tender install` (%.4x), which never overwrites an edit.\n%s"
	return fmt.Appendf(nil, format, sha256.Sum256(body), body)
}

func isUnedited(text []byte) bool {
	_, body, _ := bytes.Cut(text, []byte("\n"))
	return bytes.Equal(text, withChecksum(body))
}

func (h Host) draftConfig(o Options, mistyped []string) (*draft, error) {
	s := o.Settings
	d := &draft{dir: filepath.Dir(h.ConfigFile), files: map[string][]byte{}}
	old, err := os.ReadFile(h.ConfigFile)
	var doc document
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if s.URL+s.Channel == "" || len(s.Keys)+len(s.RootKeys) == 0 {
			return nil, problem.Usage(fmt.Sprintf("there is no config at %s yet", h.ConfigFile),
				"to create the config, pass --key FILE.pub and either --url oci://HOST/REPOSITORY:TAG or --channel URL")
		}
	case err != nil:
		return nil, err
	case !isUnedited(old) || yaml.Unmarshal(old, &doc) != nil:
		return d, d.keepEdited(config.Draft{File: h.ConfigFile, Text: old, IsForImage: o.NoStart}, s)
	}
	s = doc.dropMistyped(s, mistyped)
	if err := d.merge(&doc, s); err != nil {
		return nil, problem.AsUsage(err)
	}
	body, err := encodeYAML(doc)
	if err != nil {
		return nil, err
	}
	const header = "# The code in brackets is a checksum, which tells `tender install` whether the file was edited.\n" +
		"# You can edit this file, and the daemon reloads it automatically.\n" +
		"# docs/reference/config.md describes every key.\n"
	d.text = withChecksum(append([]byte(header), body...))
	d.config, err = config.Draft{File: h.ConfigFile, Text: d.text, Files: d.files, IsForImage: o.NoStart}.Parse()
	if bad, ok := errors.AsType[*config.Error](err); ok {
		bad.Where = "the flags"
	}
	if err != nil {
		return nil, err
	}
	if d.config.Report != nil && d.config.Report.Webhook != nil {
		doc.Report = &address{mask.Hidden}
	}
	d.shown, err = encodeYAML(doc)
	return d, err
}

// dropMistyped lets --url replace the only bundle if that bundle's address is mistyped. Such a bundle
// has no objects, so nothing is deleted. It returns the settings with what they inherit from the bundle.
func (doc *document) dropMistyped(s Settings, mistyped []string) Settings {
	if s.URL == "" || len(doc.Bundles) != 1 || !slices.Contains(mistyped, doc.Bundles[0].Name) {
		return s
	}
	dropped := doc.Bundles[0]
	doc.Bundles = nil
	s.Namespace = cmp.Or(s.Namespace, dropped.Namespace)
	if repository(dropped.URL) == repository(s.URL) {
		s.Name = cmp.Or(s.Name, dropped.Name)
	}
	return s
}

func encodeYAML[T document | *yaml.Node](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// keepEdited leaves an edited config as it is. It still updates the copied keys and logins that the config names.
func (d *draft) keepEdited(edited config.Draft, s Settings) (err error) {
	if d.config, err = edited.Parse(); err != nil {
		return err
	}
	copies, err := d.planCopies(s)
	if err != nil {
		return problem.AsUsage(err)
	}
	isUnused := func(path string) bool { return filepath.IsAbs(path) && !slices.Contains(d.config.Files(), path) }
	maps.DeleteFunc(d.files, func(path string, _ []byte) bool { return isUnused(path) })
	note := "Kept " + edited.File + " unchanged, because it was edited or was not written by `tender install`."
	if slices.ContainsFunc(copies, isUnused) || s.differs(d.config) || s.differsInFleet(d.config) {
		note += " WARNING: the flags differ from this config, and were NOT applied. Edit the config manually."
	}
	d.notes = append(d.notes, note)
	edited.Files = d.files // The config must still be valid with a new variable file.
	d.config, err = edited.Parse()
	return err
}

// planCopies returns the paths that the files named by the flags would have in an unedited config.
func (d *draft) planCopies(s Settings) ([]string, error) {
	copies, err := d.copyKeys("--key", slices.Concat(s.Keys, s.RootKeys))
	if err != nil {
		return nil, err
	}
	var doc document
	if err := d.mergeValues(&doc, s); err != nil {
		return nil, err
	}
	copies = slices.Concat(copies, doc.DecryptionKeys, doc.VariableFiles)
	for _, host := range s.registriesIn(d.config) {
		if err := d.mergeRegistry(&doc, host, s.Registry); err != nil {
			return nil, err
		}
	}
	for _, r := range doc.Registries {
		copies = append(copies, r.CAFile, r.PasswordFile)
	}
	return copies, nil
}

// registriesIn returns the hosts of the config's channels and bundles that the flags refer to.
func (s Settings) registriesIn(c *config.Config) (hosts []string) {
	for _, channel := range c.Channels {
		if s.URL == "" && !conflicts(s.Channel, channel.URL()) {
			hosts = append(hosts, channel.Source.Ref.Host)
		}
	}
	for _, b := range c.Bundles {
		if (s.URL == "" || repository(s.URL) == b.Ref.Repository) && !conflicts(s.Name, b.Name) {
			hosts = append(hosts, b.Ref.Host)
		}
	}
	return hosts
}

// differs reports whether a config lacks something that the flags say.
func (s Settings) differs(c *config.Config) bool {
	isFlagged := func(b config.Bundle) bool {
		return b.Ref.String() == s.URL && b.Semver == s.Semver && !conflicts(s.Namespace, b.Namespace)
	}
	return conflicts(s.Site, c.Site) ||
		conflicts(s.nameSource(), c.NameSource.From) ||
		conflicts(s.SitePrefix, c.NameSource.Prefix) ||
		conflicts(s.Listen, c.Listen) ||
		conflicts(absolute(s.Kubeconfig), c.Kubeconfig) ||
		conflicts(absolute(s.StateDir), c.StateDir) ||
		(s.URL != "" && !slices.ContainsFunc(c.Bundles, isFlagged))
}

// conflicts reports whether a flag is set, and to a different value than the config has.
func conflicts(flag, configured string) bool { return flag != "" && flag != configured }

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return path
}

// writeConfig writes the config last, so that it never names a file that does not exist.
func (h Host) writeConfig(d *draft) error {
	for _, note := range d.notes {
		h.Note(note)
	}
	for _, path := range slices.Sorted(maps.Keys(d.files)) {
		mode := os.FileMode(0o644)
		if isPrivateCopy(path) {
			mode = 0o600
		}
		if _, err := h.writeFile(path, d.files[path], mode); err != nil {
			return err
		}
	}
	// A dry run has not written the copies, but their originals were checked.
	if !h.isDryRun() || len(d.files) == 0 {
		if err := d.config.CheckFiles(); err != nil {
			return err
		}
	}
	if d.text == nil {
		return nil
	}
	mode := os.FileMode(0o644)
	if d.config.Report != nil && d.config.Report.Webhook != nil {
		mode = 0o600 // A webhook's address may be a secret.
	}
	changed, err := h.writeFile(h.ConfigFile, d.text, mode)
	if changed && h.isDryRun() {
		h.DryRun(d.shown)
	}
	return err
}
