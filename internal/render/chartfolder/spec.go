// Package chartfolder reads and writes the two files that make a folder a chart folder: a bundle
// that holds somebody else's Helm chart together with its values and patches.
//
// Neither file is a manifest. So a tender that does not know chart folders refuses the revision,
// and never mistakes it for a bundle with fewer objects.
package chartfolder

import (
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
)

const (
	// SpecFile is written by the user.
	SpecFile = "tender-chart.yaml"
	// ValuesFile is read even if Spec.ValuesFiles does not list it.
	ValuesFile = "values.yaml"
	// ManifestDigest is the VersionMetadata that stands for the start of the digest of the chart's OCI manifest.
	ManifestDigest = "digest"
)

// Spec is the content of a SpecFile. Its paths are relative to the folder, and stay inside it.
type Spec struct {
	// Chart is a chart's name in Repo, an oci:// URL, or a subfolder that starts with "./".
	Chart string `yaml:"chart"`
	// Repo is the URL of an HTTP Helm repository.
	Repo string `yaml:"repo,omitempty"`
	// Version is a version or a range. Empty stands for any version that is not a pre-release.
	Version string `yaml:"version,omitempty"`
	Verify  Verify `yaml:"verify,omitempty"`
	// VersionMetadata follows a "+" in the version that the templates see, as with Flux. It may be ManifestDigest.
	VersionMetadata string `yaml:"versionMetadata,omitempty"`

	ReleaseName string `yaml:"releaseName,omitempty"`
	// StorageNamespace is where Helm has kept its record of the release, if that is not the release's namespace.
	StorageNamespace string `yaml:"storageNamespace,omitempty"`
	// ValuesFiles are in the folder, or else in the chart. A later file wins.
	ValuesFiles []string `yaml:"valuesFiles,omitempty"`
	// SkipCRDs leaves out the chart's crds folder.
	SkipCRDs bool `yaml:"skipCRDs,omitempty"`
	// Resources are files of plain manifests, which join the chart's objects before the patches run.
	Resources []string `yaml:"resources,omitempty"`
	Patches   []Patch  `yaml:"patches,omitempty"`
	Images    []Image  `yaml:"images,omitempty"`
}

// Verify names the files with the public keys that the upstream chart must be signed with.
type Verify struct {
	// Key is a cosign public key, for a chart in an OCI registry.
	Key string `yaml:"key,omitempty"`
	// Keyring has OpenPGP public keys, for the chart's provenance file.
	Keyring string `yaml:"keyring,omitempty"`
}

// Patch is a strategic merge patch or a JSON patch, as in a kustomization. It has either Path or Patch.
type Patch struct {
	Path   string `yaml:"path,omitempty"`
	Patch  string `yaml:"patch,omitempty"`
	Target Target `yaml:"target,omitempty"`
	// Optional allows the patch to match no object.
	Optional bool `yaml:"optional,omitempty"`
	// Line is the entry's line in the SpecFile.
	Line int `yaml:"-"`
}

// Target selects objects, as in a kustomization. With a zero Target, a patch names its own object.
type Target struct {
	Group              string `yaml:"group,omitempty"`
	Version            string `yaml:"version,omitempty"`
	Kind               string `yaml:"kind,omitempty"`
	Name               string `yaml:"name,omitempty"`
	Namespace          string `yaml:"namespace,omitempty"`
	LabelSelector      string `yaml:"labelSelector,omitempty"`
	AnnotationSelector string `yaml:"annotationSelector,omitempty"`
}

// Image overrides an image, as in a kustomization.
type Image struct {
	Name    string `yaml:"name"`
	NewName string `yaml:"newName,omitempty"`
	NewTag  string `yaml:"newTag,omitempty"`
	Digest  string `yaml:"digest,omitempty"`
	// Optional allows the override to match no image.
	Optional bool `yaml:"optional,omitempty"`
	// Line is the entry's line in the SpecFile.
	Line int `yaml:"-"`
}

// ReleaseNamePattern matches the names that Helm allows. ReleaseNameRule says the same in words.
var ReleaseNamePattern = lazy.Regexp(`^[a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?$`)

// ReleaseNameRule describes ReleaseNamePattern in errors.
const ReleaseNameRule = "up to 53 lower-case letters, digits, dots and dashes, with no dot or dash at either end"

// IsLocal reports whether the chart is a subfolder, and does not come from a repository.
func (s Spec) IsLocal() bool { return strings.HasPrefix(s.Chart, "./") }

// IsOCI reports whether the chart comes from an OCI registry.
func (s Spec) IsOCI() bool { return strings.HasPrefix(s.Chart, "oci://") }

// OrderedValuesFiles returns the values files in the order in which Helm merges them. The folder's
// ValuesFile comes first, unless the spec gives it another place.
func (s Spec) OrderedValuesFiles(hasValuesFile bool) []string {
	isListed := slices.ContainsFunc(s.ValuesFiles, func(name string) bool { return path.Clean(name) == ValuesFile })
	if !hasValuesFile || isListed {
		return s.ValuesFiles
	}
	return append([]string{ValuesFile}, s.ValuesFiles...)
}

// Format returns the spec as the content of a SpecFile.
func (s Spec) Format() []byte { return format("", s) }
