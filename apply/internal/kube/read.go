package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tender-edge/tender/apply/internal/health"
)

const (
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	pageSize           = "250"
)

// Depth is how much of an object a read asks for.
type Depth bool

// The depths.
const (
	// MetadataOnly leaves Live.Health unjudged.
	MetadataOnly Depth = false
	// WithHealth reads whole objects, for the kinds that have health.
	WithHealth Depth = true
)

func (d Depth) whole(ref Ref) bool { return bool(d) && health.Applies(ref.GroupKind()) }

func accept(whole bool, partial string) string {
	if whole {
		return "application/json"
	}
	return partial
}

// Get returns one object, or nil if the server says that there is none.
func (c *Client) Get(ctx context.Context, ref Ref, depth Depth) (*Live, error) {
	whole := depth.whole(ref)
	body, _, err := c.do(ctx, c.rest.Get().AbsPath(ref.path()).SetHeader("Accept", accept(whole, acceptMetadata)))
	if Classify(err) == Absent {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return reduce(ref, body, whole)
}

// List calls each for the objects of ref's kind that match a label selector, in
// ref's namespace or, with none, in all. It holds one page at a time.
func (c *Client) List(ctx context.Context, ref Ref, selector string, depth Depth, each func(*Live)) error {
	ref.Name = ""
	whole := depth.whole(ref)
	for next := ""; ; {
		request := c.rest.Get().AbsPath(ref.path()).Param("limit", pageSize).SetHeader("Accept", accept(whole, acceptMetadataList))
		if selector != "" {
			request.Param("labelSelector", selector)
		}
		if next != "" {
			request.Param("continue", next)
		}
		body, _, err := c.do(ctx, request)
		if err != nil {
			return err
		}
		var page struct {
			Metadata struct{ Continue string }
			Items    []json.RawMessage
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return fmt.Errorf("read a list of %s: %w", ref.Resource, err)
		}
		for _, item := range page.Items {
			live, err := reduce(ref, item, whole)
			if err != nil {
				return err
			}
			each(live)
		}
		if next = page.Metadata.Continue; next == "" {
			return nil
		}
	}
}
