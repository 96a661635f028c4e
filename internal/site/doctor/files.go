package doctor

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tender-edge/tender/internal/base/term"
)

func (c checker) checkConfig(file string) []Finding {
	summary := fmt.Sprintf("%s: site %s, %s", file, c.Site, term.Plural(len(c.desired.Bundles), "bundle"))
	found := []Finding{Config.Pass(summary)}
	if len(c.desired.Bundles)+len(c.desired.Channels) == 0 {
		found[0] = Config.Warn(file+" has no bundles", "add one under bundles")
	}
	found = append(found, checkPermissions(Config, file, 0o002, "change")...)
	for _, host := range slices.Sorted(maps.Keys(c.Registries)) {
		r := c.Registries[host]
		found = append(found, checkPermissions(Config, r.PasswordFile, 0o004, "read")...)
		found = append(found, checkPermissions(Config, r.KeyFile, 0o004, "read")...)
	}
	if err := c.CheckRegistryFiles(); err != nil {
		found = append(found, Config.failWith("", err, "put the file there, or correct its path"))
	}
	return found
}

// checkPermissions warns of a file on which every user has the right in mask.
func checkPermissions(check Check, path string, mask os.FileMode, verb string) []Finding {
	if info, err := os.Stat(path); err != nil || info.Mode()&mask == 0 {
		return nil
	}
	return []Finding{check.Warn("any user of this box can "+verb+" "+path, "run `chmod o-rwx "+path+"`")}
}

func (c checker) checkKeys() (found []Finding) {
	if _, err := c.KeyList.Roots(); err != nil {
		found = append(found, Keys.failWith("", err, ""))
	}
	for _, bundle := range c.sources() {
		policy, err := bundle.Policy()
		switch {
		case err != nil:
			found = append(found, Keys.failWith("", err, "name a public key under keys"))
		case policy.InsecureSkipVerify:
			found = append(found,
				Keys.Warn(bundle.Name+" runs unsigned content", "sign the bundle, and remove insecureSkipVerify"))
		default:
			found = append(found, Keys.Pass(bundle.Name+" trusts "+term.Plural(len(policy.Keys), "key")))
		}
		if _, err := bundle.Identities(); err != nil {
			found = append(found, Keys.failWith("", err, ""))
		}
		for _, key := range bundle.DecryptionKeys {
			found = append(found, checkPermissions(Keys, key.Path, 0o004, "read")...)
		}
		for _, key := range bundle.Keys {
			found = slices.Concat(found, checkPermissions(Keys, key.Path, 0o002, "change"), signingKeysBeside(key.Path))
		}
	}
	return found
}

// signingKeysBeside finds the private half of a pair, copied to the site by mistake.
func signingKeysBeside(path string) (found []Finding) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		path = filepath.Dir(path)
	}
	files, _ := filepath.Glob(filepath.Join(path, "*.key")) // it fails only if the folder's name is a bad pattern
	for _, file := range files {
		data, _ := os.ReadFile(file) // a file that cannot be read gets no warning
		if bytes.Contains(data, []byte("SIGSTORE PRIVATE KEY")) || bytes.Contains(data, []byte("COSIGN PRIVATE KEY")) {
			found = append(found,
				Keys.Warn(file+" is a signing key, which whoever steals this box would get",
					"keep it with the publisher, and remove it here"))
		}
	}
	return found
}
