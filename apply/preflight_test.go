package apply

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tender-edge/tender/apply/internal/plan"
)

func TestOnlyTheServersAnswerSaysThatAPortIsTaken(t *testing.T) {
	const taken = "provided port is already allocated"
	padding := strings.Repeat("x", maxMessageLength)
	for name, c := range map[string]struct {
		origin, refusal string
		otherServices   int
		wantsRetry      bool
	}{
		"another Service changes":  {"app.yaml", taken, 1, true},
		"no other Service changes": {"app.yaml", taken, 0, false},
		"the file's name misleads": {"already allocated.yaml", "must be between 1 and 65535", 1, false},
		"the message is shortened": {"app.yaml", padding + taken + padding, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			causes := field.ErrorList{field.Invalid(field.NewPath("spec", "ports"), 30000, c.refusal)}
			refusal := apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "web", causes)
			it := &item{object: &plan.Object{Origin: c.origin}}
			require.NoError(t, it.setError(t.Context(), refusal))

			pending := pendingChanges{services: c.otherServices}
			require.Equal(t, c.wantsRetry, pending.mayFixSoon(it))
			require.Equal(t, !c.wantsRetry, pending.cannotFix(it))
		})
	}
}
