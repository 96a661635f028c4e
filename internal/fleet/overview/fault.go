package overview

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
)

// Cause is what the failures of many sites can have in common. It leaves out the message, which often names a pod.
type Cause struct {
	// Bundle and Version are empty for a cause that affects the whole site.
	Bundle  string `json:"bundle,omitempty"`
	Version string `json:"version,omitempty"`
	// Code is a problem's code. If there is no problem, it is the bundle's state or health, or NoProgress.
	Code string `json:"code"`
}

// Fault is one reason why a site is Failing.
type Fault struct {
	Cause
	// Digest is the revision that Cause.Version names.
	Digest string
	// IsRejected says that the site has given up on the revision, at least for now.
	IsRejected bool
	Reason     string
}

// Failure is a cause, with the sites that fail because of it.
type Failure struct {
	Cause
	Sites []string `json:"sites"`
	// Example is what the first of Sites says.
	Example string `json:"example"`
}

const (
	noProgress = "NoProgress"
	// maxLabel is how many characters of a name, a version or a code are kept in a group.
	maxLabel = 80
)

// siteWideCodes appear on each bundle, but say nothing about the bundle.
var siteWideCodes = []string{problem.ClusterUnreachable, problem.WrongCluster, problem.StoreFailed}

func clip(text string) string { return fmt.Sprintf("%.*s", maxLabel, text) }

// assess sets the condition of a site whose report is trusted and current.
func (s *Site) assess() {
	s.Condition, s.Reason = conditionOf(s.Site, s.age)
	s.Faults = nil
	if s.Condition != Failing {
		return
	}
	for _, p := range s.Problems {
		if failsSite(s.Site, p) {
			s.addFault(Fault{Cause: Cause{Code: clip(p.Code)}, Reason: describeProblem(p)})
		}
	}
	for _, b := range s.Bundles {
		if condition, reason := conditionOfBundle(b); condition == Failing {
			s.addFault(faultOf(b, reason))
		}
	}
	if len(s.Faults) == 0 {
		s.addFault(Fault{Cause: Cause{Code: noProgress}, Reason: s.Reason})
	}
}

// maxFaults keeps one site from filling the list of failures.
const maxFaults = 20

func (s *Site) addFault(fault Fault) {
	isKnown := slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.Cause == fault.Cause })
	if !isKnown && len(s.Faults) < maxFaults {
		s.Faults = append(s.Faults, fault)
	}
}

func faultOf(b status.Bundle, reason string) Fault {
	code := codeOf(b)
	if slices.Contains(siteWideCodes, code) {
		return Fault{Cause: Cause{Code: code}, Reason: reason}
	}
	isRejected := b.State == policy.RolledBack || b.State == policy.Failed || b.State == policy.Refused
	revision := cmp.Or(b.Wanted, b.Running)
	switch {
	case b.Rollout != nil && slices.ContainsFunc(b.Problems, isHaltedFailure):
		// After a halt, the site wants the old revision again.
		revision = &status.Revision{Digest: b.Rollout.Digest, Version: b.Rollout.Version}
	case b.State == policy.Waiting && b.Health == apply.Degraded:
		revision = cmp.Or(b.Running, b.Wanted)
	case b.State == policy.Refused && b.Wanted != nil && b.Running != nil && b.Wanted.Digest == b.Running.Digest:
		revision = nil // What was refused is not the revision that runs.
	}
	fault := Fault{Cause: Cause{clip(b.Name), clip(Version(revision)), clip(code)}, Reason: reason}
	if revision != nil {
		fault.Digest = clip(revision.Digest)
		fault.IsRejected = isRejected
	}
	return fault
}

func codeOf(b status.Bundle) string {
	for _, p := range b.Problems {
		if !slices.Contains(harmlessCodes, p.Code) && p.Code != problem.SourceUnreachable {
			return p.Code
		}
	}
	switch {
	case b.Running == nil && len(b.Problems) > 0:
		return b.Problems[0].Code
	case b.Health == apply.Degraded:
		return string(b.Health)
	default:
		return string(b.State)
	}
}

// failuresOf returns the cause with the most sites first.
func failuresOf(sites []*Site) []Failure {
	failures := []Failure{}
	index := map[Cause]int{}
	for _, s := range sites {
		for _, fault := range s.Faults {
			i, isKnown := index[fault.Cause]
			if !isKnown {
				i = len(failures)
				index[fault.Cause] = i
				failures = append(failures, Failure{Cause: fault.Cause, Example: fault.Reason})
			}
			failures[i].Sites = append(failures[i].Sites, s.Name())
		}
	}
	sort.SliceStable(failures, func(i, j int) bool { return len(failures[i].Sites) > len(failures[j].Sites) })
	return failures
}
