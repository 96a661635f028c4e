// Package health judges whether a live object is doing its job. It is pure.
//
// [Rules.Judge] uses the first of these that has a rule for the object's kind:
//
//  1. userrule.go: the healthChecks in the user's config.
//  2. builtin.go: the table builtinRules, with a function for each of Kubernetes' own kinds.
//     rollout.go has the rules for workloads. kstatus_test.go compares them with the library that Flux uses.
//  3. operators.go: the table operatorRules, with a row for the custom resources of each well-known operator.
//  4. convention.go: the conditions and phases that most controllers write.
//
// # Adding a rule
//
// A kind that only one user has needs no code: that user writes healthChecks. For a well-known operator's kind:
//
//  1. Add a row to operatorRules. operatorrule.go explains its fields, and matcher.go has the building blocks.
//     A failure is either terminal, which fails the revision at once, or failing, which does so at the timeout.
//  2. Add a healthy and an unhealthy status to samples in operators_test.go.
//  3. Add a row under "Kinds with a rule" in docs/reference/health.md.
//
// TestTheKindsWithARule fails if the samples are missing, or if that page does not name the kind.
//
// If a row cannot express the rule, add a function to builtinRules. Check that [Rules.CanBlock] is true for the kind.
//
// # After the verdict
//
// outage.go decides whether a node, and not the release, keeps a workload from being healthy.
// summary.go rewords a verdict whose reason may quote a secret.
package health
