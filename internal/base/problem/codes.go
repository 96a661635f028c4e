package problem

// The source gave no revision. What is stored keeps running.
const (
	SourceUnreachable = "SourceUnreachable"
	SourceDenied      = "SourceDenied"
	SourceNotFound    = "SourceNotFound"
)

// The source offers a revision that must not be accepted.
const (
	Unsigned        = "Unsigned"
	Untrusted       = "Untrusted"
	WrongName       = "WrongName"
	DigestMismatch  = "DigestMismatch"
	InvalidArtifact = "InvalidArtifact"
	Downgrade       = "Downgrade"
)

// A channel, one of its entries, or a list of keys must not be accepted.
const (
	Replayed       = "Replayed"
	WrongAddress   = "WrongAddress"
	InvalidChannel = "InvalidChannel"
	UpgradeNeeded  = "UpgradeNeeded"
)

// A file cannot be imported.
const (
	WrongPlatform      = "WrongPlatform"
	RuntimeUnreachable = "RuntimeUnreachable"
)

// A verified revision cannot be applied.
const (
	InvalidManifest   = "InvalidManifest"
	InvalidVariable   = "InvalidVariable"
	DecryptionFailed  = "DecryptionFailed"
	RenderFailed      = "RenderFailed"
	RenderLimit       = "RenderLimit"
	EmptyBundle       = "EmptyBundle"
	DuplicateObject   = "DuplicateObject"
	UnknownKind       = "UnknownKind"
	MissingNamespace  = "MissingNamespace"
	OwnershipConflict = "OwnershipConflict"
	InvalidObject     = "InvalidObject"
	Forbidden         = "Forbidden"
	ApplyFailed       = "ApplyFailed"
	HookFailed        = "HookFailed"
	ImageUnavailable  = "ImageUnavailable"
	ImageMissing      = "ImageMissing"
	RolledBack        = "RolledBack"
	Unhealthy         = "Unhealthy"
)

// The site or its cluster is at fault, not the revision.
const (
	ClusterUnreachable = "ClusterUnreachable"
	WrongCluster       = "WrongCluster"
	InvalidConfig      = "InvalidConfig"
	StoreFailed        = "StoreFailed"
	StateOutdated      = "StateOutdated"
	InternalError      = "InternalError"
	NodeUnavailable    = "NodeUnavailable"
	HealthUnknown      = "HealthUnknown"
)

// IsStall reports whether a revision that ended with the code is not at fault, and is tried again.
func IsStall(code string) bool {
	return code == ImageUnavailable || code == NodeUnavailable || code == HealthUnknown
}

// Warnings: the bundle is in sync, but a person should know.
const (
	NotReady      = "NotReady"
	Autoscaled    = "Autoscaled"
	Paused        = "Paused"
	Drifted       = "Drifted"
	DriftReturns  = "DriftReturns"
	NotRolledBack = "NotRolledBack"
	ConfigChanged = "ConfigChanged"
	ListenFailed  = "ListenFailed"
	PruneHeld     = "PruneHeld"
	PrunePending  = "PrunePending"
	PruneFailed   = "PruneFailed"
	Unverified    = "Unverified"
	Orphaned      = "Orphaned"
	KeyWithdrawn  = "KeyWithdrawn"
	StoreRebuilt  = "StoreRebuilt"
	ClockUnset    = "ClockUnset"
	Overridden    = "Overridden"
	RolloutHalted = "RolloutHalted"
	ReportFailed  = "ReportFailed"
	ImportRefused = "ImportRefused"
	AlwaysPulled  = "AlwaysPulled"
	NoAddress     = "NoAddress"
	ClaimGrown    = "ClaimGrown"
	RolloutPaused = "RolloutPaused"

	AppHoldIgnored = "AppHoldIgnored"
	ChannelStale   = "ChannelStale"

	ClusterChanged  = "ClusterChanged"
	ClusterRestored = "ClusterRestored"
)
