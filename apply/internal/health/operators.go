package health

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kindRule judges the kinds of one operator. Its signs are tried in the order of the fields, and all but
// the last may be nil.
type kindRule struct {
	// group is the API group, and kinds has spaces between its names.
	group, kinds string
	// final is a failure that only another spec fixes. It ends a wait at once.
	final sign
	// off is an object that is switched off on purpose, and so is healthy.
	off sign
	// failing is a failure that the operator tries again.
	failing sign
	// paused is a rollout that waits for a person or a timer.
	paused sign
	// ready must hold.
	ready sign
}

// kindRules is built on first use, so that a site with no custom kind pays nothing. docs/health.md lists them.
var kindRules = sync.OnceValue(func() []kindRule {
	return []kindRule{
		// Delivery and upgrades.
		{
			group: "argoproj.io", kinds: "Rollout",
			final:   isFalse("Progressing", "RolloutAborted"),
			failing: anyOf(phase("Degraded"), isTrue("InvalidSpec"), isFalse("Progressing", "ProgressDeadlineExceeded")),
			paused:  anyOf(phase("Paused"), isSet("status.pauseConditions")),
			ready:   allOf(anyOf(phase("Healthy"), isStableWithoutPhase), hasSeenWorkload),
		},
		{
			group: "argoproj.io", kinds: "AnalysisRun Experiment",
			final: phase("Failed", "Error"),
			ready: phase("Successful"),
		},
		{
			group: "flagger.app", kinds: "Canary",
			failing: phase("Failed"),
			paused:  phase("Waiting", "WaitingPromotion"),
			ready:   phase("Initialized", "Succeeded"),
		},
		{
			// Complete is not waited for: a Plan may wait days for its window, and then restarts the nodes.
			group: "upgrade.cattle.io", kinds: "Plan",
			failing: anyOf(isFalse("Validated"),
				isFalse("Complete", "JobFailed", "ValidationFailed", "SelectNodesFailed")),
			ready: isTrue("LatestResolved"),
		},
		{
			// Any catalog that is out of reach sets CatalogSourcesUnhealthy, as at every offline site.
			group: "operators.coreos.com", kinds: "Subscription",
			failing: anyOf(isTrue("InstallPlanFailed"), isTrue("ResolutionFailed"), isTrue("BundleUnpackFailed"),
				equals("status.state", "UpgradeFailed"),
				allOf(isTrue("CatalogSourcesUnhealthy"), not(isSet("status.installedCSV")))),
			paused: allOf(isTrue("InstallPlanPending", "RequiresApproval"), not(isSet("status.installedCSV"))),
			ready: allOf(isSet("status.installedCSV"),
				anyOf(not(isTrue("InstallPlanPending")), isTrue("InstallPlanPending", "RequiresApproval"))),
		},
		{
			group: "operators.coreos.com", kinds: "ClusterServiceVersion",
			failing: phase("Failed"),
			ready:   phase("Succeeded"),
		},

		// Certificates and secrets.
		{
			group: "cert-manager.io", kinds: "Certificate",
			failing: allOf(isFalse("Issuing", "Failed"), not(isTrue("Ready"))),
			ready:   isTrue("Ready"),
		},
		{
			group: "cert-manager.io", kinds: "Issuer ClusterIssuer",
			ready: isTrue("Ready"),
		},
		{
			group: "bitnami.com", kinds: "SealedSecret",
			failing: isFalse("Synced"),
			ready:   isTrue("Synced"),
		},
		{
			// Not failing: the store is out of reach whenever the site is offline.
			group: "external-secrets.io", kinds: "ExternalSecret PushSecret SecretStore ClusterSecretStore",
			ready: isTrue("Ready"),
		},
		{
			group: "external-secrets.io", kinds: "ClusterExternalSecret",
			failing: isSet("status.failedNamespaces"),
			ready:   isTrue("Ready"),
		},

		// Network.
		{
			group: "gateway.networking.k8s.io", kinds: "GatewayClass",
			failing: isFalse("Accepted"),
			ready:   isTrue("Accepted"),
		},
		{
			group: "gateway.networking.k8s.io", kinds: "Gateway",
			failing: anyOf(isFalse("Accepted"), isFalse("ResolvedRefs"),
				falseIn("listeners", "Accepted"), falseIn("listeners", "ResolvedRefs"),
				trueIn("listeners", "Conflicted")),
			ready: allOf(isTrue("Programmed"), not(falseIn("listeners", "Programmed"))),
		},
		{
			group: "gateway.networking.k8s.io", kinds: "HTTPRoute GRPCRoute TLSRoute TCPRoute UDPRoute",
			failing: anyOf(falseIn("parents", "Accepted"), falseIn("parents", "ResolvedRefs")),
			ready:   allOf(trueIn("parents", "Accepted"), not(falseIn("parents", "Programmed"))),
		},
		{
			group: "route.openshift.io", kinds: "Route",
			failing: falseIn("ingress", "Admitted"),
			ready:   trueIn("ingress", "Admitted"),
		},
		{
			// A child is orphaned until its root includes it, which may be in a later wave.
			group: "projectcontour.io", kinds: "HTTPProxy",
			off:     equals("status.currentStatus", "orphaned"),
			failing: anyOf(isFalse("Valid"), equals("status.currentStatus", "invalid")),
			ready:   isTrue("Valid"),
		},
		{
			group: "nmstate.io", kinds: "NodeNetworkConfigurationPolicy",
			off:     anyOf(isTrue("Ignored"), isTrue("Degraded", "NoMatchingNode")),
			failing: isTrue("Degraded"),
			ready:   isTrue("Available"),
		},

		// Scaling and serving.
		{
			group: "keda.sh", kinds: "ScaledObject ScaledJob",
			off:     allOf(isTrue("Paused"), not(isFalse("Ready"))),
			failing: anyOf(isFalse("Ready"), isTrue("Fallback")),
			ready:   isTrue("Ready"),
		},
		{
			group: "serving.knative.dev", kinds: "Service Configuration Route",
			failing: isFalse("Ready"),
			ready:   isTrue("Ready"),
		},
		{
			group: "serving.kserve.io", kinds: "InferenceService",
			off:     isTrue("Stopped"),
			failing: equals("status.modelStatus.transitionStatus", "BlockedByFailedLoad", "InvalidSpec"),
			ready:   isTrue("Ready"),
		},

		// Monitoring.
		{
			group: "monitoring.coreos.com", kinds: "Prometheus PrometheusAgent Alertmanager ThanosRuler",
			off:     anyOf(equals("spec.paused", "true"), equals("spec.replicas", "0")),
			failing: isFalse("Reconciled"),
			ready:   isTrue("Available"),
		},
		{
			group: "grafana.integreatly.org", kinds: "GrafanaDatasource",
			failing: anyOf(isFalse("DatasourceSynchronized"), isSet("status.lastMessage")),
			ready: not(anyOf(isTrue("InvalidSpec"), isTrue("NoMatchingInstance"),
				equals("status.NoMatchingInstances", "true"))),
		},
		{
			group: "opentelemetry.io", kinds: "OpenTelemetryCollector",
			ready: hasAllReplicas,
		},

		// Virtual machines.
		{
			group: "kubevirt.io", kinds: "VirtualMachine",
			off: anyOf(equals("status.printableStatus", "Paused"), allOf(equals("status.printableStatus", "Stopped"),
				not(isTrue("Failure")), not(equals("spec.running", "true")), not(equals("spec.runStrategy", "Always")))),
			failing: anyOf(isTrue("Failure"),
				equals("status.printableStatus", "CrashLoopBackOff", "DataVolumeError", "ErrorPvcNotFound")),
			ready: isTrue("Ready"),
		},
		{
			group: "kubevirt.io", kinds: "VirtualMachineInstance",
			final: phase("Failed"),
			off:   anyOf(phase("Succeeded"), isTrue("Paused")),
			ready: isTrue("Ready"),
		},
		{
			group: "cdi.kubevirt.io", kinds: "DataVolume",
			failing: anyOf(phase("Failed"), isFalse("Running", "Error")),
			ready:   phase("Succeeded", "WaitForFirstConsumer", "PendingPopulation", "UploadReady", "Paused"),
		},

		// Storage.
		{
			group: "snapshot.storage.k8s.io", kinds: "VolumeSnapshot VolumeSnapshotContent",
			failing: allOf(isSet("status.error.message"), not(equals("status.readyToUse", "true"))),
			ready:   equals("status.readyToUse", "true"),
		},
		{
			// A degraded volume works, and is the rule on fewer than three nodes.
			group: "longhorn.io", kinds: "Volume",
			failing: equals("status.robustness", "faulted"),
			ready:   equals("status.state", "attached", "detached"),
		},
		{
			// A small cluster is at HEALTH_WARN for most of its life.
			group: "ceph.rook.io", kinds: "CephCluster",
			failing: anyOf(equals("status.ceph.health", "HEALTH_ERR"),
				equals("status.state", "Error"), phase("Failure")),
			ready: anyOf(phase("Ready", "Connected"),
				allOf(not(isSet("status.phase")), equals("status.state", "Created"))),
		},
		{
			group: "ceph.rook.io", kinds: "CephBlockPool CephFilesystem CephObjectStore",
			failing: phase("Failure", "ReconcileFailed"),
			ready:   phase("Ready", "Connected"),
		},
		{
			group: "minio.min.io", kinds: "Tenant",
			ready: allOf(equals("status.currentState", "Initialized"), not(equals("status.healthStatus", "red"))),
		},

		// Databases and queues.
		{
			group: "postgresql.cnpg.io", kinds: "Cluster",
			off: isTrue("cnpg.io/hibernation"),
			failing: phase("Cluster is unrecoverable and needs manual intervention",
				"Unable to create required cluster objects", "Cluster has incomplete or invalid image catalog"),
			paused: phase("Waiting for user action", "Cluster upgrade delayed"),
			ready:  allOf(phase("Cluster in healthy state"), not(isFalse("Ready")), not(isFalse("cnpg.io/hibernation"))),
		},
		{
			group: "acid.zalan.do", kinds: "postgresql",
			failing: equals("status.PostgresClusterStatus", "CreateFailed", "UpdateFailed", "SyncFailed", "Invalid"),
			ready:   equals("status.PostgresClusterStatus", "Running"),
		},
		{
			group: "k8s.mariadb.com", kinds: "MariaDB MaxScale Database User Grant",
			off:     isFalse("Ready", "Suspended"),
			failing: isFalse("Ready", "Failed"),
			ready:   isTrue("Ready"),
		},
		{
			// A schedule is not waited for.
			group: "k8s.mariadb.com", kinds: "Backup Restore SqlJob",
			failing: anyOf(isTrue("Complete", "JobFailed"), says("Complete", "Failed")),
			ready:   anyOf(isTrue("Complete"), isSet("spec.schedule")),
		},
		{
			group:   "kafka.strimzi.io",
			kinds:   "Kafka KafkaTopic KafkaUser KafkaConnect KafkaConnector KafkaBridge KafkaMirrorMaker2",
			off:     isTrue("ReconciliationPaused"),
			failing: allOf(isTrue("NotReady"), not(isTrue("NotReady", "Creating"))),
			ready:   isTrue("Ready"),
		},
		{
			group: "rabbitmq.com", kinds: "RabbitmqCluster",
			off:     equals("spec.replicas", "0"),
			failing: isFalse("ReconcileSuccess"),
			ready:   allOf(isTrue("AllReplicasReady"), isTrue("ClusterAvailable")),
		},
		{
			// With one node, an index with a replica keeps the cluster yellow.
			group: "elasticsearch.k8s.elastic.co", kinds: "Elasticsearch",
			failing: anyOf(phase("Invalid"), allOf(equals("status.health", "red"), phase("Ready"))),
			ready:   allOf(phase("Ready"), equals("status.health", "green", "yellow")),
		},
		{group: "kibana.k8s.elastic.co", kinds: "Kibana", ready: equals("status.health", "green")},
		{group: "beat.k8s.elastic.co", kinds: "Beat", ready: equals("status.health", "green")},
		{group: "agent.k8s.elastic.co", kinds: "Agent", ready: equals("status.health", "green")},
	}
})

func ruleOfKind(kind schema.GroupKind) (kindRule, bool) {
	for _, rule := range kindRules() {
		if rule.group == kind.Group && slices.Contains(strings.Fields(rule.kinds), kind.Kind) {
			return rule, true
		}
	}
	return kindRule{}, false
}

func (rule kindRule) judge(object *unstructured.Unstructured) Verdict {
	for _, step := range []struct {
		sign  sign
		state State
		cause Cause
	}{
		{rule.final, Degraded, Terminal},
		{rule.off, Healthy, Other},
		{rule.failing, Degraded, Failing},
		{rule.paused, Progressing, Paused},
		{not(rule.ready), Progressing, Other},
	} {
		if step.sign == nil {
			continue
		}
		switch saw, holds := step.sign(object); {
		case holds && step.state == Healthy:
			return Verdict{}
		case holds:
			return Verdict{State: step.state, Cause: step.cause, Reason: saw}
		}
	}
	return Verdict{}
}

// hasSeenWorkload is false while a Rollout's status is about an older spec of the Deployment that it refers to.
func hasSeenWorkload(rollout *unstructured.Unstructured) (string, bool) {
	wanted, refers := generation(field(rollout, "metadata", "annotations", "rollout.argoproj.io/workload-generation"))
	observed, _ := generation(field(rollout, "status", "workloadObservedGeneration"))
	return staleStatus.Reason, !refers || field(rollout, "spec", "workloadRef") == nil || observed >= wanted
}

// isStableWithoutPhase is for Argo Rollouts before 1.0, which wrote no phase.
func isStableWithoutPhase(rollout *unstructured.Unstructured) (string, bool) {
	status := func(name string) int64 { return number(rollout, "status", name) }
	stable := cmp.Or(text(rollout, "status", "stableRS"), text(rollout, "status", "canary", "stableRS"),
		text(rollout, "status", "blueGreen", "activeSelector"))
	wanted := number(rollout, "spec", "replicas")
	return "its rollout has not ended", text(rollout, "status", "phase") == "" &&
		stable != "" && stable == text(rollout, "status", "currentPodHash") &&
		status("updatedReplicas") >= wanted && status("availableReplicas") >= wanted
}

// hasAllReplicas reads a collector's "1/2". A sidecar has no such count.
func hasAllReplicas(collector *unstructured.Unstructured) (string, bool) {
	replicas := text(collector, "status", "scale", "statusReplicas")
	ready, all, _ := strings.Cut(replicas, "/")
	return "Ready: " + brief(replicas), ready == all
}
