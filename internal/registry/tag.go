package registry

import (
	"cmp"
	"context"
)

// Tag points a tag to a manifest that the repository has.
func (r *Repository) Tag(ctx context.Context, digest, tag string) error {
	manifest, raw, err := r.Manifest(ctx, digest)
	if err != nil {
		return err
	}
	return r.create(ctx, r.url("manifests", tag), cmp.Or(manifest.MediaType, manifestType), raw)
}
