// Package lazy puts off work until its result is first needed.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is regexp.MustCompile for a package variable that the daemon may never use.
// A compiled pattern can take hundreds of kilobytes, and the daemon is the same program as every command.
// It is not inlined, because each copy would add two kilobytes to the program.
//
//go:noinline
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
