// Package version says which build of tender this is.
package version

import "runtime/debug"

// stamped is set by the linker in `make build`.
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
