// Package publish sends artifacts on their way to the sites: it pushes bundles
// and key lists to a registry, and exports them to a file. Channels are in fleet/publisher.
package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/cmd/tender/internal/keyfile"
	"github.com/tender-edge/tender/cmd/tender/internal/pin"
	"github.com/tender-edge/tender/cmd/tender/internal/remote"
	"github.com/tender-edge/tender/internal/artifact/images"
	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/trust/keys"
	"github.com/tender-edge/tender/source"
)

// PushOptions are the options of `tender push`.
type PushOptions struct {
	// Keys are the locations of the signing keys.
	Keys     []string
	Unsigned bool
	// Annotations are key=value pairs to sign.
	Annotations []string
	// Paths are the folders to check. By default, each kustomization and chart in the bundle is checked.
	Paths []string
	// Substitute is the name of the syntax in which the bundle is checked. Empty stands for the default.
	Substitute string
	Render     RenderOptions
	PinImages  bool
	Metadata   source.Metadata
	Registry   source.Registry
	// DryRun checks and packs the bundle, but signs nothing and writes to no registry.
	DryRun bool

	Stdin       io.Reader
	AskPassword keyfile.PasswordPrompt
	// Note receives messages for the user. Progress receives what is being done at present, or "".
	Note, Progress func(text string)
}

// Pushed is what `tender push` prints.
type Pushed struct {
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	Tag       string `json:"tag,omitempty"`
	Objects   int    `json:"objects"`
	// Only a dry run has the fields below. Size is the number of bytes that a site would download.
	DryRun bool  `json:"dryRun,omitempty"`
	Files  int   `json:"files,omitempty"`
	Size   int64 `json:"size,omitempty"`
}

// Push checks, signs and uploads the bundle at src, which is a folder, a file or "-".
func Push(ctx context.Context, o PushOptions, src, url string) (Pushed, error) {
	to, err := remote.Parse(url, o.Registry)
	if err != nil {
		return Pushed{}, err
	}
	bundle, err := o.assemble(ctx, src, to.Ref)
	if err != nil {
		return Pushed{}, err
	}
	if o.Render.IsOn {
		if bundle.Files, err = o.renderChart(ctx, bundle.Files, bundle.Metadata.Name); err != nil {
			return Pushed{}, err
		}
		o.Paths = nil
	}
	objects, err := o.vet(ctx, bundle.Files)
	if err != nil {
		return Pushed{}, err
	}
	if o.PinImages {
		if err := o.pinImages(ctx, to, bundle); err != nil {
			return Pushed{}, err
		}
	}
	if o.DryRun {
		return dryRun(to.Ref, bundle, objects)
	}
	o.Progress("pushing to " + to.Ref.Host)
	defer o.Progress("")
	ref, err := remote.NewClient(to.Registries(), o.Note).Push(ctx, to.Ref, bundle)
	if err != nil {
		return Pushed{}, err
	}
	return pushedTo(ref, objects), nil
}

func pushedTo(ref source.Ref, objects int) Pushed {
	reference := ref.Host + "/" + ref.Repository + "@" + ref.Digest
	return Pushed{Reference: reference, Digest: ref.Digest, Tag: ref.Tag, Objects: objects}
}

func dryRun(to source.Ref, bundle source.Bundle, objects int) (Pushed, error) {
	measured, err := source.Measure(bundle)
	if err != nil {
		return Pushed{}, err
	}
	to.Digest = measured.Digest
	pushed := pushedTo(to, objects)
	pushed.DryRun = true
	pushed.Files = len(bundle.Files)
	pushed.Size = measured.Size
	return pushed, nil
}

func (o PushOptions) validate(to source.Ref) error {
	_, isSyntax := render.Substitutions[cmp.Or(o.Substitute, "site")]
	switch {
	case !isSyntax:
		return problem.Usage(fmt.Sprintf("--substitute cannot be %.60q", o.Substitute), "use site, flux or none")
	case len(o.Keys) == 0 && !o.Unsigned && !o.DryRun:
		return problem.Usage("--key is required to sign the bundle",
			"pass a private key, such as --key cosign.key (`tender keygen` creates one); "+
				"or pass --unsigned, and sign with cosign afterwards")
	case o.Unsigned && len(o.Keys)+len(o.Annotations) > 0:
		return problem.Usage("--unsigned cannot be used with --key or --annotation",
			"remove --unsigned to sign the bundle, or remove --key and --annotation")
	case to.Digest != "":
		return problem.Usage("cannot push to a URL with a digest, because the digest is computed from the content",
			"remove the digest from the URL, and use a tag, such as :1.8.0")
	default:
		return o.validateRender()
	}
}

func (o PushOptions) assemble(ctx context.Context, src string, to source.Ref) (bundle source.Bundle, err error) {
	if err := o.validate(to); err != nil {
		return bundle, err
	}
	if bundle.SignedAnnotations, err = parseAnnotations(o.Annotations); err != nil {
		return bundle, err
	}
	if bundle.Metadata, err = withDefaults(o.Metadata, folder.CommitOf(ctx, src), to); err != nil {
		return bundle, err
	}
	if bundle.Files, err = folder.Read(src, o.Stdin); err != nil {
		return bundle, err
	}
	private, err := o.loadKeys(ctx)
	if err != nil {
		return bundle, err
	}
	bundle.Keys = private.Signers
	o.dropPrivateKeys(bundle.Files, private)
	return bundle, nil
}

func (o PushOptions) loadKeys(ctx context.Context) (keyfile.Private, error) {
	if o.DryRun {
		return keyfile.InspectPrivate(o.Keys, o.Note)
	}
	return keyfile.LoadPrivate(ctx, o.Keys, o.AskPassword)
}

func parseAnnotations(pairs []string) (map[string]string, error) {
	annotations := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, problem.Usage(fmt.Sprintf("--annotation %q is not in the form key=value", pair), "")
		}
		annotations[key] = value
	}
	return annotations, nil
}

// withDefaults fills in the metadata that the flags leave out.
func withDefaults(m source.Metadata, commit folder.Commit, to source.Ref) (source.Metadata, error) {
	m.Name = cmp.Or(m.Name, path.Base(to.Repository))
	m.Source = cmp.Or(folder.WithoutCredentials(m.Source), commit.Remote)
	m.Revision = cmp.Or(m.Revision, commit.ID)
	if m.Version == "" && semver.Parse(to.Tag) != nil {
		// A tag cannot contain "+", so "_" stands for it.
		m.Version = strings.Replace(to.Tag, "_", "+", 1)
	}
	m.Created = cmp.Or(commit.Time, time.Now())
	if epoch := os.Getenv("SOURCE_DATE_EPOCH"); epoch != "" {
		seconds, err := strconv.ParseUint(epoch, 10, 36)
		if err != nil {
			return m, problem.Usage(fmt.Sprintf("SOURCE_DATE_EPOCH has the invalid value %q", epoch),
				"set the variable to a whole number of seconds since 1970, or unset it")
		}
		m.Created = time.Unix(int64(seconds), 0)
	}
	return m, nil
}

var ageIdentity = lazy.Regexp(`\A(\s*#.*\n)*\s*AGE-SECRET-KEY-`)

// dropPrivateKeys makes sure that no signing key and no age identity is published.
func (o PushOptions) dropPrivateKeys(files map[string][]byte, private keyfile.Private) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := bytes.TrimSpace(files[name])
		if keys.IsSigningKey(content) || ageIdentity().Match(content) || private.IsKeyFile(content) {
			delete(files, name)
			o.Note("Left " + name + " out of the bundle, because the file is a private key.")
		}
	}
}

// roots returns the paths at which the bundle is rendered.
func (o PushOptions) roots(files map[string][]byte) []string {
	if o.Paths == nil {
		return render.Roots(files)
	}
	var roots []string
	for _, root := range o.Paths {
		roots = append(roots, path.Clean("./"+root))
	}
	return roots
}

func (o PushOptions) pinImages(ctx context.Context, to remote.Endpoint, bundle source.Bundle) error {
	host := remote.Hosts(to.Registries(), o.Registry.CAFile)
	resolve := func(ctx context.Context, name images.Name) (string, error) {
		return host(name.Host).Repository(name.Repository, "").Resolve(ctx, name.Reference())
	}
	site := render.Settings{Namespace: "default", Substitute: render.Substitutions[o.Substitute]}
	site.Helm.DefaultName = config.ReleaseName(config.BundleName(bundle.Metadata.Name))
	var sites []render.Settings
	for _, site.Path = range o.roots(bundle.Files) {
		sites = append(sites, site)
	}
	pinned, err := pin.Bundle(ctx, bundle.Files, sites, resolve)
	if err != nil {
		return err
	}
	verb := "Pinned"
	if o.DryRun {
		verb = "Would pin"
	}
	for _, image := range slices.Sorted(maps.Keys(pinned.Digests)) {
		o.Note(verb + " the image " + image + " to " + pinned.Digests[image])
	}
	if o.DryRun {
		return nil // Keep writes tags to the images' registries
	}
	notes, err := pinned.Keep(ctx, host)
	if err != nil {
		return err
	}
	for _, note := range notes {
		o.Note(note)
	}
	return nil
}
