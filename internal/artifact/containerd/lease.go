package containerd

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	leases = services + "leases.v1.Leases/"
	// leaseLifetime ends the lease of an import that was killed, if no other import follows.
	leaseLifetime = 24 * time.Hour
)

// takeLease keeps all that the client makes from containerd's collector.
func (c *Client) takeLease(ctx context.Context, owner string) error {
	c.leasePrefix = fmt.Sprintf("tender-%.6x-", sha256.Sum256([]byte(owner)))
	lease := c.leasePrefix + rand.Text()
	expiry := map[string]string{"containerd.io/gc.expire": time.Now().Add(leaseLifetime).UTC().Format(time.RFC3339)}
	if _, err := c.call(ctx, leases+"Create", message{}.text(1, lease).labels(3, expiry)); err != nil {
		return err
	}
	c.lease = lease
	return nil
}

// dropLease returns once containerd has collected what only that lease held.
func (c *Client) dropLease(ctx context.Context, lease string) error {
	_, err := c.call(ctx, leases+"Delete", message{}.text(1, lease).number(2, 1))
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

// DropLeftovers frees what the owner's earlier clients have left behind when they were killed.
// What this client holds stays, so call it after Hold and HoldLayers to reuse their work.
func (c *Client) DropLeftovers(ctx context.Context) error {
	all, err := c.call(ctx, leases+"List", nil)
	for _, lease := range all.all(1) {
		if id := string(lease.first(1)); strings.HasPrefix(id, c.leasePrefix) && id != c.lease {
			err = errors.Join(err, c.dropLease(ctx, id))
		}
	}
	return err
}

// hold adds a resource to the lease, and only then checks that it exists, so that it cannot be collected in between.
func (c *Client) hold(ctx context.Context, kind, id, method string, request message) (exists bool, _ error) {
	resource := message{}.text(1, id).text(2, kind)
	_, err := c.call(ctx, leases+"AddResource", message{}.text(1, c.lease).bytes(2, resource))
	if err == nil {
		_, err = c.call(ctx, method, request)
	}
	if errors.Is(err, errNotFound) {
		return false, nil
	}
	return err == nil, err
}
