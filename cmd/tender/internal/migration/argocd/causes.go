package argocd

import "github.com/tender-edge/tender/cmd/tender/internal/migration"

// These causes leave an app with no bundle.
var (
	sourceMissing = migration.Cause{
		Code:     migration.SourceMissing,
		Summary:  "The app's repository is not on this machine.",
		NextStep: "Check out the revision that Argo CD has synced, and convert again with --checkout URL=DIR.",
	}
	unreadable = migration.Cause{
		Code:     migration.BuildFailed,
		Summary:  "tender cannot read the app or its files.",
		NextStep: "Fix what is named, or check out the revision that Argo CD has synced. Then convert again.",
	}
	needsTool = migration.Cause{
		Code:    "NeedsOtherTool",
		Summary: "The app needs jsonnet, a plugin, or files from the network.",
		NextStep: "Render the app in CI and publish the result with `tender push -`. " +
			"For a remote base, you can instead run `kustomize localize` and convert again.",
	}
	notExpanded = migration.Cause{
		Code:    "ApplicationsUnknown",
		Summary: "tender cannot work out which Applications this makes.",
		NextStep: "Convert a dump, which has them: " +
			"`kubectl get applications.argoproj.io,applicationsets -A -o yaml`. Add --checkout for each repository.",
	}
	argoCDItself = migration.Cause{
		Code:    "ArgoCDItself",
		Summary: "The app installs Argo CD, so it is left out.",
		NextStep: "Uninstall Argo CD after all other apps have moved. " +
			"If the app has other objects that you need, put them in a bundle.",
	}
	noObjects = migration.Cause{
		Code:     "NoObjects",
		Summary:  "The app's sources have no objects, so it gets no bundle.",
		NextStep: "If Argo CD shows objects for the app, check out its revision and submodules, and convert again.",
	}
	notReached = migration.Cause{
		Code:     "NotInAnyApplication",
		Summary:  "No Application in the input deploys these files.",
		NextStep: "If Argo CD deploys them, convert the folder with their root Application, or a dump.",
	}
)

// These causes make an app's bundles dry runs.
var (
	fieldNotConverted = migration.Cause{
		Code:    migration.FieldNotConverted,
		Summary: "A field is not carried over, so the bundle is a dry run.",
		NextStep: "Run `tender diff` on a site. Make up for each difference in the bundle or under ignoreFields, " +
			"and then remove dryRun.",
	}
	mayDiffer = migration.Cause{
		Code:     "RenderMayDiffer",
		Summary:  "tender may render other objects than Argo CD did, so the bundle is a dry run.",
		NextStep: "Run `tender diff` on a site. Correct the bundle until nothing differs, and then remove dryRun.",
	}
	manualSync = migration.Cause{
		Code:    "ManualSync",
		Summary: "Argo CD does not sync the app by itself, so its bundles and those of its children are dry runs.",
		NextStep: "The cluster may be behind Git. Run `tender diff` on a site, and remove dryRun if you want the " +
			"changes. Or convert a dump, which tells whether the app is synced.",
	}
	sharedObject = migration.Cause{
		Code:     migration.ObjectInTwoApps,
		Summary:  "Two apps have the same object, so the second bundle is a dry run.",
		NextStep: "An object can belong to only one bundle. Delete it from one of the two, and remove dryRun.",
	}
	definedTwice = migration.Cause{
		Code:     "ApplicationDefinedTwice",
		Summary:  "Two different apps have this name, and the first one is converted as a dry run.",
		NextStep: "Convert the folder of one cluster at a time, or convert a dump.",
	}
)

// The causes below make a bundle a dry run only in some cases, or never.
var (
	checkoutAssumed = migration.Cause{
		Code:     "CheckoutAssumed",
		Summary:  "The source's checkout stands in for a repository with another URL.",
		NextStep: "Convert again with --checkout URL=DIR, to confirm this or to name the right folder.",
	}
	revisionUnconfirmed = migration.Cause{
		Code:    migration.OtherRevision,
		Summary: "The app's targetRevision may not be what is checked out.",
		NextStep: "If it is not, check out that revision and convert again. " +
			"If it is, remove dryRun from the bundle where it is set.",
	}
	settingNotConverted = migration.Cause{
		Code:     "ArgoCDSettingNotConverted",
		Summary:  "A setting of Argo CD is not carried over.",
		NextStep: "Do what the note says, if you still need the setting.",
	}
	siteSetup = migration.Cause{
		Code:     migration.SiteNeedsValues,
		Summary:  "The input lacks a name or a value that the sites need.",
		NextStep: "Set the name as site in the site's config. Set a variable under sites in the channel file.",
	}
)
