package chartfolder

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render/decode"
)

const (
	// LockFile is written by `tender vendor`.
	LockFile = "tender-chart.lock"
	// VendorDir holds the archives that the LockFile names.
	VendorDir = "vendor"
	// FileScheme starts the Source of a dependency that was packed from a subfolder.
	FileScheme = "file://"
)

// Lock is the content of a LockFile.
type Lock struct {
	// Chart is zero for a chart in a subfolder.
	Chart Locked `yaml:"chart,omitempty"`
	// Dependencies are those that the chart's own charts folder lacks.
	Dependencies []Locked `yaml:"dependencies,omitempty"`
}

// Locked is one downloaded chart archive.
type Locked struct {
	Name    string `yaml:"name"`
	Version string `yaml:"version"`
	// Source is the URL of an HTTP Helm repository, or the chart's oci:// URL.
	Source string `yaml:"source"`
	// Digest is the SHA-256 of the archive.
	Digest string `yaml:"digest"`
	// Manifest is the digest of the OCI manifest, by which the archive is found after its tag has moved.
	Manifest string `yaml:"manifest,omitempty"`
	// VerifiedWith identifies the keys that the archive was verified with, so that a change of keys is noticed.
	VerifiedWith string `yaml:"verifiedWith,omitempty"`
}

// FileNamePart matches a chart's name or version that is safe in a file name.
var FileNamePart = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,99}$`)

// File returns the archive's path in the folder.
func (l Locked) File() string { return path.Join(VendorDir, l.Name+"-"+l.Version+".tgz") }

// Archives returns the chart, unless it is in a subfolder, and then the dependencies.
func (l Lock) Archives() []Locked {
	if l.Chart == (Locked{}) {
		return l.Dependencies
	}
	return append([]Locked{l.Chart}, l.Dependencies...)
}

// Digest returns an archive's digest as a lock has it.
func Digest(archive []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(archive)) }

// Fits reports whether the locked chart is one that the spec asks for.
func (l Lock) Fits(spec Spec) bool {
	switch {
	case spec.IsLocal():
		return l.Chart == Locked{}
	case spec.IsOCI():
		return l.Chart.Source == spec.Chart && Allows(spec.Version, l.Chart.Version)
	default:
		isSameRepo := strings.TrimSuffix(l.Chart.Source, "/") == strings.TrimSuffix(spec.Repo, "/")
		return isSameRepo && l.Chart.Name == spec.Chart && Allows(spec.Version, l.Chart.Version)
	}
}

// Allows reports whether a version is the wanted one, or is within the wanted range, by Helm's rules.
// If nothing is wanted, any version will do.
func Allows(wanted, version string) bool {
	if wanted == "" || wanted == version {
		return true
	}
	// A tag cannot contain "+", so "_" stands for it.
	constraint, badRange := semver.NewConstraint(strings.ReplaceAll(wanted, "_", "+"))
	parsed, badVersion := semver.NewVersion(strings.ReplaceAll(version, "_", "+"))
	return badRange == nil && badVersion == nil && constraint.Check(parsed)
}

// Format returns the lock as the content of a LockFile.
func (l Lock) Format() []byte {
	return format("# Written by `tender vendor`. Keep this file in Git, and do not edit it.\n", l)
}

// ParseLock reads a LockFile. A missing file is an empty lock. name is the file's name in errors.
func ParseLock(name string, raw []byte) (Lock, error) {
	var l Lock
	err := readFile(name, raw, decode.Fields{
		"chart":        setLocked(&l.Chart),
		"dependencies": setList(&l.Dependencies, setLocked),
	})
	return l, err
}

func setLocked(l *Locked) decode.Setter {
	return func(key string, node *yaml.Node) error {
		const rule = "letters, digits, dots, dashes, _ and +"
		err := decode.Mapping(key, node, decode.Fields{
			"name":    decode.Matching(&l.Name, FileNamePart(), rule),
			"version": decode.Matching(&l.Version, FileNamePart(), rule),
			"source":  decode.String(&l.Source),
			"digest":  decode.String(&l.Digest),

			"manifest":     setDigest(&l.Manifest),
			"verifiedWith": decode.String(&l.VerifiedWith),
		})
		if err == nil && (l.Name == "" || l.Version == "" || l.Source == "" || !ociname.IsDigest(l.Digest)) {
			return decode.Refuse(node, "the entry needs a name, a version, a source and a sha256 digest",
				"restore the file from Git, or delete it and run `tender vendor` on the folder")
		}
		return err
	}
}

func setDigest(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		*target = value
		if !ociname.IsDigest(value) {
			return "a sha256 digest"
		}
		return ""
	})
}
