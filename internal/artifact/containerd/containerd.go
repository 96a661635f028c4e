// Package containerd puts images where the kubelet finds them.
//
// It makes the few gRPC calls that this takes over containerd's socket, which is the same under every
// distribution. Their ctr programs differ, and containerd's own client would double tender's size.
// e2e/oracle/containerd checks each call against the generated stubs.
package containerd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"

	"github.com/tender-edge/tender/internal/artifact/registry"
)

// namespace is the kubelet's.
const namespace = "k8s.io"

// Client is one connection, with a lease that protects what the client has written or found from garbage
// collection. After Close, only the content of named images stays.
type Client struct {
	Storage

	conn net.Conn
	// calls speaks HTTP/2 on conn.
	calls *http.ClientConn
	// leasePrefix is shared by the leases of one owner.
	lease, leasePrefix string
}

// New takes a connection over, and makes the first call at once: containerd drops one that stays silent.
// owner is any text that tells this daemon from others on the machine. An owner has one client at a time.
func New(ctx context.Context, conn net.Conn, owner string) (*Client, error) {
	c, err := newClient(ctx, conn)
	if err == nil {
		c.Storage, err = c.readStorage(ctx)
	}
	if err == nil {
		err = c.takeLease(ctx, owner)
	}
	if err != nil {
		_ = conn.Close() // the transport may have closed it
		return nil, err
	}
	return c, nil
}

// newClient keeps out of the transport's pool, which may dial twice and would then close conn as a spare.
func newClient(ctx context.Context, conn net.Conn) (*Client, error) {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	calls, err := transport.NewClientConn(ctx, "http", "containerd:80")
	if err != nil {
		return nil, failed(err)
	}
	return &Client{conn: conn, calls: calls}, nil
}

// Close deletes the lease, which frees all content that no named image uses.
func (c *Client) Close(ctx context.Context) {
	_ = c.dropLease(context.WithoutCancel(ctx), c.lease) // on failure the lease expires by itself
	_ = c.conn.Close()
}

// Hold reports whether containerd has a blob, and if so keeps it until Close.
func (c *Client) Hold(ctx context.Context, digest string) (bool, error) {
	return c.hold(ctx, "content", digest, services+"content.v1.Content/Info", message{}.text(1, digest))
}

// Write stores the blob that fill writes. containerd verifies the digest.
func (c *Client) Write(ctx context.Context, blob registry.Descriptor, fill func(io.Writer) error) error {
	body, sink := io.Pipe()
	w := &chunks{out: sink, head: message{}.text(2, c.lease+"-"+blob.Digest).number(3, blob.Size).text(4, blob.Digest)}
	filled := make(chan error, 1)
	go func() {
		err := fill(w)
		if err == nil {
			err = w.send(commit, nil)
		}
		filled <- err
		sink.CloseWithError(err)
	}()
	_, err := c.stream(ctx, services+"content.v1.Content/Write", body)
	_ = body.Close()
	if fillErr := <-filled; fillErr != nil && !errors.Is(fillErr, io.ErrClosedPipe) {
		return fillErr
	}
	if errors.Is(err, errExists) {
		return nil
	}
	return err
}

// The actions of a write.
const (
	write  = 1
	commit = 2
)

// chunks sends each Write as one WriteContentRequest.
type chunks struct {
	out          io.Writer
	head, buffer message
	offset       int64
}

func (w *chunks) Write(data []byte) (int, error) { return len(data), w.send(write, data) }

func (w *chunks) send(action int64, data []byte) error {
	w.buffer = append(w.buffer[:0], w.head...).number(1, action).number(5, w.offset).bytes(6, data)
	w.offset += int64(len(data))
	return w.buffer.writeTo(w.out)
}

// Link tells containerd's collector that a manifest needs its children.
func (c *Client) Link(ctx context.Context, manifest string, children []registry.Descriptor) error {
	labels := map[string]string{}
	for i, child := range children {
		labels[fmt.Sprint("containerd.io/gc.ref.content.", i)] = child.Digest
	}
	return c.label(ctx, manifest, labels)
}

// label sets labels of a blob, and leaves its other labels alone.
func (c *Client) label(ctx context.Context, digest string, labels map[string]string) error {
	var mask message
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		mask = mask.text(1, "labels."+key)
	}
	info := message{}.text(1, digest).labels(5, labels)
	_, err := c.call(ctx, services+"content.v1.Content/Update", message{}.bytes(1, info).bytes(2, mask))
	return err
}

// Name gives an image a name, by which the kubelet then finds it.
func (c *Client) Name(ctx context.Context, name string, target registry.Descriptor) error {
	request := message{}.bytes(1, message{}.text(1, name).bytes(3, describe(target)))
	_, err := c.call(ctx, services+"images.v1.Images/Create", request)
	if errors.Is(err, errExists) {
		_, err = c.call(ctx, services+"images.v1.Images/Update", request.bytes(2, message{}.text(1, "target")))
	}
	return err
}

func describe(blob registry.Descriptor) message {
	return message{}.text(1, blob.MediaType).text(2, blob.Digest).number(3, blob.Size)
}
