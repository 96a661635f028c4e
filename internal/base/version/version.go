// Package version says which build of tender this is.
package version

import (
	"path"
	"runtime/debug"
	"strings"
)

// stamped is set by the linker in `make build` and `make dist`.
var stamped string

// String returns the stamped version, or the module's as `go install` records it.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// UserAgent names this build to registries and API servers.
func UserAgent() string { return "tender/" + String() }

// ImageRepository is the name in the image's tar. No registry has it, so nothing
// unsigned can be pulled in its place.
const ImageRepository = "localhost/tender"

const (
	// HelmImageRepository is the name of the image that also has Helm.
	HelmImageRepository = ImageRepository + "-helm"
	// ImageFile is a pattern for the release file that has the default image.
	ImageFile = "tender_*_image.tar"
	// HelmImageFile is the same for the image with Helm.
	HelmImageFile = "tender_*_image-helm.tar"
	// ImageProgram is tender's path in both images. It is outside /usr, so that the host's /usr can be mounted.
	ImageProgram = "/opt/tender/tender"
)

// Image returns one of the two images of this version.
func Image(withHelm bool) string {
	if withHelm {
		return HelmImageRepository + ":" + Tag()
	}
	return ImageRepository + ":" + Tag()
}

// IsHelmImage reports whether an image is the one with Helm. It goes by the last part of the repository,
// which a copy in another registry usually keeps.
func IsHelmImage(image string) bool {
	name, _, _ := strings.Cut(path.Base(image), "@")
	name, _, _ = strings.Cut(name, ":")
	return name == path.Base(HelmImageRepository)
}

// Tag returns this version as it stands in the names of release files and of the image.
func Tag() string { return TagOf(String()) }

// TagOf is Tag for any version.
func TagOf(version string) string {
	return strings.ReplaceAll(strings.TrimPrefix(version, "v"), "+", "_")
}
