package config

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/subprocess"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/window"
	"github.com/tender-edge/tender/source"
)

// Bundle is the settings of one bundle.
type Bundle struct {
	Name   string
	Ref    source.Ref
	Semver string

	Keys               []File
	MinSignatures      int
	SignedAnnotations  map[string]string
	SignedName         string
	InsecureSkipVerify bool
	// AllowDowngrade is nil when the kind of source decides.
	AllowDowngrade *bool

	Interval, ResyncInterval time.Duration

	Cluster         Cluster
	Path, Namespace string
	CreateNamespace bool
	InventoryPolicy apply.Policy

	ServiceAccount string
	DryRun         apply.DryRun

	Drift        apply.Drift
	IgnoreFields []apply.FieldRule

	Window    window.Window
	DependsOn []string

	Wait                bool
	Timeout, HealthyFor time.Duration
	HealthChecks        []apply.HealthCheck
	Rollback            bool

	PrefetchImages bool
	ImagePaths     []apply.FieldRule

	Prune            bool
	PruneTimeout     time.Duration
	PrunePropagation metav1.DeletionPropagation
	MaxPrune         apply.Limit

	Keep int

	// Variables are the site's, with the bundle's own over them.
	Variables    variables.Set
	Substitute   render.Substitution
	Helm         render.Helm
	RenderLimits subprocess.Limits
	// DecryptionKeys are the site's.
	DecryptionKeys []File

	// Local tells a change to the box's own files from one that a channel has signed.
	Local Local

	site, where string
	// gitRef goes into Ref, once the url is known.
	gitRef string
	// rotates says that the site's key list, once there is one, takes the place of Keys.
	rotates bool
	// isFromChannel is set for the bundle of a channel's entry.
	isFromChannel bool
}

func defaultBundle() Bundle {
	return Bundle{
		MinSignatures: 1, Interval: 5 * time.Minute, ResyncInterval: 12 * time.Hour,
		Path: ".", Namespace: metav1.NamespaceDefault, Wait: true, Timeout: 5 * time.Minute, HealthyFor: 10 * time.Second, Rollback: true,
		Prune: true, PruneTimeout: 2 * time.Minute, PrunePropagation: metav1.DeletePropagationBackground,
		MaxPrune: apply.Limit{Max: 50, Percent: true}, Keep: 5, RenderLimits: subprocess.Default,
	}
}

// Unconfigured returns default settings, for a bundle that has left the config.
func Unconfigured(name string) *Bundle {
	b := defaultBundle()
	b.Name = name
	return &b
}

var labelPattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

const labelRule = "up to 63 lower-case letters, digits and dashes, with no dash at either end"

func (d *decoder) bundleFields(b *Bundle) fields {
	return fields{
		"name":               d.matching(&b.Name, labelPattern, labelRule),
		"url":                d.ref(&b.Ref, source.ParseAddress),
		"ref":                d.text(&b.gitRef),
		"semver":             d.semver(&b.Semver),
		"keys":               d.ownKeys(b),
		"minSignatures":      d.count(&b.MinSignatures),
		"signedAnnotations":  d.textMap(&b.SignedAnnotations),
		"signedName":         d.text(&b.SignedName),
		"insecureSkipVerify": d.boolean(&b.InsecureSkipVerify),
		"allowDowngrade": func(key string, value *yaml.Node) error {
			b.AllowDowngrade = new(bool)
			return d.boolean(b.AllowDowngrade)(key, value)
		},
		"interval":        d.duration(&b.Interval),
		"resyncInterval":  d.duration(&b.ResyncInterval),
		"cluster":         d.matching(&b.Cluster.Name, labelPattern, labelRule),
		"path":            d.innerPath(&b.Path),
		"namespace":       d.matching(&b.Namespace, labelPattern, labelRule),
		"createNamespace": d.boolean(&b.CreateNamespace),
		"inventoryPolicy": oneOf(d, &b.InventoryPolicy, map[string]apply.Policy{
			"adopt_if_no_inventory": apply.AdoptIfNoInventory, "must_match": apply.MustMatch, "adopt_all": apply.AdoptAll,
		}),
		"wait":           d.boolean(&b.Wait),
		"timeout":        d.duration(&b.Timeout),
		"healthyFor":     d.durationFrom(&b.HealthyFor, 0),
		"healthChecks":   d.healthChecks(&b.HealthChecks),
		"rollback":       d.boolean(&b.Rollback),
		"prefetchImages": d.boolean(&b.PrefetchImages),
		"imagePaths":     d.fieldRules(&b.ImagePaths),
		"window":         d.window(&b.Window),
		"dependsOn":      d.texts(&b.DependsOn),
		"serviceAccount": d.matching(&b.ServiceAccount, accountPattern, "a name in the bundle's namespace, or NAMESPACE/NAME"),
		"dryRun":         oneOf(d, &b.DryRun, map[string]apply.DryRun{"none": apply.NoDryRun, "client": apply.ClientDryRun, "server": apply.ServerDryRun}),
		"drift":          oneOf(d, &b.Drift, map[string]apply.Drift{"repair": apply.RepairDrift, "report": apply.ReportDrift, "ignore": apply.IgnoreDrift}),
		"ignoreFields":   d.fieldRules(&b.IgnoreFields),
		"prune":          d.boolean(&b.Prune),
		"pruneTimeout":   d.duration(&b.PruneTimeout),
		"prunePropagation": oneOf(d, &b.PrunePropagation, map[string]metav1.DeletionPropagation{
			"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground, "orphan": metav1.DeletePropagationOrphan,
		}),
		"maxPrune":      d.limit(&b.MaxPrune),
		"keep":          d.count(&b.Keep),
		"variables":     readAhead,
		"substitute":    oneOf(d, &b.Substitute, render.Substitutions),
		"helm":          d.helm(&b.Helm),
		"renderTimeout": d.duration(&b.RenderLimits.Time),
		"renderMemory":  d.size(&b.RenderLimits.Memory),
	}
}

func (d *decoder) bundles(c *draft) ([]Bundle, error) {
	if len(items(c.bundles)) == 0 {
		if _, err := d.bundle(c, nil, nil); err != nil {
			return nil, err
		}
	}
	if c.bundles != nil && !isNull(c.bundles) && c.bundles.Kind != yaml.SequenceNode {
		return nil, d.fail(c.bundles, "bundles must be a list", `start each bundle with a dash, as in "- name: pos"`)
	}
	var all []Bundle
	first := map[string]int{}
	for _, node := range items(c.bundles) {
		b, err := d.bundle(c, node, nil)
		b.where = d.where(node.Line)
		isOverlay := c.shapes != nil && b.Name != "" && b.Ref.Host == ""
		if err == nil {
			err = c.place(&b)
		}
		if err == nil && !isOverlay {
			err = b.finish()
			b.Local = b.local()
		}
		if err != nil {
			return nil, err
		}
		if line, taken := first[b.Name]; taken {
			return nil, d.fail(node, fmt.Sprintf("the bundle on line %d is also named %s", line, b.Name), "give each its own name")
		}
		first[b.Name] = node.Line
		if isOverlay {
			c.shapes.overlays[b.Name], c.shapes.samples = node, append(c.shapes.samples, b)
		} else {
			all = append(all, b)
		}
	}
	return all, nil
}

// bundle reads the defaults anew for each, since its own variables may stand in them.
// A channel's entry, if there is one, goes between the defaults and node.
func (d *decoder) bundle(c *draft, node *yaml.Node, entry *channelEntry) (Bundle, error) {
	b := defaultBundle()
	b.Keys = c.keys
	b.rotates = len(c.rootKeys) > 0
	b.DecryptionKeys = c.decryptionKeys
	b.site = c.Site
	b.Variables = c.values
	if entry != nil && entry.from.ownKeys {
		b.Keys = entry.from.Source.Keys
		b.rotates = false
	}
	ahead := fields{"variables": d.fill(d.variables(&b.Variables), c.named())}
	if err := cmp.Or(d.only("defaults", c.defaults, ahead), d.only("a bundle", node, ahead)); err != nil {
		return b, err
	}
	known := d.filling(d.bundleFields(&b), b.named(), "variables")
	err := d.mapping("defaults", c.defaults, known)
	if err == nil && entry != nil {
		err = entry.apply(d, c, &b)
	}
	if err != nil {
		return b, err
	}
	return b, d.mapping("a bundle", node, known)
}

func (b *Bundle) named() variables.Set {
	return b.Variables.With(variables.Set{variables.SiteName: b.site})
}

func (d *decoder) ownKeys(b *Bundle) setter {
	return func(key string, value *yaml.Node) error {
		b.rotates = false
		return d.files(&b.Keys)(key, value)
	}
}

func (b *Bundle) finish() error {
	if err := b.locateInGit(); err != nil {
		return err
	}
	located := b.Ref.Tag != "" || b.Ref.Digest != ""
	switch {
	case b.Name == "":
		return &Error{b.where, "the bundle has no name", "add one, as in name: pos"}
	case b.Ref.Host == "":
		return b.fail("has no url", "add one, as in url: oci://registry.example.com/apps/pos:stable")
	case located && b.Semver != "":
		return b.fail("has both semver and a tag or digest in its url", "remove one of them")
	case !located && b.Semver == "":
		return b.fail("has no tag in its url", "add :TAG or @DIGEST to the url, or set semver")
	case len(b.Keys) == 0 && !b.rotates && !b.InsecureSkipVerify:
		return b.fail("has no keys to verify it with", "list a public key under keys; `tender keygen` makes one")
	}
	b.SignedName = cmp.Or(b.SignedName, path.Base(b.Ref.Repository))
	b.Helm.ReleaseName = cmp.Or(b.Helm.ReleaseName, ReleaseName(b.Name))
	if b.Substitute == render.FluxSyntax {
		return nil // it has no built-in variable
	}
	return checkName(b.where, b.Variables, b.site)
}

func (b *Bundle) fail(message, hint string) error {
	return &Error{b.where, "the bundle " + b.Name + " " + message, hint}
}

func (d *decoder) innerPath(place *string) setter {
	return d.scalar(func(value string) string {
		if *place = path.Clean("./" + strings.ReplaceAll(value, `\`, "/")); !fs.ValidPath(*place) {
			return "a folder inside the bundle"
		}
		return ""
	})
}

func (d *decoder) limit(place *apply.Limit) setter {
	return d.scalar(func(value string) string {
		number, percent := strings.CutSuffix(value, "%")
		n, err := strconv.Atoi(strings.TrimSpace(number))
		*place = (apply.Limit{Max: n, Percent: percent})
		if err != nil || n < 0 || (percent && n > 100) {
			return "a count such as 200, or a share such as 50%"
		}
		return ""
	})
}
