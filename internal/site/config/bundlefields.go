package config

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/decode"
	"github.com/tender-edge/tender/source"
)

var (
	// configOnlyKeys choose a revision or say whom the site trusts, so no channel can set them.
	configOnlyKeys = []string{
		"keys", "minSignatures", "signedAnnotations", "insecureSkipVerify", "semver", "ref", "allowDowngrade",
	}
	// entryKeys are fields of a channel's entry, and so are not among the entry's settings.
	entryKeys = []string{"name", "url", "variables"}
)

// bundleFields returns the keys of a bundle in the config.
func bundleFields(b *Bundle, files *fileReader) decode.Fields {
	fields := decode.Fields{
		"name":               setDNSLabel(&b.Name),
		"url":                setRef(&b.Ref, source.ParseAddress),
		"variables":          decode.Skip,
		"ref":                decode.String(&b.gitRef),
		"semver":             setSemverRange(&b.Semver),
		"keys":               setOwnKeys(b, files),
		"minSignatures":      decode.PositiveInt(&b.MinSignatures),
		"signedAnnotations":  decode.StringMap(&b.SignedAnnotations),
		"insecureSkipVerify": decode.Bool(&b.InsecureSkipVerify),
		"allowDowngrade":     decode.OptionalBool(&b.AllowDowngrade),
	}
	maps.Copy(fields, sharedBundleFields(b, setValuesFiles(&b.Helm.ValuesFiles, files)))
	return fields
}

// entrySettingFields returns the keys of the settings in a channel's entry.
func entrySettingFields(b *Bundle) decode.Fields {
	fields := sharedBundleFields(b, setValuesFilesInBundle(&b.Helm.ValuesFiles))
	for _, key := range slices.Concat(configOnlyKeys, entryKeys) {
		fields[key] = refuseInChannel
	}
	return fields
}

func refuseInChannel(key string, value *yaml.Node) error {
	return decode.Refuse(value, "a channel cannot set "+key, notInChannelHint(key))
}

// notInChannelHint returns the hint for one of configOnlyKeys or entryKeys.
func notInChannelHint(key string) string {
	switch {
	case key == "semver" || key == "ref":
		return "remove " + key + ", and choose the revision with a tag or a digest in url"
	case key == "allowDowngrade":
		return "remove allowDowngrade; sites apply the revision that the newest channel names, even an older revision"
	case slices.Contains(entryKeys, key):
		return "publish the channel again with `tender channel push`"
	default:
		return "set " + key + " in each site's config; only a site decides which signatures it trusts"
	}
}

// sharedBundleFields returns the keys of a bundle that both the config and a channel may set.
func sharedBundleFields(b *Bundle, valuesFiles decode.Setter) decode.Fields {
	return decode.Fields{
		"signedName":       decode.String(&b.SignedName),
		"interval":         decode.Duration(&b.Interval),
		"resyncInterval":   decode.Duration(&b.ResyncInterval),
		"cluster":          setDNSLabel(&b.Cluster.Name),
		"path":             setPathInBundle(&b.Path),
		"namespace":        setDNSLabel(&b.Namespace),
		"createNamespace":  decode.Bool(&b.CreateNamespace),
		"inventoryPolicy":  decode.OneOf(&b.InventoryPolicy, inventoryPolicies),
		"wait":             decode.Bool(&b.Wait),
		"timeout":          decode.Duration(&b.Timeout),
		"healthyFor":       decode.DurationAtLeast(&b.HealthyFor, 0),
		"healthChecks":     setHealthChecks(&b.HealthChecks),
		"rollback":         decode.Bool(&b.Rollback),
		"prefetchImages":   decode.Bool(&b.PrefetchImages),
		"imagePaths":       setFieldRules(&b.ImagePaths),
		"window":           setWindow(&b.Window),
		"dependsOn":        decode.Strings(&b.DependsOn),
		"maxAppHold":       decode.DurationAtLeast(&b.MaxAppHold, 0),
		"serviceAccount":   decode.Matching(&b.ServiceAccount, serviceAccountPattern, serviceAccountRule),
		"dryRun":           decode.OneOf(&b.DryRun, dryRunModes),
		"drift":            decode.OneOf(&b.Drift, driftModes),
		"ignoreFields":     setFieldRules(&b.IgnoreFields),
		"prune":            decode.Bool(&b.Prune),
		"pruneTimeout":     decode.Duration(&b.PruneTimeout),
		"prunePropagation": decode.OneOf(&b.PrunePropagation, propagationPolicies),
		"maxPrune":         setPruneLimit(&b.MaxPrune),
		"keep":             decode.PositiveInt(&b.Keep),
		"substitute":       decode.OneOf(&b.Substitute, render.Substitutions),
		"helm":             decode.Nested(helmFields(&b.Helm, valuesFiles)),
		"renderTimeout":    decode.Duration(&b.RenderLimits.Time),
		"renderMemory":     setMemorySize(&b.RenderLimits.Memory),
	}
}

var (
	inventoryPolicies = map[string]apply.Policy{
		"adopt_if_no_inventory": apply.AdoptIfNoInventory, "must_match": apply.MustMatch, "adopt_all": apply.AdoptAll,
	}
	dryRunModes = map[string]apply.DryRun{
		"none": apply.NoDryRun, "client": apply.ClientDryRun, "server": apply.ServerDryRun,
	}
	driftModes = map[string]apply.Drift{
		"repair": apply.RepairDrift, "report": apply.ReportDrift, "ignore": apply.IgnoreDrift,
	}
	propagationPolicies = map[string]metav1.DeletionPropagation{
		"background": metav1.DeletePropagationBackground,
		"foreground": metav1.DeletePropagationForeground,
		"orphan":     metav1.DeletePropagationOrphan,
	}

	dnsLabelPattern       = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	serviceAccountPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9-]*/)?[a-z0-9][a-z0-9.-]*$`)
)

const (
	dnsLabelRule       = "up to 63 lower-case letters, digits and dashes, with no dash at either end"
	serviceAccountRule = "NAME for a ServiceAccount in the bundle's namespace, or NAMESPACE/NAME"
)

func setDNSLabel(target *string) decode.Setter {
	return decode.Matching(target, dnsLabelPattern, dnsLabelRule)
}

// setOwnKeys gives a bundle keys of its own. The key list replaces only the top-level keys.
func setOwnKeys(b *Bundle, files *fileReader) decode.Setter {
	return func(key string, value *yaml.Node) error {
		b.usesKeyList = false
		return files.list(&b.Keys)(key, value)
	}
}

func setPathInBundle(target *string) decode.Setter {
	return decode.Scalar(func(value string) string {
		cleaned := path.Clean("./" + strings.ReplaceAll(value, `\`, "/"))
		if !fs.ValidPath(cleaned) {
			return "the path of a folder or a file inside the bundle"
		}
		*target = cleaned
		return ""
	})
}

func setPruneLimit(target *apply.Limit) decode.Setter {
	return decode.Scalar(func(value string) string {
		number, isPercent := strings.CutSuffix(value, "%")
		n, err := strconv.Atoi(strings.TrimSpace(number))
		if err != nil || n < 0 || (isPercent && n > 100) {
			return "a number of objects such as 200, or a percentage from 0% to 100%"
		}
		*target = apply.Limit{Max: n, Percent: isPercent}
		return ""
	})
}
