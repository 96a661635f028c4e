package config

import (
	"fmt"
	"os"

	"github.com/tender-edge/tender/internal/keys"
	"github.com/tender-edge/tender/source"
)

// File is a path with the place in the config that names it.
type File struct {
	Path, Where string
}

// CheckFiles reads the keys and registry files that the config names. The
// kubeconfig is not among them: at boot it may not have been written yet.
func (c *Config) CheckFiles() error {
	for _, file := range c.files {
		if _, err := os.ReadFile(file.Path); err != nil {
			return &Error{Where: file.Where, Message: "cannot read " + file.Path + ": " + cause(err)}
		}
	}
	for _, b := range c.Bundles {
		if _, err := b.Policy(); err != nil {
			return err
		}
	}
	return nil
}

// Policy reads the bundle's key files as they are now.
func (b *Bundle) Policy() (source.Policy, error) {
	policy := source.Policy{
		MinSignatures: b.MinSignatures, SignedAnnotations: b.SignedAnnotations,
		Name: b.SignedName, InsecureSkipVerify: b.InsecureSkipVerify,
	}
	if b.InsecureSkipVerify {
		return policy, nil
	}
	for _, file := range b.Keys {
		found, err := keys.LoadPublic(file.Path)
		if err != nil {
			return policy, &Error{file.Where, "cannot use the key: " + err.Error(), "name a public key file such as cosign.pub, or a folder of them"}
		}
		policy.Keys = append(policy.Keys, found...)
	}
	if len(policy.Keys) < b.MinSignatures {
		return policy, b.fail(fmt.Sprintf("needs %d signatures, and trusts only %d keys", b.MinSignatures, len(policy.Keys)), "add keys, or lower minSignatures")
	}
	return policy, nil
}
