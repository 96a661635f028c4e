package apply

import "context"

// Peers answers for the other bundles of the owner's site. Calls may overlap.
type Peers interface {
	// Poll asks the sources of the other bundles what they offer now. A sync calls it before it deletes anything.
	Poll(ctx context.Context)
	// Needs says whether another bundle wants the object or, for a Namespace or a CRD, has objects in it.
	Needs(ctx context.Context, id ID) Need
	// Claim says whether a bundle, which may be the owner's, still wants an object.
	Claim(ctx context.Context, bundle string, id ID) Claim
}

// Need is whether another bundle wants an object.
type Need struct {
	Kind NeedKind
	// Reason names that bundle, or says what is not known.
	Reason string
}

// NeedKind is the answer of a Need. Only NotNeeded lets a sync delete the object.
type NeedKind int

// The answers.
const (
	// MaybeNeeded means that some bundle's newest revision is not known.
	MaybeNeeded NeedKind = iota
	NotNeeded
	Needed
	// NeededByFailed means that a bundle's newest revision wants the object, and was rolled back.
	NeededByFailed
)

// Claim is whether a bundle still wants an object.
type Claim int

// The claims.
const (
	// UnknownPeer is a bundle that is not known here.
	UnknownPeer Claim = iota
	// Claimed is never overruled, not even by AdoptAll, since the two bundles would fight over the object.
	Claimed
	// Unclaimed lets any policy take the object over in place.
	Unclaimed
)
