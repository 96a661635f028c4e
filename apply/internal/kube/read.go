package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
)

const (
	acceptWhole        = "application/json"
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

func (c *Client) whole(ref Ref, depth Depth) bool {
	return bool(depth) && c.Rules.Applies(ref.GroupKind())
}

func accept(whole bool, partial string) string {
	if whole {
		return acceptWhole
	}
	return partial
}

// Get returns one object, or nil if the server says that there is none.
func (c *Client) Get(ctx context.Context, ref Ref, depth Depth) (*Live, error) {
	whole := c.whole(ref, depth)
	body, err := c.get(ctx, ref, accept(whole, acceptMetadata))
	if body == nil {
		return nil, err
	}
	return c.reduce(ref, body, whole)
}

// GetWithin is Get of metadata, on which the server gives up after the timeout.
func (c *Client) GetWithin(ctx context.Context, ref Ref, timeout time.Duration) (*Live, error) {
	body, err := c.fetch(ctx, c.rest.Get().AbsPath(ref.path()).SetHeader("Accept", acceptMetadata).Timeout(timeout))
	if body == nil {
		return nil, err
	}
	return c.reduce(ref, body, false)
}

// Read returns one object's JSON, or nil if there is none.
func (c *Client) Read(ctx context.Context, ref Ref) ([]byte, error) {
	return c.get(ctx, ref, acceptWhole)
}

func (c *Client) get(ctx context.Context, ref Ref, accept string) ([]byte, error) {
	return c.fetch(ctx, c.rest.Get().AbsPath(ref.path()).SetHeader("Accept", accept))
}

// fetch returns nil, and no error, for an object that does not exist.
func (c *Client) fetch(ctx context.Context, request *rest.Request) ([]byte, error) {
	body, _, err := c.do(ctx, request)
	if Classify(err) == Absent {
		c.noteAnswer()
		return nil, nil
	}
	return body, err
}

func (c *Client) collection(ref Ref, selector string) *rest.Request {
	ref.Name = ""
	request := c.rest.Get().AbsPath(ref.path())
	if selector != "" {
		request.Param("labelSelector", selector)
	}
	return request
}

// List calls each for the objects of ref's kind that match a label selector, in
// ref's namespace or, with none, in all. It holds one page at a time.
func (c *Client) List(ctx context.Context, ref Ref, selector string, depth Depth, each func(*Live)) error {
	_, err := c.list(ctx, ref, selector, depth, each)
	return err
}

func (c *Client) list(ctx context.Context, ref Ref, selector string, depth Depth, each func(*Live)) (version string, _ error) {
	whole := c.whole(ref, depth)
	request := func() *rest.Request {
		return c.collection(ref, selector).SetHeader("Accept", accept(whole, acceptMetadataList))
	}
	return c.pages(ctx, request, func(item []byte) error {
		live, err := c.reduce(ref, item, whole)
		if err == nil {
			each(live)
		}
		return err
	})
}

// pages returns the list's resourceVersion.
func (c *Client) pages(ctx context.Context, newRequest func() *rest.Request, each func([]byte) error) (string, error) {
	for next := ""; ; {
		request := newRequest().Param("limit", pageSize)
		if next != "" {
			request.Param("continue", next)
		}
		body, _, err := c.do(ctx, request)
		if err != nil {
			return "", err
		}
		var page struct {
			Metadata struct{ Continue, ResourceVersion string }
			Items    []json.RawMessage
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return "", fmt.Errorf("read %s: %w", request.URL().Path, err)
		}
		for _, item := range page.Items {
			if err := each(item); err != nil {
				return "", err
			}
		}
		if next = page.Metadata.Continue; next == "" {
			return page.Metadata.ResourceVersion, nil
		}
	}
}
