package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render/sops"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
)

// Extensions of the copies that only root may read.
const (
	passwordExtension  = ".password"
	ageKeyExtension    = ".agekey"
	variablesExtension = ".variables"
)

func isPrivateCopy(path string) bool {
	return slices.Contains([]string{passwordExtension, ageKeyExtension, variablesExtension}, filepath.Ext(path))
}

// mergeValues applies --decryption-key and --var-file. Each replaces its list in the config.
func (d *draft) mergeValues(doc *document, s Settings) (err error) {
	if len(s.DecryptionKeys) > 0 {
		if doc.DecryptionKeys, err = d.copyDecryptionKeys(s.DecryptionKeys); err != nil {
			return fmt.Errorf("--decryption-key: %w", err)
		}
	}
	if len(s.VarFiles) > 0 {
		doc.VariableFiles, err = d.copyVariableFiles(s.VarFiles)
	}
	return err
}

func (d *draft) copyDecryptionKeys(paths []string) (copies []string, _ error) {
	for i, path := range paths {
		if strings.HasPrefix(path, config.CredentialPrefix) {
			copies = append(copies, path)
			continue
		}
		if strings.Contains(path, "AGE-SECRET-KEY-") {
			return nil, errors.New("pass the path of a key file, and not the key itself")
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if _, err := sops.ParseIdentities(content); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		kept, err := d.copy(path, numbered("decryption", i)+ageKeyExtension, true)
		if err != nil {
			return nil, err
		}
		copies = append(copies, kept)
	}
	return copies, nil
}

func (d *draft) copyVariableFiles(paths []string) (copies []string, _ error) {
	for i, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--var-file: %w", err)
		}
		if _, err := config.ParseVariables(path, content); err != nil {
			return nil, err
		}
		kept, err := d.copy(path, numbered("site", i)+variablesExtension, true)
		if err != nil {
			return nil, fmt.Errorf("--var-file: %w", err)
		}
		copies = append(copies, kept)
	}
	return copies, nil
}

// numbered returns the name of the copy at an index of a repeated flag.
func numbered(name string, index int) string {
	if index == 0 {
		return name
	}
	return fmt.Sprint(name, "-", index+1)
}

// checkDecryption refuses a --var-file that none of the site's keys can decrypt. It has
// nothing to say if a key is a systemd credential, which only the service may be able to read.
func (d *draft) checkDecryption(keyFiles, varFiles []string) error {
	var identities []age.Identity
	for _, path := range keyFiles {
		if strings.HasPrefix(path, config.CredentialPrefix) {
			return nil
		}
		content, isPlanned := d.files[path]
		if !isPlanned {
			content, _ = os.ReadFile(path) // CheckFiles reports a key that is missing or damaged.
		}
		found, _ := sops.ParseIdentities(content)
		identities = append(identities, found...)
	}
	for _, path := range varFiles {
		content, _ := os.ReadFile(path) // It was read for its copy.
		if !variables.IsSOPSFile(content) {
			continue
		}
		if _, bad := variables.DecryptFile(content, identities); bad != nil {
			return problem.Usage(bad.In(path), "pass the age key that the file is encrypted for, with --decryption-key")
		}
	}
	return nil
}
