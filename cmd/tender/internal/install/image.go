package install

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/trust/sitekey"
)

// nameSource returns the value of siteFrom that --site-from stands for.
func (s Settings) nameSource() string {
	if s.SiteFrom == config.FromSerial {
		return s.SiteFrom
	}
	return absolute(s.SiteFrom)
}

// mergeName applies --site, --site-from and --site-prefix. The first two replace each other.
func (doc *document) mergeName(s Settings) error {
	switch {
	case s.Site != "" && s.SiteFrom+s.SitePrefix != "":
		return problem.WithHint(errors.New("--site cannot be combined with --site-from or --site-prefix"),
			"pass the whole name with --site, or remove --site")
	case s.Site != "":
		doc.Site = s.Site
		doc.SiteFrom = ""
		doc.SitePrefix = ""
	case s.SiteFrom != "":
		doc.Site = ""
		doc.SiteFrom = s.nameSource()
	case s.SitePrefix != "" && doc.SiteFrom == "":
		return problem.WithHint(errors.New("--site-prefix works only with --site-from"),
			"add --site-from serial or --site-from FILE")
	}
	doc.SitePrefix = cmp.Or(s.SitePrefix, doc.SitePrefix)
	return nil
}

// checkImage keeps the keys that a daemon has made on this machine out of a disk image.
// With a fixed name, --no-start may also be meant for a site that is in service, so there it only warns.
func (h Host) checkImage(cfg *config.Config, s Settings) error {
	if len(s.DecryptionKeys) > 0 {
		h.Note("Every machine that boots from an image of this disk has the key in --decryption-key.")
	}
	if !sitekey.Exist(cfg.StateDir) {
		return nil
	}
	fix := "to build a disk image, run `tender uninstall`, delete " + cfg.StateDir + ", and run this command again"
	if cfg.NameSource.From == "" {
		h.Note("Warning: " + cfg.StateDir + " has this site's private keys; " + fix + ".")
		return nil
	}
	return problem.WithHint(fmt.Errorf("%s has this machine's private keys, which a disk image must not contain",
		cfg.StateDir), fix+"; for a site that is in service, leave out --no-start")
}

// checkNameFile refuses a missing file that the pod would have to mount alone.
// The kubelet would create a folder in its place.
func checkNameFile(cfg *config.Config) error {
	file := cfg.NameSource.File()
	if file == "" || exists(file) || !slices.Contains(sharedDirs, filepath.Dir(file)) {
		return nil
	}
	return problem.Usage("the static pod cannot mount "+file+", which does not exist yet and is in a system folder",
		"keep the name in a file such as /etc/tender/site-name")
}
