package kube

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnErrorIsClassifiedByItsCodeAndTheServersMessage(t *testing.T) {
	answer := func(code int32, message string) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
	}
	for name, test := range map[string]struct {
		err  error
		want Fault
	}{
		"no error":                {nil, None},
		"no answer":               {errors.New("connection refused"), Down},
		"bad credentials":         {answer(401, "Unauthorized"), Down},
		"RBAC":                    {answer(403, `User "a" cannot get resource "pods"`), Forbidden},
		"a quota":                 {answer(403, "exceeded quota: a"), Denied},
		"a webhook says no":       {answer(400, `admission webhook "a" denied the request: you cannot do it`), Denied},
		"a webhook is down":       {answer(500, `failed calling webhook "a"`), Busy},
		"a terminating Namespace": {answer(403, "in namespace a because it is being terminated"), Busy},
		"a wrong type":            {answer(500, "failed to create typed patch object"), Invalid},
		"an invalid value":        {answer(422, "a is invalid"), Invalid},
		"a wrapped 404":           {fmt.Errorf("read: %w", answer(404, "")), Absent},
		"a precondition":          {answer(409, ""), Conflict},
		"overload":                {answer(429, ""), Busy},
		"a timeout":               {answer(504, ""), Busy},
		"TryLater":                {TryLater("a webhook denied the request of a check"), Busy},
		"StuckField":              {StuckField("spec.clusterIP"), Invalid},
	} {
		require.Equal(t, test.want, Classify(test.err), name)
	}
}
