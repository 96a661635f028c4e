// Package health judges whether a live object is doing its job. It is pure.
//
// [Rules.Judge] uses the first of these that has a rule for the object's kind:
//
//  1. userrule.go: the healthChecks in the user's config.
//  2. builtin.go: the table builtinRules, with a function for each of Kubernetes' own kinds.
//  3. operators.go: the table operatorRules, with a row for the custom resources of each well-known operator.
//  4. convention.go: the conditions and phases that most controllers write.
//
// # Adding a rule
//
// For a custom resource, add a row to operatorRules. matcher.go has the building blocks. Then add a healthy and an
// unhealthy status to samples in operators_test.go, and list the kind in docs/health.md. A test checks both.
//
// If a row cannot express the rule, add a function to builtinRules. Check that [Rules.CanBlock] is true for the kind.
//
// # After the verdict
//
// outage.go decides whether a node, and not the release, keeps a workload from being healthy.
// summary.go rewords a verdict whose reason may quote a secret.
package health
