package migration

// Codes that both converters use, each with its own next step.
const (
	SourceMissing     = "SourceMissing"
	BuildFailed       = "BuildFailed"
	FieldNotConverted = "FieldNotConverted"
	OtherRevision     = "OtherRevision"
	ObjectInTwoApps   = "ObjectInTwoApps"
)

// Codes of the causes that tell the user to give variables to the sites. A site refuses the bundle until then.
const (
	VariablesMissing = "VariablesMissing"
	SiteNeedsValues  = "SiteNeedsValues"
)

// HelmMissing is the cause for a chart that had to be rendered.
var HelmMissing = Cause{
	Code:     "HelmMissing",
	Summary:  "The chart was not rendered or checked, because Helm is not on the PATH.",
	NextStep: "Install Helm 3.13 or later, and convert again.",
}

// ChartMakesFluxObjects is the cause for a chart that is known to render Flux's apps, from the input or from a render.
var ChartMakesFluxObjects = Cause{
	Code:    "ChartMakesFluxObjects",
	Summary: "The chart renders Kustomizations or HelmReleases, which do nothing without Flux.",
	NextStep: "Convert a dump, which has those apps. Then delete this bundle, or patch Flux's objects out of it. " +
		"When `tender diff` shows only changes that you expect, remove the bundle's dryRun.",
}
