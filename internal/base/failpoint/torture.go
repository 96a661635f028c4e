//go:build torture

package failpoint

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
)

// SkipSync turns off fsync, to show that the torture test can fail.
var SkipSync = os.Getenv("TENDER_SKIP_SYNC") != ""

var reached atomic.Int32

// Reach kills the process the Nth time that it gets to the point in TENDER_CRASH_AT=POINT:N.
func (p Point) Reach() {
	var n int32
	if _, err := fmt.Sscanf(os.Getenv("TENDER_CRASH_AT"), string(p)+":%d", &n); err != nil || reached.Add(1) != n {
		return
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}
