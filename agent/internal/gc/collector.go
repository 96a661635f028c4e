// Package gc removes the blobs and renders that no record names, and returns unused memory to the system.
package gc

import (
	"errors"
	"log/slog"
	"os"
	"sync"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/internal/render/rendercache"
	"github.com/tender-edge/tender/store"
)

// Collector removes unused files from the state folder. It is safe for concurrent use.
type Collector struct {
	store   *store.Store
	renders *rendercache.Dir
	log     *slog.Logger

	mu     sync.Mutex
	leases map[*Lease]bool
}

// New returns the Collector of a state folder.
func New(db *store.Store, renders *rendercache.Dir, log *slog.Logger) *Collector {
	return &Collector{store: db, renders: renders, log: log, leases: map[*Lease]bool{}}
}

// Collect removes what no record names and no lease holds.
func (c *Collector) Collect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var held []string
	for lease := range c.leases {
		held = append(held, lease.held...)
		lease.wasSpared = true
	}
	names, err := c.store.Bundles()
	if err == nil && len(fault.WriteFailures(c.store)) == 0 {
		err = c.renders.Sweep(names)
	}
	if err := errors.Join(err, c.store.Sweep(held...)); err != nil {
		c.log.Warn("cannot remove unused files", "error", err)
	}
}

// Suspend runs fn while nothing is collected, for files that exist before their records do.
func (c *Collector) Suspend(fn func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fn()
}

// Lease is the blobs as one download sees them. No blob that it has asked for is collected before Release.
type Lease struct {
	*store.Blobs
	collector *Collector
	// The collector's lock guards these.
	held      []string
	wasSpared bool
}

// Lease begins a lease.
func (c *Collector) Lease() *Lease { return &Lease{Blobs: c.store.Blobs(), collector: c} }

// Hold adds blobs to the lease.
func (l *Lease) Hold(digests ...string) {
	l.collector.mu.Lock()
	defer l.collector.mu.Unlock()
	l.held = append(l.held, digests...)
	l.collector.leases[l] = true
}

// Open implements source.Blobs.
func (l *Lease) Open(digest string) (*os.File, error) {
	l.Hold(digest)
	return l.Blobs.Open(digest)
}

// Release ends the lease, and collects again if a collection has left something for it.
func (l *Lease) Release() {
	c := l.collector
	c.mu.Lock()
	delete(c.leases, l)
	wasSpared := l.wasSpared
	c.mu.Unlock()
	if wasSpared {
		c.Collect()
	}
}
