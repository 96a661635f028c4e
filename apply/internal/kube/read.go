package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tender-edge/tender/apply/internal/health"
)

// Depth is how much of an object a read asks for.
type Depth bool

const (
	// MetadataOnly leaves Live.Health unset.
	MetadataOnly Depth = false
	// WithHealth reads the whole object, if its kind has a health rule.
	WithHealth Depth = true
)

// decoder turns the server's JSON for one kind into a Live.
type decoder struct {
	ref   Ref
	rules health.Rules
	// isWhole says that whole objects are requested, and not only their metadata.
	isWhole bool
}

func (c *Client) decoder(ref Ref, depth Depth) decoder {
	return decoder{ref: ref, rules: c.Rules, isWhole: depth == WithHealth && c.Rules.Applies(ref.GroupKind())}
}

func (d decoder) acceptObject() string {
	if d.isWhole {
		return acceptWhole
	}
	return acceptMetadata
}

func (d decoder) acceptList() string {
	if d.isWhole {
		return acceptWhole
	}
	return acceptMetadataList
}

func (d decoder) decode(data []byte) (*Live, error) {
	live, err := decodeMetadata(d.ref, data)
	if err != nil || !d.isWhole {
		return live, err
	}
	if err := live.setHealth(d.ref, data, d.rules); err != nil {
		return nil, err
	}
	return live, nil
}

// Describe returns the metadata in an object's JSON, or nil if data is not an object.
func (c *Client) Describe(ref Ref, data []byte) *Live {
	live, _ := decodeMetadata(ref, data)
	return live
}

// Get returns one object, or nil if the server says that it does not exist.
func (c *Client) Get(ctx context.Context, ref Ref, depth Depth) (*Live, error) {
	decoder := c.decoder(ref, depth)
	body, err := c.fetch(ctx, c.getRequest(ref, decoder.acceptObject()))
	if body == nil {
		return nil, err
	}
	return decoder.decode(body)
}

// GetWithin is Get with MetadataOnly, and tells the server to give up after the timeout.
func (c *Client) GetWithin(ctx context.Context, ref Ref, timeout time.Duration) (*Live, error) {
	body, err := c.fetch(ctx, c.getRequest(ref, acceptMetadata).Timeout(timeout))
	if body == nil {
		return nil, err
	}
	return decodeMetadata(ref, body)
}

// Read returns one object's JSON, or nil if the object does not exist.
func (c *Client) Read(ctx context.Context, ref Ref) ([]byte, error) {
	return c.fetch(ctx, c.getRequest(ref, acceptWhole))
}

// List calls each for the objects of ref's kind that match a label selector. It lists ref's namespace, or all
// namespaces if ref has none.
func (c *Client) List(ctx context.Context, ref Ref, selector string, depth Depth, each func(*Live)) error {
	_, err := c.ListAndOpen(ctx, ref, selector, depth, each)
	return err
}

// listJSON calls each with the JSON of each object that matches a label selector.
func listJSON(ctx context.Context, c *Client, ref Ref, selector string, each func([]byte) error) error {
	_, err := c.listPages(ctx, func() *rest.Request { return c.listRequest(ref, selector) }, each)
	return err
}

// listAs decodes each object that matches a label selector into a T, which has the fields that the caller needs.
func listAs[T any](ctx context.Context, c *Client, ref Ref, selector string, each func(T)) error {
	return listJSON(ctx, c, ref, selector, func(item []byte) error {
		var object T
		if err := json.Unmarshal(item, &object); err != nil {
			return fmt.Errorf("read a %s: %w", ref.Kind, err)
		}
		each(object)
		return nil
	})
}
