package config

import (
	"crypto"
	"slices"

	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/internal/trust/keylist"
	"github.com/tender-edge/tender/source"
)

// KeyList is where the site fetches its list of release keys, and which root keys may sign that list.
type KeyList struct {
	Ref source.Ref
	// Alternatives are addresses that would serve as the default just as well.
	Alternatives []source.Ref
	roots        []File
}

// Roots reads the root keys as they are now. A nil KeyList has none.
func (k *KeyList) Roots() ([]crypto.PublicKey, error) {
	if k == nil {
		return nil, nil
	}
	return loadKeys(k.roots)
}

// Rotates reports whether the list of keys applies to the bundle.
func (b *Bundle) Rotates() bool { return b.usesKeyList && !b.InsecureSkipVerify }

// newKeyList returns the key list for the channels and bundles of c, or nil if they need none.
// ref and roots are the values of keyList and rootKeys.
func newKeyList(ref source.Ref, roots []File, c *Config) (*KeyList, error) {
	if len(roots) == 0 && ref.Host != "" {
		const hint = "add the root key's public key file to rootKeys, or remove keyList"
		return nil, &decode.Error{Message: "keyList is set, but rootKeys is empty", Hint: hint}
	}
	var sources []Bundle
	for _, channel := range c.Channels {
		sources = append(sources, channel.Source)
	}
	sources = append(sources, c.Bundles...)
	if len(roots) == 0 || len(sources) == 0 {
		return nil, nil
	}
	defaults := defaultKeyListRefs(sources)
	switch {
	case !slices.ContainsFunc(sources, func(b Bundle) bool { return b.usesKeyList }):
		const message = "rootKeys has no effect: the key list replaces only the top-level keys setting, " +
			"and no channel or bundle uses that setting"
		const hint = "move the keys setting from the channels, bundles or defaults to the top level, or remove rootKeys"
		return nil, &Error{roots[0].Where, message, hint}
	case ref.Host != "":
		return &KeyList{Ref: ref, roots: roots}, nil
	case len(defaults) == 0:
		const message = "rootKeys is set without keyList, and tender cannot derive the key list's URL from a Git URL"
		const hint = "set keyList to a URL such as oci://registry.example.com/fleet/shops:" + keylist.DefaultTag
		return nil, &Error{roots[0].Where, message, hint}
	default:
		return &KeyList{Ref: defaults[0], Alternatives: defaults[1:], roots: roots}, nil
	}
}

// defaultKeyListRefs returns the key list's tag in the repository of each source that uses the list.
func defaultKeyListRefs(sources []Bundle) []source.Ref {
	var refs []source.Ref
	for _, b := range sources {
		if b.usesKeyList && b.Ref.Git == "" {
			refs = append(refs, source.Ref{Host: b.Ref.Host, Repository: b.Ref.Repository, Tag: keylist.DefaultTag})
		}
	}
	return refs
}
