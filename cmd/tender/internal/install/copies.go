package install

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/source"
)

// copyKeys plans copies of the public keys that a flag names, and returns the paths of the copies.
func (d *draft) copyKeys(flag string, paths []string) (copies []string, err error) {
	for _, path := range paths {
		if _, err := keys.LoadPublic(path); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		files, err := keys.PublicFiles(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		for _, file := range files {
			kept, err := d.copy(file, filepath.Base(file), false)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", flag, err)
			}
			copies = append(copies, kept)
		}
	}
	return copies, nil
}

func (d *draft) mergeRegistry(doc *document, host string, given source.Registry) (err error) {
	if reflect.ValueOf(given).IsZero() {
		return nil
	}
	r := doc.Registries[host]
	prefix := strings.ReplaceAll(host, ":", "_")
	r.PlainHTTP = r.PlainHTTP || given.PlainHTTP
	r.Username = cmp.Or(given.Username, r.Username)
	if given.CAFile != "" {
		if text, err := os.ReadFile(given.CAFile); err == nil && !x509.NewCertPool().AppendCertsFromPEM(text) {
			return fmt.Errorf("--ca-file: %s contains no PEM certificate", given.CAFile)
		}
		if r.CAFile, err = d.copy(given.CAFile, prefix+".ca.pem", true); err != nil {
			return fmt.Errorf("--ca-file: %w", err)
		}
	}
	r.PasswordFile = cmp.Or(given.PasswordFile, r.PasswordFile)
	if given.PasswordFile != "" && !strings.HasPrefix(given.PasswordFile, config.CredentialPrefix) {
		if r.PasswordFile, err = d.copy(given.PasswordFile, prefix+passwordExtension, true); err != nil {
			return fmt.Errorf("--password-file: %w", err)
		}
	}
	if doc.Registries == nil {
		doc.Registries = map[string]registry{}
	}
	doc.Registries[host] = r
	return nil
}

// copy plans a copy beside the config, because the original may be on a USB drive that leaves
// with the operator. Without replace, a name that is used by different content gets a suffix.
func (d *draft) copy(from, name string, replace bool) (string, error) {
	if within(absolute(from), d.dir) {
		_, err := os.Stat(from)
		return absolute(from), err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return "", err
	}
	to := filepath.Join(d.dir, name)
	old, taken := d.files[to]
	if !taken {
		old, err = os.ReadFile(to)
		taken = err == nil
	}
	if taken && !replace && !bytes.Equal(old, content) {
		to = fmt.Sprintf("%s-%.4x.pub", strings.TrimSuffix(to, filepath.Ext(to)), sha256.Sum256(content))
	}
	d.files[to] = content
	return to, nil
}
