package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/source"
)

// fileFormat is a kind of file that this package reads. The hint for an unknown key depends on it.
type fileFormat int

const (
	configFormat fileFormat = iota
	channelFormat
)

// unknownKeyHint returns the hint for a key that is not among the known keys of its mapping.
// It repeats the key only if some mapping has it, since any other text may be a secret.
func (f fileFormat) unknownKeyHint(key string, known []string) string {
	// "Did you mean passwordFile?" would lead to a password where a path belongs.
	if i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, key+"File") }); i >= 0 {
		return "save the value in a file, and set " + known[i] + " to the path of that file"
	}
	nearest := text.Nearest(key, known)
	guess := fmt.Sprintf("did you mean %q?", nearest)
	if f == channelFormat && slices.Contains(configOnlyKeys, nearest) {
		guess = fmt.Sprintf("remove the key; it looks like %q, which a channel cannot set", nearest)
	}
	misplaced := f.misplacedKeyHint(key)
	isPluralMistake := nearest != "" && (nearest == key+"s" || key == nearest+"s")
	switch {
	case misplaced != "" && isPluralMistake:
		return guess + " If not: " + misplaced
	case misplaced != "":
		return misplaced
	case nearest != "":
		return guess
	case key == "password":
		return "save the password in a file, and set passwordFile under registries in the site's config"
	case f == channelFormat:
		return "see docs/reference/fleet.md for the keys that this version of tender knows"
	default:
		return "see docs/reference/config.md for the keys that this version of tender knows"
	}
}

// misplacedKeyHint says where a key belongs, in this kind of file or else in the other. It is "" if no mapping has it.
func (f fileFormat) misplacedKeyHint(key string) string {
	inConfig := placesOf(key, configPlaces())
	inChannel := placesOf(key, channelPlaces())
	switch {
	case f == configFormat && inConfig != "":
		return key + " belongs " + inConfig + "; move it there, or check the indentation"
	case f == channelFormat && inChannel != "":
		return key + " belongs " + inChannel + "; move it there, or check the indentation"
	case inChannel != "":
		return "move " + key + " to a channel file; a site's config cannot set it"
	case inConfig == "":
		return ""
	case slices.Contains(configOnlyKeys, key):
		return notInChannelHint(key)
	default:
		return "move " + key + " to each site's config; a channel cannot set it"
	}
}

// place is one mapping of a file. where completes the sentence "the key belongs …".
type place struct {
	where  string
	fields decode.Fields
}

// placesOf returns where the mappings that have a key are, as in "at the top level or in a bundle", or "".
func placesOf(key string, places []place) string {
	var found []string
	for _, p := range places {
		if _, hasKey := p.fields[key]; hasKey {
			found = append(found, p.where)
		}
	}
	if len(found) < 2 {
		return strings.Join(found, "")
	}
	last := len(found) - 1
	return strings.Join(found[:last], ", ") + " or " + found[last]
}

func configPlaces() []place {
	files := &fileReader{}
	return append([]place{
		{"at the top level", newTopLevelParser(files).fields()},
		{"in a bundle", bundleFields(&Bundle{}, files)},
		{"in an item of channels", followedChannelFields(&Channel{}, files)},
		{"under a host in registries", registryFields(&source.Registry{}, new([]File), files)},
		{"under a name in clusters", clusterFields(&kubeconfig.Choice{}, files)},
		{"under download", downloadFields(&Download{})},
		{"under report", reportFields(&Report{}, files)},
	}, placesInBundle()...)
}

func channelPlaces() []place {
	entry := fileEntryFields(&channel.Entry{})
	for _, refused := range configOnlyKeys {
		delete(entry, refused)
	}
	download := channelDownloadFields(&channel.DownloadSettings{})
	report := channelReportFields(&channel.ReportSettings{})
	return append([]place{
		{"at the top level", channelFileParser{document: &channel.Document{}}.fields()},
		{"in a bundle", entry},
		{"in an item of groups", groupFields(&channel.Group{})},
		{"under a bundle's rollout", rolloutFields(&channel.Rollout{})},
		{"in an item of rings", ringFields(&channel.RingSpec{})},
		{"under download", decode.Fields{"rateLimit": download["rateLimit"], "window": download["window"]}},
		{"under report", decode.Fields{"interval": report["interval"]}},
	}, placesInBundle()...)
}

// placesInBundle returns the mappings inside a bundle that both kinds of file have.
func placesInBundle() []place {
	return []place{
		{"under a bundle's helm", helmFields(&render.Helm{}, decode.Skip)},
		{"in an item of healthChecks", healthCheckFields(&apply.HealthCheck{})},
		{"in a rule of ignoreFields or imagePaths", fieldRuleFields(&apply.FieldRule{})},
		{"in an item of window", new(cronSpan).fields()},
	}
}
