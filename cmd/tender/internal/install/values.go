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
	if strings.Contains(strings.Join(s.DecryptionKeys, " "), "AGE-SECRET-KEY-") {
		return errors.New("--decryption-key: pass the path of a key file, and not the key itself")
	}
	if len(s.DecryptionKeys) > 0 {
		if doc.DecryptionKeys, err = d.copyList(s.DecryptionKeys, "decryption", ageKeyExtension, checkKey); err != nil {
			return fmt.Errorf("--decryption-key: %w", err)
		}
	}
	if len(s.VarFiles) > 0 {
		if doc.VariableFiles, err = d.copyList(s.VarFiles, "site", variablesExtension, checkVariables); err != nil {
			return fmt.Errorf("--var-file: %w", err)
		}
	}
	return nil
}

func checkKey(path string, content []byte) error {
	if _, err := sops.ParseIdentities(content); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func checkVariables(path string, content []byte) error {
	_, err := config.ParseVariables(path, content)
	return err
}

// copyList plans copies of the files of a repeated flag, and returns their paths.
// It reads a file outside the config's folder only once, because that file may be a pipe.
func (d *draft) copyList(paths []string, name, extension string, check func(string, []byte) error) ([]string, error) {
	copies := make([]string, len(paths))
	for i, path := range paths {
		copies[i] = absolute(path) // No copy may overwrite a file that is used where it is.
	}
	for i, path := range paths {
		if strings.HasPrefix(path, config.CredentialPrefix) {
			copies[i] = path
			continue
		}
		free := name + extension
		for n := 2; slices.Contains(copies, filepath.Join(d.dir, free)); n++ {
			free = fmt.Sprint(name, "-", n, extension)
		}
		var err error
		if copies[i], err = d.copy(path, free, true); err != nil {
			return nil, err
		}
		content, err := d.read(copies[i])
		if err != nil {
			return nil, err
		}
		if err := check(path, content); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// read returns a file as it will be after the installation.
func (d *draft) read(path string) ([]byte, error) {
	if content, isPlanned := d.files[path]; isPlanned {
		return content, nil
	}
	return os.ReadFile(path)
}

// checkDecryption refuses flags that would leave the site with a variable file that none of its keys can decrypt.
func (d *draft) checkDecryption(s Settings) error {
	if len(s.DecryptionKeys)+len(s.VarFiles) == 0 {
		return nil
	}
	var identities []age.Identity
	for _, key := range d.config.DecryptionKeys {
		content, _ := d.read(key.Path)
		found, _ := sops.ParseIdentities(content)
		if len(found) == 0 {
			return nil // CheckFiles reports a key that is missing or damaged, with a better message.
		}
		identities = append(identities, found...)
	}
	for _, file := range d.config.EncryptedFiles {
		if _, bad := variables.DecryptFile(file.Content, identities); bad != nil {
			return problem.Usage(bad.In(file.Path),
				"pass the age key that the variable file is encrypted for, with --decryption-key")
		}
	}
	return nil
}
