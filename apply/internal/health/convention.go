package health

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var unreported = Verdict{State: Unknown, Cause: NoStatus, Reason: "no controller has reported on it"}

// custom judges a custom resource. It does not use kstatus, which calls a resource
// Current when it has no status or has failed, and gives up on a status of an odd shape.
func custom(object *unstructured.Unstructured) Verdict {
	rule, isKnown := ruleOfKind(object.GroupVersionKind().GroupKind())
	switch {
	case !hasReport(object):
		v := unreported
		v.Expected = isKnown
		return v
	case behind(object, object, "status"):
		return staleStatus
	case isKnown:
		return rule.judge(object)
	default:
		return byConvention(object)
	}
}

// hasReport is false for a status of nothing but empty fields.
func hasReport(object *unstructured.Unstructured) bool {
	for _, value := range statusOf(object) {
		if items, isList := value.([]any); value != nil && (!isList || len(items) > 0) {
			return true
		}
	}
	return false
}

// statusOf takes a status that is a single word for a phase.
func statusOf(object *unstructured.Unstructured) map[string]any {
	if word := text(object, "status"); word != "" {
		return map[string]any{"phase": word}
	}
	fields, _ := field(object, "status").(map[string]any)
	return fields
}

var (
	// failureConditions are bad when True.
	failureConditions = []string{"Failed", "Failure", "Error", "Errored", "Degraded", "Invalid", "HasErrors"}
	// progressConditions are bad when False, unless the object is Ready.
	progressConditions = []string{
		"Available", "Accepted", "Admitted", "Deployed", "Established", "Installed", "Programmed", "Reconciled",
		"ResolvedRefs", "Succeeded", "Valid",
	}
	// failureWords and busyWords are values of a phase or a state, in lower case.
	failureWords = []string{"errored", "degraded", "invalid", "rejected", "unhealthy", "faulted", "red"}
	busyWords    = []string{
		"progressing", "inprogress", "creating", "provisioning", "initializing", "installing", "deploying", "starting",
		"updating", "upgrading", "notready",
	}
)

// byConvention judges a kind that has no rule, by what most controllers write. Only Stalled,
// which kstatus defines as final, ends a wait: any other failure may be tried again.
func byConvention(object *unstructured.Unstructured) Verdict {
	ready := conditionOf(object, "Ready")
	stalled := conditionOf(object, "Stalled")
	reconciling := conditionOf(object, "Reconciling")
	switch {
	case ready.stale, stalled.stale:
		return staleStatus
	case reconciling.status == "True":
		return Verdict{State: Progressing, Reason: reconciling.String()}
	case stalled.status == "True":
		return Verdict{State: Degraded, Cause: Terminal, Reason: stalled.String()}
	}
	var worst Verdict
	note := func(v Verdict) {
		if v.IsWorseThan(worst) {
			worst = v
		}
	}
	isReady := ready.status == "True"
	if ready.kind != "" && !isReady {
		note(Verdict{State: Progressing, Reason: ready.String()})
	}
	// With no replicas, it is meant not to be Available.
	isReady = isReady || field(object, "spec", "replicas") == int64(0)
	// Policies of the Gateway API report for each ancestor.
	for _, c := range slices.Concat(conditionsOf(object), conditionsIn(object, "ancestors")) {
		note(byCondition(c, isReady))
	}
	status := statusOf(object)
	for _, name := range slices.Sorted(maps.Keys(status)) {
		note(byField(name, status[name], isReady))
	}
	return worst
}

// byCondition believes Ready over the weaker signs, which may be left over or about an optional part.
func byCondition(c condition, isReady bool) Verdict {
	isFailure := slices.Contains(failureConditions, c.kind)
	isNegative := isFailure || namesFailure(c.kind) || c.kind == "NotReady"
	isFalse := c.status == "False" && !isNegative && !hasAny(c.reason, []string{"Paused", "Suspended", "Disabled"})
	var v Verdict
	switch {
	case c.status == "True" && (isFailure || (!isReady && namesFailure(c.kind))):
		v = Verdict{State: Degraded, Cause: Failing, Reason: c.String()}
	case isFalse && c.kind == "Synced": // what is Ready is then an older spec
		v = Verdict{State: Progressing, Reason: c.String()}
	case isReady:
	case c.status == "True" && isNegative,
		isFalse && (slices.Contains(progressConditions, c.kind) || strings.HasSuffix(c.kind, "Healthy")),
		isFalse && (namesFailure(c.reason) || c.reason == "ProgressDeadlineExceeded"):
		v = Verdict{State: Progressing, Reason: c.String()}
	}
	switch {
	case v.State == Healthy || !c.stale:
		return v
	case isReady:
		return Verdict{}
	default:
		return staleStatus
	}
}

// byField reads one field at the top of a status.
func byField(name string, value any, isReady bool) Verdict {
	word, _ := value.(string)
	if nested, ok := value.(map[string]any); ok {
		word, _ = nested["state"].(string)
	}
	isMain := slices.Contains([]string{"phase", "state", "status", "health"}, name)
	// A field such as lastBackupStatus is about the past.
	isOfPart := !isReady && !strings.HasPrefix(name, "last") && !strings.HasPrefix(name, "previous") &&
		(strings.HasSuffix(name, "Status") || strings.HasSuffix(name, "State"))
	reason := brief("status." + name + " is " + word)
	switch {
	case (isMain || isOfPart) && (namesFailure(word) || slices.Contains(failureWords, strings.ToLower(word))),
		!isReady && name == "failureMessage" && word != "":
		return Verdict{State: Degraded, Cause: Failing, Reason: reason}
	case isReady:
		return Verdict{}
	case isMain && slices.Contains(busyWords, strings.ToLower(word)):
		return Verdict{State: Progressing, Reason: reason}
	case (name == "ready" || name == "healthy") && truth(value) == "False":
		return Verdict{State: Progressing, Reason: "status." + name + " is false"}
	default:
		return Verdict{}
	}
}

// namesFailure holds for words such as Failed, SyncError and FailedCreate, and not for NoError or Failover.
func namesFailure(word string) bool {
	for _, denial := range []string{"No", "Not", "Without"} {
		if rest, ok := strings.CutPrefix(word, denial); ok && rest == capitalised(rest) {
			return false
		}
	}
	word = strings.ToLower(word)
	if strings.HasPrefix(word, "no ") {
		return false
	}
	return slices.ContainsFunc([]string{"failed", "failure", "error"}, func(sign string) bool {
		return strings.HasPrefix(word, sign) || strings.HasSuffix(word, sign)
	})
}
