package config

import (
	"os"
	"path/filepath"
)

// CredentialPrefix starts the path of a file that systemd hands to the service.
const CredentialPrefix = "$CREDENTIALS_DIRECTORY/"

// notLoaded is the content that tender's systemd unit gives to a missing credential.
const notLoaded = "not-loaded"

// credentialPath returns the path of a systemd credential. A command outside the service reads the running
// service's copy, or else the file that the unit would load.
func credentialPath(name string) string {
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); dir != "" {
		return filepath.Join(dir, name)
	}
	loaded := filepath.Join("/run/credentials/tender.service", name)
	if content, err := os.ReadFile(loaded); err == nil && string(content) != notLoaded {
		return loaded
	}
	return filepath.Join("/etc/credstore", "tender."+name)
}

// SealKey returns the credential that encrypts cached renders, or nil if systemd has loaded none.
func SealKey() []byte {
	content, err := os.ReadFile(credentialPath("seal-key"))
	if err != nil || len(content) == 0 || string(content) == notLoaded {
		return nil
	}
	return content
}
