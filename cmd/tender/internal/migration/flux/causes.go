package flux

import "github.com/tender-edge/tender/cmd/tender/internal/migration"

const (
	thenDropDryRun = "When `tender diff` shows only changes that you expect, remove the bundle's dryRun."
	addSiteValues  = "On the site's machine, add each value to the file in the folder sites, as NAME: 'VALUE'. " +
		"Keep secret values out of Git."
)

// The app is not converted.
var (
	sourceMissing = migration.Cause{
		Code:     migration.SourceMissing,
		Summary:  "The files of a source are not in the input.",
		NextStep: "Put the source's files in a folder, and convert again with --checkout URL=DIR.",
	}
	objectMissing = migration.Cause{
		Code:     "ObjectMissing",
		Summary:  "An object that the app refers to is not in the input.",
		NextStep: "Add the object to the dump or to the cluster's folder, and convert again.",
	}
	invalidObject = migration.Cause{
		Code:     migration.BuildFailed,
		Summary:  "The app's objects cannot be built.",
		NextStep: "Fix the error in a copy of the repository, and convert the copy. Copy in any remote base.",
	}
	otherCluster = migration.Cause{
		Code:     "OtherCluster",
		Summary:  "The app has a kubeConfig, so it belongs to another cluster.",
		NextStep: "Put the app, without its kubeConfig, in a folder for that cluster, and convert that folder.",
	}
	secretsInDump = migration.Cause{
		Code:    "SecretsInDump",
		Summary: "Flux may have put decrypted values into the live object, so it was not read.",
		NextStep: "Convert again with --checkout URL=DIR for the source of the Kustomization that applies " +
			"the object, at the commit that runs.",
	}
	otherController = migration.Cause{
		Code:    "OtherController",
		Summary: "The object is for an extension of Flux, such as the Tofu Controller, and is in no bundle.",
		NextStep: "Keep Flux's source-controller and that extension, or replace them. " +
			"Before you delete the object, check that its controller destroys nothing.",
	}
	resourceSet = migration.Cause{
		Code:     "ResourceSet",
		Summary:  "The templates of a ResourceSet are not converted.",
		NextStep: "Replace the ResourceSet by the output of `flux-operator build resourceset`, and convert again.",
	}
)

// The app's bundles are dry runs.
var (
	unknownField = migration.Cause{
		Code:     migration.FieldNotConverted,
		Summary:  "A setting is not converted, so tender may apply something else than Flux did.",
		NextStep: "Make the same change in the bundle's files, if you need it. " + thenDropDryRun,
	}
	suspended = migration.Cause{
		Code:     "Suspended",
		Summary:  "The app or its source is suspended, so the cluster may run something older.",
		NextStep: thenDropDryRun,
	}
	otherRevision = migration.Cause{
		Code:    migration.OtherRevision,
		Summary: "The checkout may not be the revision that the cluster runs.",
		NextStep: "Check out that revision, and convert again. For a second branch or tag of a repository, " +
			"add --checkout URL=DIR. Or keep the bundle as it is. " + thenDropDryRun,
	}
	valuesMissing = migration.Cause{
		Code:    "ValuesMissing",
		Summary: "Some of the chart's values are secret, or are not in the input.",
		NextStep: "Save those values in a file in the bundle's folder, encrypt a secret file with `sops encrypt`, " +
			"and list the file under valuesFiles in tender-chart.yaml. " + thenDropDryRun,
	}
	variablesUnread = migration.Cause{
		Code:     "VariablesUnread",
		Summary:  "A ConfigMap or Secret that may override these variables is not in the input.",
		NextStep: addSiteValues + " " + thenDropDryRun,
	}
	chartVersion = migration.Cause{
		Code:    "ChartVersionUnknown",
		Summary: "The input does not tell the exact chart version that Flux uses, which can be in the labels of pods.",
		NextStep: "Find the version with `helm list`. In tender-chart.yaml, set version, and set versionMetadata to " +
			"the part after the +. " + thenDropDryRun,
	}
)

// The app is converted, but there is something to do.
var (
	variablesMissing = migration.Cause{
		Code:     migration.VariablesMissing,
		Summary:  "These variables are secret or not in the input. A site refuses the bundle without their values.",
		NextStep: addSiteValues + " If the bundle has a dryRun for the missing value, remove it.",
	}
	sharedVariable = migration.Cause{
		Code:     "VariableInTwoPlaces",
		Summary:  "Two apps took one variable from different places, and a site has only one value for a name.",
		NextStep: "If the values differ, rename the variable in the files of one of the bundles.",
	}
	secretInName = migration.Cause{
		Code:     "SecretInName",
		Summary:  "An object's name has a variable from a Secret, and a site refuses an encrypted value there.",
		NextStep: "Give that variable to the sites without encryption, or use another variable in the name.",
	}
	variablesFilledIn = migration.Cause{
		Code:     "VariablesFilledIn",
		Summary:  "The chart's values and patches have this cluster's values in place of their placeholders.",
		NextStep: "Where other sites need other values, write ${{ site.NAME }} in the bundle's files.",
	}
	notForAge = migration.Cause{
		Code:     "NotEncryptedForAge",
		Summary:  "A SOPS file is not encrypted for an age key, which is the only kind that tender supports.",
		NextStep: "Add the sites' age key to the file with `sops rotate --in-place --add-age KEY FILE`.",
	}
	chartLogin = migration.Cause{
		Code:     "ChartLogin",
		Summary:  "The chart's repository needs a login or other connection settings.",
		NextStep: "Log in with `helm registry login` or `helm repo add`, and run `tender vendor` on the bundle.",
	}
	chartSignature = migration.Cause{
		Code:     "ChartNotVerified",
		Summary:  "Flux verifies the chart's signature or digest, and the bundle does not.",
		NextStep: "Verify the chart yourself, or set verify.key in tender-chart.yaml to its cosign public key file.",
	}
	healthExpression = migration.Cause{
		Code:     "HealthCheckDiffers",
		Summary:  "tender's health check differs from Flux's.",
		NextStep: "If the built-in check does not fit, set healthChecks or wait for the bundle in the channel file.",
	}
	dependencyDropped = migration.Cause{
		Code:     "DependencyDropped",
		Summary:  "A dependency was dropped, because it has no bundle or would form a cycle.",
		NextStep: "When the dependency has a bundle, add that bundle to dependsOn in the channel file.",
	}
	sharedObject = migration.Cause{
		Code:     migration.ObjectInTwoApps,
		Summary:  "Two Kustomizations apply one object with different content. Only the first one's bundle has it.",
		NextStep: "Check that the object in that bundle is the one that you want.",
	}
	kustomizationMissing = migration.Cause{
		Code:    "KustomizationMissing",
		Summary: "A Kustomization that applies HelmReleases is not in the dump, so its other objects are in no bundle.",
		NextStep: "Add kustomizations to the dump, and convert again. " +
			"Until then, check the charts' values for secrets that the Kustomization has filled in.",
	}
	fluxItself = migration.Cause{
		Code:     "FluxItself",
		Summary:  "Flux's own installation is left out.",
		NextStep: "Uninstall Flux after the move. Remove from the bundles what only serves Flux, such as routes.",
	}
	fluxAutomation = migration.Cause{
		Code:     "FluxAutomation",
		Summary:  "Flux's notifications and image updates are left out.",
		NextStep: "See docs/guides/watch-a-fleet.md for alerts, and update images in your CI.",
	}
)
