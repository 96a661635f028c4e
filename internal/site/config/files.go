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

// missingFileHint returns the hint for a file that cannot be read. where is the place that names the file.
func missingFileHint(where string) string {
	return "check that the path is right and that this user can read the file" + mountHint(where)
}

// mountHint returns the end of a hint about a file that the daemon reads. A file that a flag names gets none.
func mountHint(where string) string {
	if where == flagsPosition {
		return ""
	}
	return "; if tender runs as a static pod, run `tender install` to mount the file's folder in the pod"
}

// read leaves the path out of its errors, since a password may have been typed in place of the path.
func (f File) read() ([]byte, error) {
	content, err := os.ReadFile(f.Path)
	isCredential := strings.HasPrefix(f.Path, "/run/credentials/")
	switch {
	case isCredential && (err != nil || string(content) == notLoaded):
		const hint = "save the credential as /etc/credstore/tender.NAME, where NAME is the last part of the path " +
			"in the config, and run `systemctl restart tender`"
		return nil, &Error{f.Where, "systemd has not loaded the credential that " + f.key + " names", hint}
	case err != nil:
		message := "cannot read the file that " + f.key + " names: " + withoutPath(err)
		return nil, &Error{f.Where, message, missingFileHint(f.Where)}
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
			const hint = "restore the file's content, or correct the path"
			return &Error{file.Where, "the file that " + file.key + " names is empty", hint}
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
	if file := c.NameSource.File(); file != "" {
		paths = append(paths, file)
	}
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
