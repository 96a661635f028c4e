package output

import "github.com/tender-edge/tender/cmd/tender/internal/migration"

var (
	chartNotDownloaded = migration.Cause{
		Code:    "ChartNotDownloaded",
		Summary: "The chart was not downloaded, so the bundle was not checked.",
		NextStep: "Run `tender vendor DIR` on the bundle's folder; `publish.sh` does that too. " +
			"For a private repository, first run `helm repo add` or `helm registry login`.",
	}
	versionPinned = migration.Cause{
		Code:     "ChartVersionPinned",
		Summary:  "The chart's version range was replaced by the version that runs, so that the move upgrades nothing.",
		NextStep: "After `tender vendor` has written the lock file, put the range back in `tender-chart.yaml`.",
	}
	patchUnmatched = migration.Cause{
		Code:    "PatchMatchesNothing",
		Summary: "A patch or an image override matches nothing in the chart, so it has `optional: true`.",
		NextStep: "Correct or delete the entry in `tender-chart.yaml`, " +
			"unless it is for an object that the chart renders only in a cluster.",
	}
	crdShared = migration.Cause{
		Code:     "CRDShared",
		Summary:  "Two bundles had the same CRD. A patch now leaves it out of this chart, which waits for the other.",
		NextStep: "When you update the charts, update the bundle that has the CRD first.",
	}
	crdInTwoBundles = migration.Cause{
		Code:     "CRDInTwoBundles",
		Summary:  "The bundle has a CRD that another bundle has too, so it is a dry run.",
		NextStep: "Remove the CRD from one of the two bundles, and then remove `dryRun` from `channel.yaml`.",
	}
	checkFailed = migration.Cause{
		Code:     "CheckFailed",
		Summary:  "The bundle does not pass `tender check`, so it is a dry run.",
		NextStep: "Fix the error, and then remove the bundle's `dryRun` from `channel.yaml`.",
	}
	objectRepeated = migration.Cause{
		Code:    "ObjectRepeated",
		Summary: "A manifest repeats an object of the chart, which tender refuses. The bundle is a dry run.",
		NextStep: "Remove the manifest from `resources` in `tender-chart.yaml`. If the manifest's source came after " +
			"the chart, list it under `patches` instead. Then remove the bundle's `dryRun` from `channel.yaml`.",
	}
	chartMakesApps = migration.Cause{
		Code:    "ChartMakesApplications",
		Summary: "The chart makes Applications, which were not converted. Its bundle is a dry run.",
		NextStep: "Convert a dump, which has those Applications. Delete this bundle's folder and entry: " +
			"if tender pruned an Application, a running Argo CD could delete that app.",
	}
	onlyAtInstall = migration.Cause{
		Code:    "ObjectOnlyAtInstall",
		Summary: "The chart has this object only at an install, so the first update would prune it. It is a dry run.",
		NextStep: "Keep the object with an optional patch that adds the annotation `tender/prune: disabled`. " +
			"Then remove the bundle's `dryRun` from `channel.yaml`.",
	}
	invalidSettings = migration.Cause{
		Code:     "InvalidSettings",
		Summary:  "The bundle has a setting that tender refuses, so its entry in `channel.yaml` is a comment.",
		NextStep: "Correct the entry, and remove the comment signs.",
	}
	invalidValue = migration.Cause{
		Code:     "InvalidName",
		Summary:  "A channel cannot have a variable or a site with this name, so it was left out.",
		NextStep: "Choose another name. Add it to `channel.yaml`, and change the files that use it.",
	}
	dependencyCycle = migration.Cause{
		Code:     "DependencyCycle",
		Summary:  "A dependency was dropped, because bundles would wait for each other forever.",
		NextStep: "Check the order of these bundles under `dependsOn` in `channel.yaml`.",
	}
	needsKey = migration.Cause{
		Code:    "DecryptionKeyNeeded",
		Summary: "The bundle has files that are encrypted with SOPS. They were copied as they are.",
		NextStep: "On the site, save the age private key as `site.agekey` next to `config.yaml`. " +
			"tender does not support PGP or KMS keys.",
	}
)
