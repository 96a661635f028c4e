package config

import (
	"crypto"
	"slices"

	"github.com/tender-edge/tender/internal/trust/keylist"
	"github.com/tender-edge/tender/source"
)

// KeyList is where the site hears of new release keys, and whom it believes.
type KeyList struct {
	Ref source.Ref
	// Alternatives are addresses that would serve as the default just as well.
	Alternatives []source.Ref
	roots        []File
}

// Keys are the keys that verify the site's feeds, as their files had them at one moment.
// A file that cannot be read gives no key, and so vouches for nothing.
type Keys struct {
	Roots []crypto.PublicKey
	// Channels has each channel's keys, by its URL.
	Channels map[string][]crypto.PublicKey
}

// ReadKeys reads the key files of the key list and of the channels. CheckFiles tells why one cannot be read.
func (c *Config) ReadKeys() Keys {
	keys := Keys{Channels: map[string][]crypto.PublicKey{}}
	keys.Roots, _ = c.KeyList.Roots()
	for _, channel := range c.Channels {
		policy, _ := channel.Source.FilePolicy()
		keys.Channels[channel.URL()] = policy.Keys
	}
	return keys
}

// Roots reads the root keys as they are now. A nil KeyList has none.
func (k *KeyList) Roots() ([]crypto.PublicKey, error) {
	if k == nil {
		return nil, nil
	}
	return loadKeys(k.roots)
}

// Rotates reports whether the list of keys applies to the bundle.
func (b *Bundle) Rotates() bool { return b.rotates && !b.InsecureSkipVerify }

func (d *decoder) keyList(c *draft) error {
	if len(c.rootKeys) == 0 {
		if c.keyList.Host != "" {
			return &Error{d.file, "keyList is set, and no key may sign it", "list the root's public key under rootKeys"}
		}
		return nil
	}
	var followed []Bundle
	for _, channel := range c.Channels {
		followed = append(followed, channel.Source)
	}
	followed = append(followed, c.Bundles...)
	var beside []source.Ref
	var rotates bool
	for _, b := range followed {
		if rotates = rotates || b.rotates; b.rotates && b.Ref.Git == "" {
			beside = append(beside, source.Ref{Host: b.Ref.Host, Repository: b.Ref.Repository, Tag: keylist.DefaultTag})
		}
	}
	switch {
	case len(followed) == 0:
	case !rotates:
		return &Error{c.rootKeys[0].Where, "rootKeys would do nothing: it rotates the top-level keys, and each channel and bundle has its own", "move the keys to the top level"}
	case c.keyList.Host != "":
		c.KeyList = &KeyList{Ref: c.keyList, roots: c.rootKeys}
	case len(beside) == 0:
		return &Error{c.rootKeys[0].Where, "the list of keys is kept in a registry, and the config names none", "set keyList"}
	default:
		c.KeyList = &KeyList{Ref: beside[0], roots: c.rootKeys, Alternatives: beside[1:]}
	}
	return nil
}

// TrustsSignersOf reports whether the signers of another source could also publish this bundle.
func (b *Bundle) TrustsSignersOf(other *Bundle) bool {
	isSameFile := func(a, b File) bool { return a.Path == b.Path }
	hasSameKeys := b.rotates == other.rotates && slices.EqualFunc(b.Keys, other.Keys, isSameFile)
	return hasSameKeys && b.MinSignatures <= other.MinSignatures
}
