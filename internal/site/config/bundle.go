package config

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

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
	// MaxAppHold is how long the app's Leases may delay a release or a removal. With 0, they are not read.
	MaxAppHold time.Duration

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

	// Variables are the site's variables and the bundle's own. The bundle's own win.
	Variables    variables.Set
	Substitute   render.Substitution
	Helm         render.Helm
	RenderLimits subprocess.Limits
	// DecryptionKeys are the site's.
	DecryptionKeys []File
	// EncryptedFiles are the site's variable files that SOPS has encrypted.
	EncryptedFiles []render.VariableFile

	// Local tells a change to the site's own files from a change that a channel has signed.
	Local Local

	site string
	// where is the position of the bundle's settings, for errors.
	where string
	// gitRef is the value of the key ref. It becomes part of Ref once the url is known.
	gitRef string
	// usesKeyList says that the site's key list, once there is one, takes the place of Keys.
	usesKeyList bool
	// isFromChannel is set for the bundle of a channel's entry.
	isFromChannel bool
}

func defaultBundle() Bundle {
	return Bundle{
		MinSignatures:    1,
		Interval:         5 * time.Minute,
		ResyncInterval:   12 * time.Hour,
		Path:             ".",
		Namespace:        metav1.NamespaceDefault,
		MaxAppHold:       24 * time.Hour,
		Wait:             true,
		Timeout:          5 * time.Minute,
		HealthyFor:       10 * time.Second,
		Rollback:         true,
		Prune:            true,
		PruneTimeout:     2 * time.Minute,
		PrunePropagation: metav1.DeletePropagationBackground,
		MaxPrune:         apply.Limit{Max: 50, Percent: true},
		Keep:             5,
		RenderLimits:     subprocess.Default,
	}
}

// Unconfigured returns default settings, for a bundle that has left the config.
func Unconfigured(name string) *Bundle {
	b := defaultBundle()
	b.Name = name
	return &b
}

// User returns the user that the bundle is applied as, or "" for the daemon's own user.
func (b *Bundle) User() string {
	if b.ServiceAccount == "" {
		return ""
	}
	account := b.ServiceAccount
	if !strings.Contains(account, "/") {
		account = b.Namespace + "/" + account
	}
	return "system:serviceaccount:" + strings.Replace(account, "/", ":", 1)
}

// Rendering returns the settings that turn the bundle's files into objects at this site.
func (b *Bundle) Rendering() render.Settings {
	return render.Settings{
		Site: b.site, Path: b.Path, Namespace: b.Namespace,
		Substitute: b.Substitute, Variables: b.Variables, Helm: b.Helm, EncryptedFiles: b.EncryptedFiles,
	}
}

// complete checks the rules that span several keys, and fills in the defaults that depend on other keys.
func (b *Bundle) complete() error {
	if err := b.completeGitRef(); err != nil {
		return err
	}
	hasRevision := b.Ref.Tag != "" || b.Ref.Digest != ""
	switch {
	case b.Name == "":
		return &Error{b.where, "the bundle has no name", "add a line such as name: pos"}
	case b.Ref.Host == "":
		return b.invalid("has no url", "add a line such as url: oci://registry.example.com/apps/pos:stable")
	case hasRevision && b.Semver != "":
		return b.invalid("has both semver and a tag or digest in its url",
			"remove semver, or remove the tag or digest from the url")
	case !hasRevision && b.Semver == "":
		return b.invalid("has no tag in its url", "add :TAG or @DIGEST to the url, or set semver")
	case len(b.Keys) == 0 && !b.usesKeyList && !b.InsecureSkipVerify:
		return b.invalid("has no keys to verify its signature",
			"add the path of a public key file to keys; `tender keygen` creates a key pair")
	}
	b.SignedName = cmp.Or(b.SignedName, path.Base(b.Ref.Repository))
	b.Helm.DefaultName = ReleaseName(b.Name)
	if b.Substitute == render.FluxSyntax {
		return nil // Flux's syntax has no built-in variable that "name" could hide
	}
	return checkNameVariable(b.where, b.Variables, b.site)
}

// completeGitRef adds the key ref to the url of a Git repository, and refuses keys that have no meaning in Git.
func (b *Bundle) completeGitRef() error {
	revisions := slices.DeleteFunc([]string{b.gitRef, b.Ref.Tag, b.Semver}, func(s string) bool { return s == "" })
	switch {
	case b.Ref.Git == "" && b.gitRef != "" && !b.isFromChannel:
		return b.invalid("has ref, but its url is not a Git repository", "remove ref, and put :TAG in the url")
	case b.Ref.Git == "":
		return nil
	case b.MinSignatures > 1 || len(b.SignedAnnotations) > 0 || b.SignedName != "":
		return b.invalid("comes from Git, which does not support minSignatures above 1, "+
			"signedAnnotations or signedName",
			"remove these keys from the bundle; if they are under defaults, move them to the bundles that need them")
	case len(revisions) != 1:
		return b.invalid("comes from Git, so it needs exactly one of ref, semver and a #REF in its url",
			"set only one of them, such as ref: main")
	case b.gitRef == "":
		return nil
	}
	ref, err := source.ParseAddress(b.Ref.String() + "#" + b.gitRef)
	if err != nil {
		return b.invalid("has an invalid ref: "+err.Error(), "use a branch, a tag or a commit, such as ref: main")
	}
	b.Ref = ref
	return nil
}

// invalid returns an error whose message starts with "the bundle NAME".
func (b *Bundle) invalid(message, hint string) error {
	return &Error{b.where, "the bundle " + b.Name + " " + message, hint}
}
