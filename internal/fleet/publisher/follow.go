package publisher

import (
	"context"
	"fmt"
	"time"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/source"
)

// maxFollowedAge bounds the use of a record of site keys whose tag was put back, while a newer record exists.
const maxFollowedAge = 15 * time.Minute

// Follower reads a channel and its site keys repeatedly. It downloads them only when their tags have moved.
type Follower struct {
	Publisher Publisher
	// WithBlobs lends a blob store for one download, so that old states do not pile up.
	WithBlobs func(context.Context, func(source.Blobs) error) error

	last    Followed
	digests [2]string
	readAt  time.Time
}

// Followed is a verified channel, with its site keys.
type Followed struct {
	Keyring *overview.Keyring
	// Document is nil if DocumentError is set.
	Document      *channel.Document
	DocumentError error
}

// Read fails only if it is asked for the site keys, and cannot read them.
func (f *Follower) Read(ctx context.Context, withKeys bool) (followed Followed, _ error) {
	digests, headErr := f.heads(ctx, withKeys)
	switch {
	case headErr != nil && withKeys:
		return followed, fmt.Errorf("cannot read the recorded site keys: %w", headErr)
	case headErr != nil:
		return Followed{DocumentError: headErr}, nil
	case digests == f.digests && time.Since(f.readAt) < maxFollowedAge:
		return f.last, nil
	}
	err := f.WithBlobs(ctx, func(blobs source.Blobs) (err error) {
		p := f.Publisher
		p.Blobs = blobs
		if withKeys {
			if followed.Keyring, err = p.Keyring(ctx); err != nil {
				return err
			}
		}
		state, err := p.Served(ctx)
		followed.DocumentError = err
		if err == nil {
			followed.Document = state.Document
		}
		return nil
	})
	if err == nil && followed.DocumentError == nil {
		f.last = followed
		f.digests = digests
		f.readAt = time.Now()
	}
	return followed, err
}

func (f *Follower) heads(ctx context.Context, withKeys bool) (digests [2]string, err error) {
	if digests[0], err = f.Publisher.reader().servedDigest(ctx); err == nil && withKeys {
		digests[1], err = f.Publisher.siteKeys().writer.reader.servedDigest(ctx)
	}
	return digests, err
}
