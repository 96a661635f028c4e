// Package config reads the daemon's configuration. docs/config.md is its reference.
package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/source"
)

// Default locations.
const (
	DefaultFile     = "/etc/tender/config.yaml"
	DefaultStateDir = "/var/lib/tender"
)

// Config is a checked configuration, with defaults filled in and absolute paths.
type Config struct {
	Site       string
	StateDir   string
	Kubeconfig string
	Registries map[string]source.Registry
	Download   Download
	LogLevel   slog.Level
	LogJSON    bool
	Listen     string
	// ImportDir is "" for none, and ContainerdSocket for one that is to be found.
	ImportDir, ContainerdSocket string
	// Bundles are the file's own. Package desired adds those of the channels.
	Bundles  []Bundle
	Channels []Channel
	// KeyList is nil without rootKeys, and Report when none is sent.
	KeyList *KeyList
	Report  *Report

	clusters map[string]kubeconfig.Choice
	// files are those of Registries, for CheckFiles.
	files []File
	// stamps has each file that it was read from or names, as that was then.
	stamps map[string]string
	// inputs are the variable files, and values what the top level sets.
	inputs []string
	values variables.Set
	// shapes make a bundle of a channel's entry. It is nil without channels.
	shapes *shapes
}

// Error is a mistake in the configuration.
type Error struct {
	// Where is "file" or "file:line".
	Where   string
	Message string
	Hint    string
}

func (e *Error) Error() string { return problem.Format(e.Where+": "+e.Message, e.Hint) }

// WayOut returns the Hint.
func (e *Error) WayOut() string { return e.Hint }

// Load reads a config file with its variable and values files, and no key that it names. Its error is an *Error.
func Load(file string) (*Config, error) { return load(file, nil) }

func load(file string, standIn *StandIn) (*Config, error) {
	d, err := newDecoder(file)
	if err != nil {
		return nil, err
	}
	raw, err := d.read(file)
	d.standIn = standIn
	if err != nil {
		return nil, &Error{file, "cannot read the config: " + cause(err), "name the file with --config or TENDER_CONFIG, or write it with `tender install`"}
	}
	return d.config(raw)
}

// Parse is Load for the text that file is to have.
func Parse(file string, raw []byte) (*Config, error) {
	d, err := newDecoder(file)
	if err != nil {
		return nil, err
	}
	return d.config(raw)
}

func (d *decoder) parse(raw []byte) (root *yaml.Node, _ error) {
	data, bad := text.Decode(raw)
	if bad == nil {
		root, bad = text.Document(data)
		markBareTags(root, data)
	}
	if bad == nil && root == nil {
		bad = &text.Error{Message: "the config is empty", Hint: "it needs at least keys and bundles"}
	}
	return root, d.wrap(bad)
}

// draft holds what can be finished only once the whole top level is read.
type draft struct {
	Config
	keys, decryptionKeys, rootKeys []File
	defaults, bundles, channels    *yaml.Node
	keyList                        source.Ref
	// isNamed says that the site does not go by the host's name.
	isNamed bool
	// anyCluster is set for a site whose config is not known.
	anyCluster bool
}

func (d *decoder) topFields(c *draft) fields {
	return fields{
		"site":           readAhead,
		"variables":      readAhead,
		"variableFiles":  readAhead,
		"decryptionKeys": d.files(&c.decryptionKeys),
		"stateDir":       d.stateDir(&c.StateDir),
		"kubeconfig":     d.path(&c.Kubeconfig),
		"clusters":       d.clusters(&c.Config),
		"keys":           d.files(&c.keys),
		"rootKeys":       d.files(&c.rootKeys),
		"keyList":        d.tagged(&c.keyList),
		"channels":       later(&c.channels),
		"report":         d.report(&c.Config),
		"registries":     d.registries(&c.Config),
		"download":       d.download(&c.Download),
		"logLevel": oneOf(d, &c.LogLevel, map[string]slog.Level{
			"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
		}),
		"logFormat":        oneOf(d, &c.LogJSON, map[string]bool{"text": false, "json": true}),
		"listen":           d.address(&c.Listen),
		"importDir":        d.pathOrOff(&c.ImportDir),
		"containerdSocket": d.path(&c.ContainerdSocket),
		"defaults":         later(&c.defaults),
		"bundles":          later(&c.bundles),
	}
}

var sitePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)

const siteRule = "letters, digits and . _ -"

// IsSiteName reports whether a site can have the name. Such a name is safe as a file's.
func IsSiteName(name string) bool { return sitePattern.MatchString(name) }

func (d *decoder) config(raw []byte) (*Config, error) {
	root, err := d.parse(raw)
	if err != nil {
		return nil, err
	}
	c := &draft{Config: Config{StateDir: DefaultStateDir, Registries: map[string]source.Registry{}, stamps: d.stamps}}
	c.Download.PostQuantum = true
	if err := d.identify(root, c); err != nil {
		return nil, err
	}
	if err := d.mapping("the config", root, d.filling(d.topFields(c), c.named(), "site", "variables", "variableFiles", "stateDir", "defaults", "bundles")); err != nil {
		return nil, err
	}
	if err := d.channels(c); err != nil {
		return nil, err
	}
	if c.Bundles, err = d.bundles(c); err != nil {
		return nil, err
	}
	if err := d.finishFleet(c); err != nil {
		return nil, err
	}
	for _, path := range c.Files() {
		if _, stamped := c.stamps[path]; !stamped {
			c.stamps[path] = stamp(path)
		}
	}
	return new(c.Config), checkDependencies(c.Bundles, len(c.Channels) > 0)
}

func (d *decoder) pathOrOff(place *string) setter {
	return func(key string, value *yaml.Node) error {
		*place = ""
		if value.Value == "off" {
			return nil
		}
		return d.path(place)(key, value)
	}
}

// stateDir takes no variable, since commands must find the daemon while a variable file is broken.
func (d *decoder) stateDir(place *string) setter {
	return d.scalar(func(value string) string {
		*place = d.absolute(value)
		if variables.In(value) {
			return "a path with no variable in it"
		}
		return ""
	})
}

var stateDirLine = regexp.MustCompile(`(?m)^stateDir\s*:.*$`)

// StateDir finds the state folder in a config that Load refuses, so that a
// running daemon can still be asked.
func StateDir(file string) string {
	raw, _ := os.ReadFile(file)
	data, _ := text.Decode(raw)
	var found struct {
		StateDir string `yaml:"stateDir"`
	}
	if yaml.Unmarshal(data, &found) != nil {
		_ = yaml.Unmarshal(stateDirLine.Find(data), &found)
	}
	d, err := newDecoder(file)
	if err != nil || found.StateDir == "" {
		return DefaultStateDir
	}
	return d.absolute(found.StateDir)
}

func newDecoder(file string) (*decoder, error) {
	dir, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return nil, &Error{Where: file, Message: err.Error()}
	}
	return &decoder{file: file, dir: dir, stamps: map[string]string{}, contents: map[string]content{}}, nil
}

// cause drops the operation and path from a file error.
func cause(err error) string {
	text := fmt.Sprint(err)
	return text[strings.LastIndex(text, ": ")+2:]
}
