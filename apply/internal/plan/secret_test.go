package plan

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	validation "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tender-edge/tender/apply/internal/kube"
)

func TestADiffShowsWhichKeysOfASecretChangeButNoValue(t *testing.T) {
	const copied = "metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter1}}, "
	before, after := ForDiff(kube.ID{Kind: "Secret"},
		toJSON(t, copied+"data: {same: hunter0, changed: hunter1}"),
		toJSON(t, "data: {same: hunter0, changed: hunter2, hunter3: ''}, hunter4: hunter5"), false, nil)
	require.NotContains(t, string(before)+string(after), "hunter")
	requireContent(t, "data: {same: '***', changed: '*** (before)'}", before)
	require.Contains(t, string(after), `"changed":"*** (after)"`)
}

func TestADiffHidesADecryptedValueAndTheValueThatItReplaces(t *testing.T) {
	before, after := ForDiff(kube.ID{Kind: "ConfigMap"},
		toJSON(t, "data: {password: hunter1, color: red}"),
		toJSON(t, "data: {password: hunter2, color: red}"), false, []string{"hunter2"})
	require.NotContains(t, string(before)+string(after), "hunter")
	require.Contains(t, string(after), "red")
}

func TestTheServersErrorIsSummarizedOnlyIfItMayQuoteASecret(t *testing.T) {
	invalidType := validation.Invalid(validation.NewPath("type"), "hunter2", "field is immutable")
	invalidSecret := apierrors.NewInvalid(schema.GroupKind{Kind: "Secret"}, "a", validation.ErrorList{invalidType})
	denied := errors.New(`admission webhook "policy.invalid" denied the request: hunter2`)
	secret := parseOne(t, object("Secret/a").with("type: hunter2"))
	for keeps, err := range map[string]error{"type": invalidSecret, "policy.invalid": denied} {
		require.Contains(t, secret.Explain(err), keeps)
		require.NotContains(t, secret.Explain(err), "hunter2")
		require.Equal(t, err.Error(), parseOne(t, object("ConfigMap/a")).Explain(err))
	}
	require.NotContains(t, secret.ExplainWarning("type hunter2 is deprecated"), "hunter2")
}
