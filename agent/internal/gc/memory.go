package gc

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// freeDelay lets one collection follow the work of many bundles.
const freeDelay = 3 * time.Second

// isFreeScheduled is global because the heap is.
var isFreeScheduled atomic.Bool

// FreeMemorySoon returns the memory that some work has needed, so that an idle daemon does not keep it.
func FreeMemorySoon() {
	if !isFreeScheduled.CompareAndSwap(false, true) {
		return
	}
	time.AfterFunc(freeDelay, func() {
		isFreeScheduled.Store(false)
		runtime.GC() // it takes two collections to empty a sync.Pool
		debug.FreeOSMemory()
	})
}
