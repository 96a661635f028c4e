package agent

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/tender-edge/tender/store"
)

// sweeper removes unused blobs, but never while a fetch is between writing a
// blob and recording its revision. It never makes a fetch wait for another.
type sweeper struct {
	store    *store.Store
	log      *slog.Logger
	fetching sync.RWMutex
	needed   atomic.Bool
}

func newSweeper(db *store.Store, log *slog.Logger) *sweeper {
	return &sweeper{store: db, log: log}
}

// pause holds sweeping off until resume is called.
func (s *sweeper) pause() (resume func()) {
	s.fetching.RLock()
	return func() {
		s.fetching.RUnlock()
		s.try()
	}
}

// request sweeps now, or when the last fetch under way has ended.
func (s *sweeper) request() {
	s.needed.Store(true)
	s.try()
}

func (s *sweeper) try() {
	if !s.needed.Load() || !s.fetching.TryLock() {
		return
	}
	defer s.fetching.Unlock()
	s.needed.Store(false)
	if err := s.store.Sweep(); err != nil {
		s.log.Warn("cannot remove unused blobs", "error", err)
	}
}
