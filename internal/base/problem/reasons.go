package problem

// The values of a Problem's Reason.
const (
	// ReasonNoStatus is a NotReady for a custom resource on which no controller has reported. That may never end.
	ReasonNoStatus Reason = "NoStatus"
	// ReasonDiskFull is a StoreFailed because the disk is full.
	ReasonDiskFull Reason = "DiskFull"
	// ReasonQuotaFull is an ApplyFailed because a ResourceQuota is used up.
	ReasonQuotaFull Reason = "QuotaFull"
)

// Reason tells apart the causes that share a code.
type Reason string
