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
