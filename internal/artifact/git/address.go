// Package git gets the objects of one commit through the git program, and reads them itself.
//
// The program is trusted with the transfer alone. It never checks anything out, so no hook,
// filter or submodule can run, and each object is found by a hash that is computed here.
package git

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/mask"
)

// Prefix starts the address of a repository.
const Prefix = "git+"

var schemes = []string{"https", "ssh", "file", "http"}

var (
	// No part starts with a dash, so neither git nor ssh can take one for an option.
	hostPattern = lazy.Regexp(`^([a-zA-Z0-9][a-zA-Z0-9._-]*|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?$`)
	userPattern = lazy.Regexp(`^[a-zA-Z0-9_][a-zA-Z0-9._-]*$`)
	pathPattern = lazy.Regexp(`^(/[a-zA-Z0-9._~+@]([a-zA-Z0-9._~+@-]|%20)*)+/?$`)
	refPattern  = lazy.Regexp(`^[a-zA-Z0-9_][a-zA-Z0-9._/+@-]{0,254}$`)
	idPattern   = lazy.Regexp(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// ErrLogin is the error for an address with a password or a token in it.
var ErrLogin = errors.New("a Git URL must not contain credentials, except the user name for SSH; " +
	"for a token, set username and passwordFile under registries in the config")

// ParseURL checks an address that has no Prefix. Its errors quote nothing, since it may hold a password.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || !slices.Contains(schemes, u.Scheme) || !strings.HasPrefix(address, u.Scheme+"://") {
		return nil, errors.New("a Git URL must look like git+https://example.com/acme/pos.git or " +
			"git+ssh://git@example.com/acme/pos.git, with a slash after the host")
	}
	_, hasPassword := u.User.Password()
	switch {
	case hasPassword, mask.HasMisreadLogin(address),
		u.User != nil && (u.Scheme != "ssh" || !userPattern().MatchString(u.User.String())):
		return nil, ErrLogin
	case u.Scheme == "file" && u.Host != "":
		return nil, errors.New("a git+file URL needs an absolute path, as in git+file:///srv/pos.git")
	case u.Scheme != "file" && !hostPattern().MatchString(u.Host):
		return nil, errors.New("the Git URL has no valid host: write HOST or HOST:PORT after the scheme")
	case strings.ContainsAny(address, "?# ") || !pathPattern().MatchString(u.EscapedPath()):
		return nil, errors.New("the path of a Git URL may contain only letters, digits, %20 and . _ ~ + @ - /, " +
			"and no part of the path may start with a dash")
	}
	return u, nil
}

// IsRef reports whether a name can be that of a branch or a tag, or is an id.
func IsRef(name string) bool { return refPattern().MatchString(name) && !strings.Contains(name, "..") }

// IsID reports whether text is the whole id of an object.
func IsID(text string) bool { return idPattern().MatchString(text) }
