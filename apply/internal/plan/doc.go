// Package plan decides what manifests and their annotations mean. It is pure, and no other package reads annotations.
//
// A sync uses it in this order:
//
//  1. [Parse] turns a manifest into objects. options.go reads the annotations, and hook.go those of hooks.
//  2. [Resolver.Resolve] gives each object its API path and its namespace.
//  3. [Deduplicate] refuses objects that are defined twice.
//  4. [AssignPositions] orders the objects by phase, wave and dependency. [StageOf] orders the kinds within a position.
//  5. [Object.Fit] adapts a payload to the live object, just before the write.
//
// [Protect] reads a live object's protection from deletion. [ForDiff] and [Object.Explain] keep secrets out of
// what people see.
//
// Two terms are tender's own. Marks are the labels and annotations that tender reads: see [IsMark]. A blank is an
// empty value in a manifest, which a controller may be meant to fill: see blank.go.
package plan
