package health

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestTheUsersRules(t *testing.T) {
	const widget = "Widget.example.com"
	byCondition := Rule{Kind: "Widget", Condition: "Up", FailedCondition: "Broken"}
	byField := Rule{Kind: "Widget", Field: "status.mode", Healthy: []string{"run", "1"}, Failed: []string{"dead"}}
	byBoth := Rule{Kind: "Widget", Condition: "Up", Field: "status.mode", Healthy: []string{"run"}}
	old := func(name string) string {
		return withStatus("conditions: [{type: " + name + ", status: 'True', observedGeneration: 1}]")
	}
	for name, c := range map[string]struct {
		rule       Rule
		kind, body string
		want       outcome
	}{
		"the condition is true":      {byCondition, widget, with("Up=True"), healthy},
		"the condition is false":     {byCondition, widget, with("Up=False"), busy},
		"there is no status":         {byCondition, widget, "", busy},
		"the condition is stale":     {byCondition, widget, old("Up"), busy},
		"a failure wins":             {byCondition, widget, with("Up=True", "Broken=True"), terminal},
		"the failure is stale":       {byCondition, widget, old("Broken"), busy},
		"a healthy value":            {byField, widget, withStatus("mode: run"), healthy},
		"a number":                   {byField, widget, withStatus("mode: 1"), healthy},
		"a failed value":             {byField, widget, withStatus("mode: dead"), terminal},
		"another value":              {byField, widget, withStatus("mode: boot"), busy},
		"no value":                   {byField, widget, "", busy},
		"the status is stale":        {byField, widget, withStatus("mode: run, observedGeneration: 1"), busy},
		"only the field is good":     {byBoth, widget, withStatus("mode: run"), busy},
		"only the condition is good": {byBoth, widget, with("Up=True"), busy},
		"both are good":              {byBoth, widget, withStatus("mode: run", conditions("Up=True")), healthy},
		"another group":              {Rule{Group: "other", Kind: "Widget", Condition: "Up"}, widget, "", unreported},
		"a built-in kind":            {Rule{Kind: "Job", Condition: "Up"}, "Job.batch", with("Up=True"), healthy},
	} {
		v := judgeWith(t, Rules{c.rule}, c.kind, c.body)
		require.Equal(t, c.want, outcome{v.State, v.Cause}, name)
	}
}

func TestAUsersRuleAffectsOnlyItsKind(t *testing.T) {
	rules := Rules{{Kind: "ConfigMap", Field: "data.ready", Healthy: []string{"yes"}}}
	configMap := schema.GroupKind{Kind: "ConfigMap"}
	secret := schema.GroupKind{Kind: "Secret"}
	require.True(t, rules.CanBlock(configMap))
	require.False(t, rules.CanBlock(secret))
	require.NotEqual(t, Rules{}.For(configMap), rules.For(configMap))
	require.Equal(t, Rules{}.For(secret), rules.For(secret))
}
