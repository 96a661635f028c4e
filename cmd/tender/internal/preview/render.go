package preview

import (
	"context"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/render"
)

// Rendered is a bundle as one site would apply it.
type Rendered struct {
	Output render.Output
	// Objects have tender's labels and the default namespace.
	Objects []render.Object
}

// Render renders the bundle at src, which is a folder, a file, "-" or an address.
func Render(ctx context.Context, o Options, src string) (Rendered, error) {
	p, err := newPreview(o, src)
	if err != nil {
		return Rendered{}, err
	}
	cfg, b, err := p.settings(nil, "")
	if err != nil {
		return Rendered{}, err
	}
	job, err := p.job(ctx, src, cfg, b)
	if err != nil {
		return Rendered{}, err
	}
	out, err := render.Render(ctx, job, b.Rendering())
	if err != nil {
		return Rendered{}, err
	}
	if err := out.Validate(); err != nil {
		return Rendered{}, err
	}
	owner := apply.Owner{Site: cfg.Site, Bundle: b.Name}
	return Rendered{Output: out, Objects: render.AsApplied(out.Manifests, owner, b.Namespace)}, nil
}
