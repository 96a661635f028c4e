package health

import (
	"strings"

	"github.com/tender-edge/tender/internal/base/mask"
)

// processPhrases come before the output of a container, or of the runtime that starts it, in Kubernetes' messages.
var processPhrases = []string{
	"StartError", "CreateContainerError", "OCI runtime", "failed to create containerd task",
	"probe failed", "probe errored", "probe warning", "PostStartHook", "PreStopHook",
	"Container failed with", // Knative copies the termination message.
}

// QuotesProcess reports whether the reason has text from a container, whose environment may hold any Secret.
func (v Verdict) QuotesProcess() bool {
	return containsAny(v.Reason, processPhrases)
}

var causeSummaries = map[Cause]string{
	Terminal:     "the object has failed",
	CrashLoop:    "a container keeps exiting",
	ImageMissing: "an image is not in its registry, or its name is not valid",
	ImageWait:    "an image has not been pulled",
	Starting:     "a pod is not ready",
	Unbound:      unboundReason,
	Failing:      "the object's controller reports a failure",
	Paused:       pausedReason,
	Undecided:    "the object's health cannot be determined",
}

// knownPhrases maps phrases of Kubernetes' controllers, the kubelet and the runtimes to fixed words that are safe.
var knownPhrases = mask.Kinds{
	{Signs: []string{deadlineReason}, Words: "the progress deadline was exceeded"},
	{Signs: []string{"backoff limit"}, Words: "the Job has reached its backoff limit"},
	{Signs: []string{"longer than specified deadline"}, Words: "the Job exceeded its deadline"},
	{Signs: []string{"CrashLoopBackOff"}, Words: "CrashLoopBackOff"},
	{Signs: []string{"OOMKilled"}, Words: "OOMKilled"},
	{Signs: []string{"Evicted"}, Words: "Evicted"},
	{Signs: []string{"StartError", "CreateContainerError"}, Words: "the container runtime cannot start a container"},
	{Signs: []string{"executable file not found"}, Words: "executable file not found"},
	{Signs: []string{"CreateContainerConfigError"}, Words: "CreateContainerConfigError"},
	{Signs: []string{"couldn't find key"}, Words: "a key is missing from a Secret or a ConfigMap"},
	{Signs: []string{`" not found`}, Words: "a required object was not found"},
	{Signs: []string{"Readiness probe"}, Words: "the readiness probe fails"},
	{Signs: []string{"Liveness probe"}, Words: "the liveness probe fails"},
	{Signs: []string{"Startup probe"}, Words: "the startup probe fails"},
	{Signs: []string{"PostStartHook"}, Words: "the postStart hook fails"},
	{Signs: []string{"FailedMount", "FailedAttachVolume"}, Words: "a volume cannot be mounted"},
	{Signs: []string{"FailedCreatePodSandBox"}, Words: "the pod's sandbox cannot be created"},
	{Signs: []string{"nodes are available"}, Words: "no node can run the pod"},
	{Signs: []string{"Insufficient cpu"}, Words: "insufficient cpu"},
	{Signs: []string{"Insufficient memory"}, Words: "insufficient memory"},
	{Signs: []string{"exceeded quota", "failed quota"}, Words: "a resource quota denies the pods"},
	{Signs: []string{"violates PodSecurity"}, Words: "the pods violate the Namespace's Pod Security level"},
	{Signs: []string{"denied the request", "denied request"}, Words: "an admission webhook or policy denies the pods"},
	{Signs: []string{"401 Unauthorized", "403 Forbidden", "pull access denied"}, Words: "access was denied"},
	{Signs: []string{"connection refused"}, Words: "connection refused"},
	{Signs: []string{"no such host"}, Words: "no such host"},
	{Signs: []string{"i/o timeout", "context deadline exceeded"}, Words: "a request timed out"},
}

// Summary returns the reason without any text that a controller, the kubelet or a container has written.
func (v Verdict) Summary() string {
	// The reasons for these causes have only tender's own words and the names of objects.
	hasSafeCause := v.Cause == NoStatus || v.Cause.IsNode()
	isMarkedSafe := v.safeReason != "" && v.Reason == v.safeReason
	if hasSafeCause || isMarkedSafe {
		return v.Reason
	}
	what, known := causeSummaries[v.Cause]
	if !known {
		what = "the object is not ready"
	}
	withheld := mask.Withheld("kubectl describe", "on the object and its pods")
	return mask.Join(what, strings.Join(knownPhrases.All(v.Reason), ", ")) + withheld
}
