package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Change is one event of a watch.
type Change struct {
	// Live is the object's last state when Deleted.
	Live    *Live
	Deleted bool
}

// Watch is a stream of changes that begins at the moment it was opened.
type Watch struct {
	client   *Client
	ref      Ref
	selector string
	whole    bool
	version  string
}

// Open marks the present for a watch on ref's kind, in ref's namespace or in
// all. Whatever is read after it returns is kept up to date by Run.
func (c *Client) Open(ctx context.Context, ref Ref, selector string, depth Depth) (*Watch, error) {
	ref.Name = ""
	body, _, err := c.do(ctx, c.collection(ref, selector).Param("limit", "1").SetHeader("Accept", acceptMetadataList))
	if err != nil {
		return nil, err
	}
	var head objectHead
	if err := json.Unmarshal(body, &head); err != nil {
		return nil, fmt.Errorf("read a list of %s: %w", ref.Resource, err)
	}
	return &Watch{client: c, ref: ref, selector: selector, whole: c.whole(ref, depth), version: head.Metadata.ResourceVersion}, nil
}

// Run calls each until the stream breaks or ctx ends, and always returns an
// error. Changes may have been missed after that.
func (w *Watch) Run(ctx context.Context, each func(Change)) error {
	for {
		before := w.version
		if err := w.stream(ctx, each); err != nil {
			return err
		}
		// The server ends each watch after a while, with a bookmark to go on from.
		if w.version == before {
			return errors.New("the watch was closed")
		}
	}
}

func (w *Watch) stream(ctx context.Context, each func(Change)) error {
	body, err := w.client.as(w.client.collection(w.ref, w.selector)).Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", w.version).SetHeader("Accept", accept(w.whole, acceptMetadata)).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	for decoder := json.NewDecoder(body); ; {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if event.Type == "ERROR" {
			return errors.New("the watch has expired")
		}
		live, err := w.client.reduce(w.ref, event.Object, w.whole)
		if err != nil {
			return err
		}
		if w.version = live.ResourceVersion; event.Type != "BOOKMARK" {
			each(Change{Live: live, Deleted: event.Type == "DELETED"})
		}
	}
}
