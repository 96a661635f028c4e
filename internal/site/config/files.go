package config

import (
	"bytes"
	"crypto"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/render/sops"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/source"
)

// File is a path with the place in the config that names it.
type File struct {
	Path, Where string
	key         string
}

// CheckFiles reads the keys and registry files that the config names. The
// kubeconfig is not among them: at boot it may not have been written yet.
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
	for _, b := range c.allSettings() {
		if _, err := b.FilePolicy(); err != nil {
			return err
		}
		if _, err := b.Identities(); err != nil {
			return err
		}
	}
	return nil
}

const missingHint = "put the file there, or correct its path; a static pod also needs `tender install`, to mount it"

// read does not tell the path, since a password may have been typed in its place.
func (f File) read() ([]byte, error) {
	content, err := os.ReadFile(f.Path)
	switch isCredential := strings.HasPrefix(f.Path, "/run/credentials/"); {
	case isCredential && (err != nil || string(content) == notLoaded):
		return nil, &Error{f.Where, "systemd has not loaded the credential that " + f.key + " names", "put it in /etc/credstore as tender.NAME, and run `systemctl restart tender`"}
	case err != nil:
		return nil, &Error{f.Where, "cannot read the file that " + f.key + " names: " + cause(err), missingHint}
	default:
		return content, nil
	}
}

// Identities reads the bundle's age identity files as they are now.
func (b *Bundle) Identities() (all [][]byte, _ error) {
	for _, file := range b.DecryptionKeys {
		content, err := file.read()
		if err != nil {
			return nil, err
		}
		if _, err := sops.ParseIdentities(content); err != nil {
			return nil, &Error{file.Where, "cannot use the decryption key " + file.Path + ": " + err.Error(), "name a file that age-keygen wrote"}
		}
		all = append(all, content)
	}
	return all, nil
}

// CheckRegistryFiles reads the certificates and passwords.
func (c *Config) CheckRegistryFiles() error {
	for _, file := range c.files {
		content, err := file.read()
		if err == nil && len(bytes.TrimSpace(content)) == 0 {
			err = &Error{file.Where, "the file that " + file.key + " names is empty", "write it again"}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// PolicyWith returns the bundle's rules for signatures, under the given keys.
func (b *Bundle) PolicyWith(keys []crypto.PublicKey) source.Policy {
	return source.Policy{
		Keys: keys, MinSignatures: b.MinSignatures, SignedAnnotations: b.SignedAnnotations,
		Name: b.SignedName, InsecureSkipVerify: b.InsecureSkipVerify,
	}
}

// FilePolicy reads the bundle's key files as they are now. It knows nothing of the site's key list: desired.Bundle does.
func (b *Bundle) FilePolicy() (source.Policy, error) {
	policy := b.PolicyWith(nil)
	if b.InsecureSkipVerify {
		return policy, nil
	}
	var err error
	if policy.Keys, err = loadKeys(b.Keys); err == nil && len(policy.Keys) < b.MinSignatures && !b.rotates {
		err = b.fail(fmt.Sprintf("needs %d signatures, and trusts only %d keys", b.MinSignatures, len(policy.Keys)), "add keys, or lower minSignatures")
	}
	return policy, err
}

func loadKeys(files []File) (all []crypto.PublicKey, _ error) {
	for _, file := range files {
		found, err := keys.LoadPublic(file.Path)
		if err != nil {
			return nil, &Error{file.Where, "cannot use the key: " + err.Error(), "name a public key file such as cosign.pub, or a folder of them; a static pod needs `tender install` to mount one in a new place"}
		}
		all = append(all, found...)
	}
	return all, nil
}

// allSettings adds to the bundles whatever else names keys and files as they do.
func (c *Config) allSettings() []Bundle {
	all := slices.Clone(c.Bundles)
	for _, channel := range c.Channels {
		all = append(all, channel.Source)
	}
	if c.shapes != nil {
		for _, sample := range c.shapes.samples {
			sample.MinSignatures = 0 // its keys may be a channel's
			all = append(all, sample)
		}
	}
	return all
}

// Files returns every path that the config names for reading.
func (c *Config) Files() []string {
	files := slices.Clone(c.files)
	if c.KeyList != nil {
		files = append(files, c.KeyList.roots...)
	}
	if c.Report != nil {
		files = append(files, c.Report.token...)
	}
	for _, b := range c.allSettings() {
		files = slices.Concat(files, b.Keys, b.DecryptionKeys)
		for _, values := range b.Helm.ValuesFiles {
			if values.OnBox != "" {
				files = append(files, File{Path: values.OnBox})
			}
		}
	}
	paths := slices.Clone(c.inputs)
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// CredentialPrefix starts the path of a file that systemd hands to the service.
const CredentialPrefix = "$CREDENTIALS_DIRECTORY/"

// notLoaded is what the unit gives for a credential that is missing.
const notLoaded = "not-loaded"

// credential finds such a file. A command outside the service reads the running
// service's copy, or else the file that the unit would load.
func credential(name string) string {
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); dir != "" {
		return filepath.Join(dir, name)
	}
	loaded := filepath.Join("/run/credentials/tender.service", name)
	if content, err := os.ReadFile(loaded); err == nil && string(content) != notLoaded {
		return loaded
	}
	return filepath.Join("/etc/credstore", "tender."+name)
}

// SealKey returns the credential that seals renders, or nil if systemd has loaded none.
func SealKey() []byte {
	content, err := os.ReadFile(credential("seal-key"))
	if err != nil || len(content) == 0 || string(content) == notLoaded {
		return nil
	}
	return content
}
