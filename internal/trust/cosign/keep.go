package cosign

import (
	"context"

	"github.com/tender-edge/tender/internal/artifact/registry"
)

// Keep protects a manifest and its signatures from the registry's garbage collection.
func Keep(ctx context.Context, host *registry.Host, path, digest string) error {
	tagger := host.KeepTagger(path)
	if err := tagger.Keep(ctx, digest); err != nil {
		return err
	}
	// The spec does not promise that referrers live as long as their subject.
	// A bundle that only copies a signature under the .sig tag needs no tag of its own.
	f := search(ctx, host.Repository(path, ""), digest, withoutCopies)
	for _, holder := range f.holders {
		if holder.Tag != "" {
			continue
		}
		if err := tagger.KeepOne(ctx, registry.Digest(holder.Raw)); err != nil {
			return err
		}
	}
	return f.err
}
