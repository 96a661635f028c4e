package overview

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

func TestALongAppHoldIsNoFailure(t *testing.T) {
	waiting := func(cause policy.Cause, running *status.Revision) status.Bundle {
		return status.Bundle{
			State: policy.Waiting, Health: apply.Healthy, Running: running, Waiting: &policy.Wait{For: cause},
		}
	}
	held := waiting(policy.ForApp, &status.Revision{Digest: "v1"})
	for name, c := range map[string]struct {
		bundles []status.Bundle
		want    Condition
	}{
		"alone":                            {[]status.Bundle{held}, OK},
		"a successor or a dependent waits": {[]status.Bundle{held, waiting(policy.ForDependency, nil)}, Busy},
		"a new bundle takes an object":     {[]status.Bundle{waiting(policy.ForApp, nil)}, Busy},
		"another sync hangs":               {[]status.Bundle{held, {State: policy.Syncing}}, Failing},
		"another install lacks images":     {[]status.Bundle{held, waiting(policy.ForImages, nil)}, Failing},
		"no app holds anything":            {[]status.Bundle{waiting(policy.ForDependency, nil)}, Failing},
	} {
		condition, _ := conditionOf(status.Site{Bundles: c.bundles}, 3*time.Hour)
		assert.Equal(t, c.want, condition, name)
	}
}
