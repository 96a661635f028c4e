package flux

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/lazy"
)

func (a *app) healthChecks(all []healthExpressions) []migration.HealthCheck {
	var checks []migration.HealthCheck
	for _, expressions := range all {
		if check, ok := healthCheck(expressions); ok {
			checks = append(checks, check)
		} else {
			a.note(healthExpression, "healthCheckExprs for "+expressions.Kind)
		}
	}
	return checks
}

// healthCheck reports false if no rule says the same as the expression for a healthy object. It drops an expression
// for a failure that it cannot express, since such an object still fails at the timeout.
func healthCheck(e healthExpressions) (migration.HealthCheck, bool) {
	check := migration.HealthCheck{Group: schema.FromAPIVersionAndKind(e.APIVersion, e.Kind).Group, Kind: e.Kind}
	check.Condition = conditionOf(e.Current)
	check.FailedCondition = conditionOf(e.Failed)
	check.Field, check.Healthy = comparisonOf(e.Current)
	if field, failed := comparisonOf(e.Failed); field == check.Field {
		check.Failed = failed
	}
	return check, e.Kind != "" && check.Condition+check.Field != ""
}

// These match expressions with no spaces, and with single quotes.
var (
	conditionTest = lazy.Regexp(`^(?:has\(status\.conditions\)&&)?status\.conditions\.(?:` +
		`filter\(\w+,\w+\.type=='([\w./-]+)'\)\.(?:all|exists)\(\w+,\w+\.status=='True'\)|` +
		`exists\(\w+,\w+\.type=='([\w./-]+)'&&\w+\.status=='True'\))$`)
	fieldTest = lazy.Regexp(`^(status(?:\.\w+)+)(?:==('[^']*')|in\[('[^']*'(?:,'[^']*')*)\])$`)
	quoted    = lazy.Regexp(`'[^']*'|"[^"']*"`)
	token     = lazy.Regexp(quoted().String() + `|\S`)
)

func normalize(expression string) string {
	return strings.ReplaceAll(strings.Join(token().FindAllString(expression, -1), ""), `"`, "'")
}

// conditionOf returns the type of the condition that the expression wants to be True, or "".
func conditionOf(expression string) string {
	if parts := conditionTest().FindStringSubmatch(normalize(expression)); parts != nil {
		return parts[1] + parts[2]
	}
	return ""
}

// comparisonOf returns the field that the expression compares with texts, or "".
func comparisonOf(expression string) (field string, values []string) {
	parts := fieldTest().FindStringSubmatch(normalize(expression))
	if parts == nil {
		return "", nil
	}
	for _, value := range quoted().FindAllString(parts[2]+parts[3], -1) {
		values = append(values, strings.Trim(value, "'"))
	}
	return parts[1], values
}

var plainName = lazy.Regexp(`^[\w.:-]*$`)

// ignoreFields converts the rules that name their objects with no pattern and no selector.
func (a *app) ignoreFields(rules []ignoreRule) []apply.FieldRule {
	var converted []apply.FieldRule
	for _, rule := range rules {
		t := rule.Target
		isPattern := !plainName().MatchString(t.Group + t.Kind + t.Namespace + t.Name)
		hasSelector := t.LabelSelector+t.AnnotationSelector != ""
		if isPattern || hasSelector || len(rule.Paths) == 0 || slices.Contains(rule.Paths, "") {
			a.doubt(unknownField, "an ignore rule has a pattern or a selector, or is for whole objects")
			continue
		}
		converted = append(converted, apply.FieldRule{
			Group: t.Group, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, Paths: rule.Paths,
		})
	}
	return converted
}
