package health

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// hasStatus is false for a status that has only nulls and empty lists.
func hasStatus(object *unstructured.Unstructured) bool {
	for _, value := range statusOf(object) {
		if value != nil && !isEmptyList(value) {
			return true
		}
	}
	return false
}

// statusOf returns the fields of the status. A status that is a single word counts as a phase.
func statusOf(object *unstructured.Unstructured) map[string]any {
	if word := stringAt(object, "status"); word != "" {
		return map[string]any{"phase": word}
	}
	fields, _ := valueAt(object, "status").(map[string]any)
	return fields
}

var (
	// failureConditions mean a failure when they are True.
	failureConditions = []string{"Failed", "Failure", "Error", "Errored", "Degraded", "Invalid", "HasErrors"}
	// progressConditions mean that the object is progressing when they are False, unless the object is Ready.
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

// judgeByConvention judges a kind that has no rule, by what most controllers write. Only the condition Stalled,
// which kstatus defines as final, ends a wait. The controller may retry any other failure.
func judgeByConvention(object *unstructured.Unstructured) Verdict {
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
	keepWorst := func(v Verdict) {
		if v.IsWorseThan(worst) {
			worst = v
		}
	}
	isReady := ready.status == "True"
	if ready.name != "" && !isReady {
		keepWorst(Verdict{State: Progressing, Reason: ready.String()})
	}
	// An object with zero replicas is not meant to be Available.
	isReady = isReady || valueAt(object, "spec", "replicas") == int64(0)
	// Policies of the Gateway API report for each ancestor.
	for _, c := range slices.Concat(conditionsOf(object), conditionsIn(object, "ancestors")) {
		keepWorst(judgeCondition(c, isReady))
	}
	status := statusOf(object)
	for _, name := range slices.Sorted(maps.Keys(status)) {
		keepWorst(judgeStatusField(name, status[name], isReady))
	}
	return worst
}

// judgeCondition judges one condition. If the object is Ready, most others are ignored, because they may be
// left over or be about an optional part.
func judgeCondition(c condition, isReady bool) Verdict {
	isFailure := slices.Contains(failureConditions, c.name)
	isNegative := isFailure || namesFailure(c.name) || c.name == "NotReady"
	isSwitchedOff := containsAny(c.reason, []string{"Paused", "Suspended", "Disabled"})
	isFalse := c.status == "False" && !isNegative && !isSwitchedOff
	var v Verdict
	switch {
	case c.status == "True" && (isFailure || (!isReady && namesFailure(c.name))):
		v = Verdict{State: Degraded, Cause: Failing, Reason: c.String()}
	case isFalse && c.name == "Synced": // Ready is then about an older spec.
		v = Verdict{State: Progressing, Reason: c.String()}
	case isReady:
	case c.status == "True" && isNegative,
		isFalse && (slices.Contains(progressConditions, c.name) || strings.HasSuffix(c.name, "Healthy")),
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

// judgeStatusField reads one field at the top of a status.
func judgeStatusField(name string, value any, isReady bool) Verdict {
	word, _ := value.(string)
	if nested, ok := value.(map[string]any); ok {
		word, _ = nested["state"].(string)
	}
	isMain := slices.Contains([]string{"phase", "state", "status", "health"}, name)
	// A field such as lastBackupStatus is about the past.
	isOfPart := !isReady && !strings.HasPrefix(name, "last") && !strings.HasPrefix(name, "previous") &&
		(strings.HasSuffix(name, "Status") || strings.HasSuffix(name, "State"))
	reason := truncate("status." + name + " is " + word)
	switch {
	case (isMain || isOfPart) && (namesFailure(word) || slices.Contains(failureWords, strings.ToLower(word))),
		!isReady && name == "failureMessage" && word != "":
		return Verdict{State: Degraded, Cause: Failing, Reason: reason}
	case isReady:
		return Verdict{}
	case isMain && slices.Contains(busyWords, strings.ToLower(word)):
		return Verdict{State: Progressing, Reason: reason}
	case (name == "ready" || name == "healthy") && normalizeStatus(value) == "False":
		return Verdict{State: Progressing, Reason: "status." + name + " is false"}
	default:
		return Verdict{}
	}
}

// namesFailure is true for words such as Failed, SyncError and FailedCreate, and not for NoError or Failover.
func namesFailure(word string) bool {
	for _, denial := range []string{"No", "Not", "Without"} {
		if rest, ok := strings.CutPrefix(word, denial); ok && rest == capitalized(rest) {
			return false
		}
	}
	word = strings.ToLower(word)
	if strings.HasPrefix(word, "no ") {
		return false
	}
	return slices.ContainsFunc([]string{"failed", "failure", "error"}, func(part string) bool {
		return strings.HasPrefix(word, part) || strings.HasSuffix(word, part)
	})
}
