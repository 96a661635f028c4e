package registry

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/base/problem"
)

// maxIndexDepth is how far indexes may nest. Real images have one level.
const maxIndexDepth = 4

var auxiliaryTag = regexp.MustCompile(`^(tender-keep-[0-9a-f]{16}|sha256-[0-9a-f]{64}(\.[a-z]+)?)$`)

// IsAuxiliaryTag reports whether a tag only keeps a manifest, or holds its signatures or other referrers.
func IsAuxiliaryTag(tag string) bool { return auxiliaryTag.MatchString(tag) }

// KeepTag returns the tag that protects a manifest from a registry's garbage collection. It depends
// on the digest alone, so it is written once, and publishers cannot undo each other's.
// It is short because sites that follow a range download every tag at each poll.
func KeepTag(digest string) string {
	return fmt.Sprintf("tender-keep-%.16s", strings.TrimPrefix(digest, "sha256:"))
}

// KeepTagger protects the manifests of one repository. It asks for the right to push only when a tag is missing.
type KeepTagger struct{ reader, writer *Repository }

// KeepTagger returns a KeepTagger for the repository at path.
func (h *Host) KeepTagger(path string) KeepTagger {
	return KeepTagger{h.Repository(path, ""), h.Writable(path)}
}

// Keep protects a manifest with all that belongs to it: the images of an index, and its referrers.
func (k KeepTagger) Keep(ctx context.Context, digest string) error {
	if err := k.KeepOne(ctx, digest); err != nil {
		return err
	}
	// A registry with the referrers API keeps what belongs to a tagged manifest. One without it may be
	// Distribution 2, whose collector deletes the untagged manifests in a tagged index.
	hasAPI, err := k.reader.HasReferrersAPI(ctx, digest)
	if err != nil || hasAPI {
		return err
	}
	if err := k.keepChildren(ctx, digest, maxIndexDepth); err != nil {
		return err
	}
	return k.keepChildren(ctx, ReferrersTag(digest), 1)
}

// KeepOne gives a manifest its KeepTag.
func (k KeepTagger) KeepOne(ctx context.Context, digest string) error {
	kept, err := k.reader.Resolve(ctx, KeepTag(digest))
	if kept == digest || (err != nil && !problem.Is(err, problem.SourceNotFound)) {
		return err
	}
	manifest, raw, err := k.reader.Manifest(ctx, digest)
	if err != nil {
		return err
	}
	return k.writer.PutManifest(ctx, KeepTag(digest), Describe(manifest, raw).MediaType, raw)
}

// keepChildren skips what the repository lacks: a copy of an index often has only some platforms.
func (k KeepTagger) keepChildren(ctx context.Context, reference string, depth int) error {
	index, _, err := k.reader.Manifest(ctx, reference)
	if problem.Is(err, problem.SourceNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	for _, child := range index.Manifests {
		if !ociname.IsDigest(child.Digest) {
			continue
		}
		err := k.KeepOne(ctx, child.Digest)
		if err == nil && depth > 1 && isIndexType(child.MediaType) {
			err = k.keepChildren(ctx, child.Digest, depth-1)
		}
		if err != nil && !problem.Is(err, problem.SourceNotFound) {
			return err
		}
	}
	return nil
}

func isIndexType(mediaType string) bool {
	return mediaType == indexType || mediaType == dockerIndexType
}
