package desired

import (
	"reflect"
	"slices"
)

// SameKeys reports whether a bundle that both sites have trusts the same keys.
func (s *Site) SameKeys(old *Site, name string) bool {
	b := s.Bundle(name)
	before := old.Bundle(name)
	return s.Config.SameFiles(old.Config, b.Keys, before.Keys) && reflect.DeepEqual(b.listed, before.listed)
}

// SameRenderSettings reports whether a bundle that both sites have is rendered with the same identities and limits.
func (s *Site) SameRenderSettings(old *Site, name string) bool {
	b := s.Bundle(name)
	before := old.Bundle(name)
	hasSameIdentities := s.Config.SameFiles(old.Config, b.DecryptionKeys, before.DecryptionKeys)
	hasSameFiles := reflect.DeepEqual(b.EncryptedFiles, before.EncryptedFiles) // they may have a new recipient
	return hasSameIdentities && hasSameFiles && b.RenderLimits == before.RenderLimits
}

// SameAddresses reports whether both sites have the same bundles at the same addresses.
func (s *Site) SameAddresses(old *Site) bool {
	return slices.EqualFunc(s.Bundles, old.Bundles, func(a, b Bundle) bool {
		return a.Name == b.Name && a.Ref == b.Ref
	})
}

// SameChannelConditions reports whether the same channels are blocked, outdated or unreachable at both sites.
func (s *Site) SameChannelConditions(old *Site) bool {
	return slices.EqualFunc(s.Channels, old.Channels, func(a, b Channel) bool {
		return a.BlockedReason == b.BlockedReason && a.IsOutdated == b.IsOutdated && a.PollFailed == b.PollFailed
	})
}
