// Package config reads the daemon's configuration, and the file that a publisher makes a channel from.
// docs/reference/config.md is its reference.
//
// Each mapping has a table of its keys, such as topLevelParser.fields and bundleFields.
// A new key is a row in such a table.
package config

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render"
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
	NameSource NameSource
	StateDir   string
	Kubeconfig string
	Registries map[string]source.Registry
	Download   Download
	LogLevel   slog.Level
	LogJSON    bool
	Listen     string
	// ImportDir is "" if no folder is watched.
	ImportDir string
	// ContainerdSocket is "" if tender is to find the socket.
	ContainerdSocket string
	// EncryptedFiles are the variable files that SOPS has encrypted, for one of DecryptionKeys.
	EncryptedFiles []render.VariableFile
	DecryptionKeys []File
	// Bundles are the file's own. Package desired adds those of the channels.
	Bundles  []Bundle
	Channels []Channel
	// KeyList is nil without rootKeys.
	KeyList *KeyList
	// Report is nil if the site sends no report.
	Report *Report
	// DisabledActions are those that the site refuses from every channel.
	DisabledActions []channel.Verb

	clusters map[string]kubeconfig.Choice
	// values are the variables that the top level and the variable files set.
	values variables.Set
	// entries is nil without channels.
	entries *entryParser

	registryFiles []File
	variableFiles []string
	// partialBundles are the defaults and the patches for the channels' bundles, kept for the files that they name.
	partialBundles []Bundle
	// stamps has, by path, the stamp that the config file and each file that it names had when the config was read.
	stamps map[string]string
}

// Load reads a config file with its variable and values files. It reads no key file. Its error is an *Error.
func Load(file string) (*Config, error) { return load(file, nil) }

func load(file string, preview *StandIn) (*Config, error) {
	files, err := newFileReader(file)
	if err != nil {
		return nil, err
	}
	raw, err := files.read(file)
	if err != nil {
		hint := "pass the config's path with --config or TENDER_CONFIG, or create a config with `tender install`"
		if errors.Is(err, fs.ErrPermission) {
			hint = "run this command with sudo, or as a user who can read the config"
		}
		return nil, &Error{file, "cannot read the config: " + withoutPath(err), hint}
	}
	return parseConfig(raw, files, preview)
}

// Parse is Load for a text that has yet to be written to file.
func Parse(file string, raw []byte) (*Config, error) { return Draft{File: file, Text: raw}.Parse() }

// Bundle returns the bundle of that name, or nil.
func (c *Config) Bundle(name string) *Bundle {
	if i := slices.IndexFunc(c.Bundles, func(b Bundle) bool { return b.Name == name }); i >= 0 {
		return &c.Bundles[i]
	}
	return nil
}

// Names returns the names of the bundles, in order.
func (c *Config) Names() []string {
	var names []string
	for _, b := range c.Bundles {
		names = append(names, b.Name)
	}
	return names
}

// OwnValues returns the variables that the site's own files set for all bundles, with the site's name.
func (c *Config) OwnValues() variables.Set { return withSiteName(c.values, c.Site) }
