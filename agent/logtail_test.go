package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLogTailKeepsTheLastWholeLines(t *testing.T) {
	var tail logTail
	for i := range 10_000 {
		fmt.Fprintf(&tail, "line %d\n", i)
	}
	kept := string(tail.bytes())
	assert.InDelta(t, logTailSize-10, len(kept), 10)
	assert.True(t, strings.HasPrefix(kept, "line ") && strings.HasSuffix(kept, "line 9999\n"))

	fmt.Fprintln(&tail, strings.Repeat("x", logTailSize))
	assert.Empty(t, tail.bytes())
}
