//go:build !linux

package config

// IsOpenForWriting returns false, since only Linux has file leases.
func IsOpenForWriting(string) bool { return false }
