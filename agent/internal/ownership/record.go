// Package ownership tells which bundles of a cluster have or want an object.
//
// It does no I/O. Package peers puts a Record for each bundle into the cluster's one Index.
package ownership

import (
	"strings"

	"github.com/tender-edge/tender/apply"
)

// Record is what one bundle has and wants.
type Record struct {
	// Bundle is its name.
	Bundle string
	// IsOrphan says that the bundle has left the config, and IsRemoved that a channel uninstalls it.
	IsOrphan, IsRemoved bool
	Inventory           []apply.Entry
	// Running has the objects of its good release.
	Running []apply.ID
	// Next has the objects of its newest revision, if that is not in place. NextStage says why it is not.
	Next      []apply.ID
	NextStage Stage
	// Unknown, if set, is why the bundle may want objects that are in none of these lists.
	Unknown string
	// IsUnreadable says that the store could not give the inventory. Unknown is set then too.
	IsUnreadable bool
}

// Stage is how far a bundle's newest revision has come.
type Stage int

// The stages.
const (
	// InPlace means that there is no newer revision than the one that runs.
	InPlace Stage = iota
	// Coming is a revision that waits for a gate, or is being applied.
	Coming
	// Refused is a revision that cannot start now, and is tried again.
	Refused
	// RolledBack is a revision that was taken back.
	RolledBack
	// Staged is the revision of a rollout that has not reached this site.
	Staged
)

// interest is a set of the ways in which a bundle cares about an object.
type interest uint8

const (
	// recorded is an object in the inventory that is not stale.
	recorded interest = 1 << iota
	// needed is an object that runs or is about to.
	needed
	// wanted is an object of the release that the bundle is heading for.
	wanted
	// awaited is an object of a revision that is tried without anybody asking.
	awaited
	// wishedFor is an object of a revision that was rolled back, or is staged.
	wishedFor
	// inhabited is a Namespace or CRD that has objects of the bundle.
	inhabited
)

// interests returns the bundle's interest in each object, and in each object's Namespace and CRD.
func (r Record) interests() map[apply.ID]interest {
	all := map[apply.ID]interest{}
	add := func(ids []apply.ID, inObject, inParents interest) {
		for _, id := range ids {
			all[namespaceID(id.Namespace)] |= inParents
			all[groupID(id.Group)] |= inParents
			all[id] |= inObject
			// Only the cluster knows whether a kind has a namespace.
			id.Namespace = ""
			all[id] |= inObject
		}
	}

	// A bundle gives up nothing of what runs until its next revision is on its way.
	running := needed | wanted
	switch {
	case r.NextStage == Coming && r.IsRemoved:
		running = needed
		add(r.Next, needed|wanted, inhabited)
	case r.NextStage == Coming:
		running = needed
		add(r.Next, needed|wanted|awaited, inhabited|awaited)
	case r.IsRemoved:
	case r.NextStage == Refused:
		add(r.Next, awaited, awaited)
	default:
		add(r.Next, wishedFor, wishedFor)
	}
	// The inventory alone is not enough, because an attempt, a move or a lost store changes it.
	add(r.Running, running, inhabited)

	for _, entry := range r.Inventory {
		all[definitionID(entry.Resource+"."+entry.Group)] |= inhabited
		if !entry.Hook {
			all[namespaceID(entry.Namespace)] |= inhabited
		}
		switch {
		case entry.Stale:
		case r.IsOrphan && !r.IsRemoved:
			all[entry.ID()] |= recorded
		case entry.Hook:
			all[entry.ID()] |= recorded | needed | wanted
		default:
			all[entry.ID()] |= recorded | running
		}
	}
	return all
}

func namespaceID(name string) apply.ID { return apply.ID{Kind: "Namespace", Name: name} }

func definitionID(name string) apply.ID {
	return apply.ID{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: name}
}

// groupID stands for every CRD of an API group. A manifest names a kind, and a CRD's name has the plural.
func groupID(group string) apply.ID { return definitionID("." + group) }

// keysOf returns the keys under which the Index has the interests in an object.
func keysOf(id apply.ID) []apply.ID {
	if id != definitionID(id.Name) {
		return []apply.ID{id}
	}
	_, group, _ := strings.Cut(id.Name, ".")
	return []apply.ID{id, groupID(group)}
}
