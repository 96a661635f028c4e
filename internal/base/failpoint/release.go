//go:build !torture

package failpoint

// SkipSync turns off fsync. Only a torture build can set it.
const SkipSync = false

// Reach does nothing.
func (Point) Reach() {}
