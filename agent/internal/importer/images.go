package importer

import (
	"cmp"
	"context"
	"net"
	"runtime"
	"slices"

	"github.com/tender-edge/tender/agent/internal/content"
	"github.com/tender-edge/tender/internal/artifact/containerd"
	"github.com/tender-edge/tender/internal/artifact/images"
	"github.com/tender-edge/tender/internal/artifact/layout"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/store"
)

// imageLoader adds a file's images to a plan, and loads them into containerd.
type imageLoader struct {
	plan *plan
	// containerd is nil if the file has no image, or with unreachable.
	// That error counts only once an image is to be loaded.
	containerd  *containerd.Importer
	unreachable error
}

func connectImages(ctx context.Context, p *plan) *imageLoader {
	l := &imageLoader{plan: p}
	if slices.ContainsFunc(p.file.Entries, layout.Entry.MayBeImage) {
		l.unreachable = l.connect(ctx)
	}
	return l
}

// connect prefers the connection that the command has passed, since a confined daemon cannot open the socket.
func (l *imageLoader) connect(ctx context.Context) (err error) {
	cfg := l.plan.desired.Config
	var conn net.Conn
	if files := l.plan.request.Files; len(files) > 1 {
		conn, err = net.FileConn(files[1])
	} else {
		conn, err = containerd.Dial(ctx, cfg.ContainerdSocket)
	}
	if err != nil {
		return err
	}
	client, err := containerd.New(ctx, conn, cfg.StateDir)
	if err != nil {
		return err
	}
	l.containerd = containerd.NewImporter(client, l.plan.file.Layout)
	return nil
}

func (l *imageLoader) close(ctx context.Context) {
	if l.containerd != nil {
		l.containerd.Close(ctx)
	}
}

// add takes the images' names from the signed content. The file's own names count only with --all-images.
func (l *imageLoader) add(ctx context.Context) error {
	p := l.plan
	offered := slices.DeleteFunc(slices.Clone(p.file.Entries), func(e layout.Entry) bool {
		return !e.MayBeImage() || p.hasRevision(e.Digest)
	})
	if len(offered) == 0 {
		return nil
	}
	for _, r := range p.revisions {
		if err := l.addImagesOf(ctx, r); err != nil {
			return about(r.settings.Name, err)
		}
	}
	for _, e := range offered {
		if err := l.addUnnamed(ctx, e); err != nil {
			return err
		}
	}
	if l.containerd == nil {
		return nil
	}
	return l.containerd.CheckRoom(ctx, p.file.progressOf(status.Measuring))
}

// addUnnamed deals with an entry of the file that no revision may have named.
func (l *imageLoader) addUnnamed(ctx context.Context, e layout.Entry) error {
	p := l.plan
	switch {
	case p.request.AllImages && e.Name.Repository != "":
		name := images.Name{Name: e.Name}.String()
		return l.addImage(ctx, name, name, e.Digest)
	case slices.ContainsFunc(p.items, func(i status.Imported) bool { return i.Digest == e.Digest }):
	case e.Kind == layout.Image:
		p.skip(e, "no bundle of this site refers to this image by digest; pass --all-images to load it anyway")
	default:
		p.skip(e, whyUnmatched(p.file.candidateOf(ctx, e), p.desired.Bundles))
	}
	return nil
}

func (l *imageLoader) addImagesOf(ctx context.Context, r revision) error {
	p := l.plan
	out, err := findImages(ctx, r, p.site.Current().State(r.settings.Name), p.env.Identity.Private())
	if err != nil {
		return err
	}
	for _, image := range out.Images {
		name, _ := images.Parse(image) // a name that cannot be parsed has no digest
		shown := mask.Text(image, out.Secrets)
		isEntry := func(e layout.Entry) bool { return e.MayBeImage() && e.Name.String() == name.String() }
		if name.Digest != "" && p.file.Has(name.Digest) {
			if err := l.addImage(ctx, name.String(), shown, name.Digest); err != nil {
				return err
			}
		} else if !slices.ContainsFunc(p.file.Entries, isEntry) {
			p.items = append(p.items, status.Imported{
				Kind: string(layout.Image), Name: shown, Outcome: status.Absent,
				Message: "the file does not contain this image, so the node must already have it or pull it",
			})
		}
	}
	return nil
}

// findImages renders a revision for this site, and returns the images that it names.
func findImages(ctx context.Context, r revision, state store.State, identity []byte) (out render.Output, _ error) {
	job, err := content.NextJob(r.settings, state, r.artifact)
	if err != nil {
		return out, err
	}
	job.SiteIdentity = identity
	job.ImagePaths = r.settings.ImagePaths
	var refusal error
	sites := []render.Settings{r.settings.Rendering()}
	err = render.Images(ctx, job, sites, func(_ int, found render.Output, err error) {
		out = found
		refusal = err
	})
	if err == nil && refusal == nil && len(out.Varying) > 0 {
		return out, problem.New(problem.InvalidVariable, "an image name uses a variable that this site does not set").
			WithHint("run `tender render` to find the variable, and give it a value")
	}
	return out, cmp.Or(err, refusal)
}

// addImage takes the image's name for containerd, and as it may be shown.
func (l *imageLoader) addImage(ctx context.Context, name, shown, digest string) error {
	if l.containerd != nil && l.containerd.Has(name) {
		return nil
	}
	platform := registry.Platform{OS: "linux", Architecture: runtime.GOARCH}
	pieces, err := layout.ImagePieces(ctx, l.plan.file.Layout, digest, []registry.Platform{platform})
	if err != nil {
		return about("image "+shown, err)
	}
	if l.unreachable != nil {
		return l.unreachable
	}
	isNew, err := l.containerd.Add(ctx, containerd.Image{Name: name, Shown: shown, Pieces: pieces})
	if err != nil {
		return err
	}
	item := status.Imported{Kind: string(layout.Image), Name: shown, Digest: digest, Outcome: status.Unchanged}
	if isNew {
		item.Outcome = status.Taken
	}
	l.plan.items = append(l.plan.items, item)
	return nil
}

// load names the images last. If it fails before that, containerd drops all that it has been given.
func (l *imageLoader) load(ctx context.Context) (hasLoaded bool, _ error) {
	if l.containerd == nil {
		return false, nil
	}
	p := l.plan
	if err := l.containerd.Write(ctx, p.file.progressOf(status.Loading)); err != nil {
		return false, err
	}
	if err := l.containerd.Unpack(ctx, p.file.progressOf(status.Unpacking)); err != nil {
		return false, err
	}
	if err := l.containerd.Name(ctx); err != nil {
		return false, err
	}
	count, bytes := l.containerd.Size()
	if count > 0 {
		p.env.Log.Info("loaded images", "images", count, "bytes", bytes, "file", p.request.File)
	}
	return count > 0, nil
}
