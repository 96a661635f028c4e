package config

import (
	"bytes"
	"os"
	"slices"
	"strings"
)

// File is a path with the place in the config that names it.
type File struct {
	Path, Where string
	// key is the config key whose value the path is.
	key string
}

const missingFileHint = "put the file there, or correct its path; a static pod also needs `tender install`, to mount it"

// read leaves the path out of its errors, since a password may have been typed in place of the path.
func (f File) read() ([]byte, error) {
	content, err := os.ReadFile(f.Path)
	isCredential := strings.HasPrefix(f.Path, "/run/credentials/")
	switch {
	case isCredential && (err != nil || string(content) == notLoaded):
		const hint = "put it in /etc/credstore as tender.NAME, and run `systemctl restart tender`"
		return nil, &Error{f.Where, "systemd has not loaded the credential that " + f.key + " names", hint}
	case err != nil:
		message := "cannot read the file that " + f.key + " names: " + withoutPath(err)
		return nil, &Error{f.Where, message, missingFileHint}
	default:
		return content, nil
	}
}

// CheckFiles reads the keys and registry files that the config names.
// It leaves out the kubeconfig, which may not have been written yet at boot.
func (c *Config) CheckFiles() error {
	if err := c.CheckRegistryFiles(); err != nil {
		return err
	}
	if _, err := c.KeyList.Roots(); err != nil {
		return err
	}
	if _, err := c.Report.Token(); err != nil {
		return err
	}
	for _, b := range c.bundlesThatNameFiles() {
		if _, err := b.FilePolicy(); err != nil {
			return err
		}
		if _, err := b.Identities(); err != nil {
			return err
		}
	}
	return nil
}

// CheckRegistryFiles reads the certificates and passwords.
func (c *Config) CheckRegistryFiles() error {
	for _, file := range c.registryFiles {
		content, err := file.read()
		if err != nil {
			return err
		}
		if len(bytes.TrimSpace(content)) == 0 {
			return &Error{file.Where, "the file that " + file.key + " names is empty", "write it again"}
		}
	}
	return nil
}

// bundlesThatNameFiles returns the bundles, the channels' sources, and the local settings for the channels' bundles.
func (c *Config) bundlesThatNameFiles() []Bundle {
	all := slices.Clone(c.Bundles)
	for _, channel := range c.Channels {
		all = append(all, channel.Source)
	}
	for _, partial := range c.partialBundles {
		partial.MinSignatures = 0 // it may have too few keys until a channel adds its own
		all = append(all, partial)
	}
	return all
}

// Files returns every path that the config names for reading.
func (c *Config) Files() []string {
	files := slices.Clone(c.registryFiles)
	if c.KeyList != nil {
		files = append(files, c.KeyList.roots...)
	}
	if c.Report != nil {
		files = append(files, c.Report.token...)
	}
	paths := slices.Clone(c.variableFiles)
	for _, b := range c.bundlesThatNameFiles() {
		files = slices.Concat(files, b.Keys, b.DecryptionKeys)
		for _, values := range b.Helm.ValuesFiles {
			if values.OnBox != "" {
				paths = append(paths, values.OnBox)
			}
		}
	}
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
