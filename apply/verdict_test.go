package apply

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply/internal/health"
)

func TestTheCausesOfAFailedWaitDecideItsClass(t *testing.T) {
	type causes = []health.Cause
	for name, c := range map[string]struct {
		causes          causes
		isNodeSuspected bool
		want            Class
	}{
		"it is not ready":                  {causes{health.Starting}, false, Failed},
		"an operator fails":                {causes{health.Failing}, false, Failed},
		"that, with a node down":           {causes{health.Failing}, true, Stalled},
		"a node is off":                    {causes{health.NodeDown, health.Paused}, false, Transient},
		"another may wait for that":        {causes{health.NodeDown, health.Starting}, false, Stalled},
		"a crash loop beside a dead node":  {causes{health.NodeDown, health.CrashLoop}, false, Failed},
		"a crash loop beside a slow image": {causes{health.ImageWait, health.CrashLoop}, false, Stalled},
		"a failed Job beside a slow image": {causes{health.ImageWait, health.Terminal}, false, Failed},
		"a Job lost its node":              {causes{health.NodeLost}, false, Stalled},
		"a status cannot be read":          {causes{health.Undecided}, false, Stalled},
		"that, beside one that is broken":  {causes{health.Undecided, health.Other}, false, Failed},
	} {
		require.Equal(t, c.want, classOf(c.causes, c.isNodeSuspected), name)
	}
}
