package policy

import (
	"slices"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// ImagesChecked opens or closes the gate for the images of the next release.
type ImagesChecked struct {
	observation
	Next store.Release
	// Missing are those images of Next that some node does not have.
	Missing  []apply.MissingImage
	Warnings []*problem.Problem
}

func (e ImagesChecked) applyTo(state *store.State, now time.Time) {
	images := store.Images{
		For:        e.Next,
		DaemonSets: state.Images.DaemonSets,
		Problems:   MergeProblems(state.Images.Problems, e.Warnings, now),
	}
	for _, missing := range e.Missing {
		images.Missing = append(images.Missing, missing.Image)
		images.Deferred = images.Deferred || missing.Cause == apply.ImageDeferred
		images.Blocked = images.Blocked || missing.Cause == apply.ImageBlocked
	}
	state.Images = images

	// The kubelet does not always repeat why it backs off, so a refusal stands until all images have come.
	rejected := state.Rejected
	wasRefusedForImage := len(rejected.Problems) > 0 && rejected.Problems[0].Code == problem.ImageMissing
	if rejected.Release == e.Next && wasRefusedForImage && len(e.Missing) == 0 {
		state.Rejected = store.Rejection{}
	}
}

// PrefetchFailed is a check of the images that could not be made.
// It is no outage, which would come first each time and so hold back a rollback.
type PrefetchFailed struct {
	observation
	Problems []*problem.Problem
}

func (e PrefetchFailed) applyTo(state *store.State, now time.Time) {
	state.Images.Problems = MergeProblems(state.Images.Problems, e.Problems, now)
}

// DaemonSetsChanged records the DaemonSets that keep the bundle's images on the nodes.
type DaemonSetsChanged struct {
	bestEffort
	DaemonSets []string
}

func (e DaemonSetsChanged) applyTo(state *store.State, _ time.Time) {
	state.Images.DaemonSets = e.DaemonSets
}

// DaemonSetsInherited records the DaemonSets of a bundle that is gone, so that the next prefetch deletes them.
type DaemonSetsInherited struct {
	observation
	DaemonSets []string
}

func (e DaemonSetsInherited) applyTo(state *store.State, _ time.Time) {
	state.Images.DaemonSets = slices.Concat(state.Images.DaemonSets, e.DaemonSets)
}
