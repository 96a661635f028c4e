package apply

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Request is one wanted state and how to reach it.
type Request struct {
	Owner     Owner
	Mode      Mode
	Manifests []Manifest
	// Inventory is what Save got last, or nil the first time.
	Inventory []Entry
	// Save must make the checkpoint durable before it returns. An error stops the sync.
	Save func(Checkpoint) error
	// OnEvent, if set, hears of each object as it goes. Calls do not overlap.
	OnEvent func(Event)

	// Namespace is for objects that name none. Default: "default".
	Namespace string
	// CreateNamespace makes Namespace if it is missing. It is never pruned.
	CreateNamespace bool
	Policy          Policy

	// Wait holds the sync, and so pruning, until every object is healthy.
	Wait bool
	// Timeout bounds that wait. Default: 5 minutes.
	Timeout time.Duration

	// Prune deletes what is in the inventory and no longer wanted.
	Prune bool
	// PruneTimeout bounds the wait for deleted objects to go. Default: 2 minutes.
	PruneTimeout time.Duration
	// PrunePropagation defaults to background.
	PrunePropagation metav1.DeletionPropagation
	// MaxPrune holds back a sync's deletes when they are more. Default: 50%.
	MaxPrune *Limit
}

// Owner names whose objects these are. It is written on each as SITE/BUNDLE.
type Owner struct {
	Site, Bundle string
}

// Manifest is one object.
type Manifest struct {
	// Origin tells people where it came from, such as "app.yaml:12".
	Origin string
	JSON   []byte
}

// Mode says what the manifests are to the cluster.
type Mode int

// The modes.
const (
	// Update replaces something that runs, so changed objects are dry-run first.
	Update Mode = iota
	// Install has nothing to protect, and skips the dry run.
	Install
	// Repair sends manifests that were applied before. It does not wait for
	// health, and an object that fails does not hold up the others.
	Repair
)

// Policy says which existing objects a sync may take as its own.
type Policy int

// The policies, as in cli-utils.
const (
	// AdoptIfNoInventory takes objects that no bundle, Flux, Argo CD or Helm claims.
	AdoptIfNoInventory Policy = iota
	// MustMatch takes none.
	MustMatch
	// AdoptAll takes any.
	AdoptAll
)

// Limit is a number of objects, or a share of those that were running.
type Limit struct {
	Max     int
	Percent bool
}

// A share says little about a small bundle.
const smallPrune = 20

func (l Limit) exceeded(count, among int) bool {
	if !l.Percent {
		return count > l.Max
	}
	return l.Max < 100 && count > smallPrune && count*100 > l.Max*among
}

func (l Limit) String() string {
	if l.Percent {
		return fmt.Sprintf("%d%%", l.Max)
	}
	return fmt.Sprint(l.Max)
}

func (req Request) check() error {
	switch {
	case req.Owner.Site == "" || len(validation.IsDNS1123Label(req.Owner.Bundle)) > 0:
		return errors.New("apply: Owner needs a Site, and a Bundle that is a DNS label")
	case req.Save == nil:
		return errors.New("apply: Save is required, or objects could be left with no record")
	default:
		return nil
	}
}

func (req Request) withDefaults() Request {
	req.Namespace = cmp.Or(req.Namespace, metav1.NamespaceDefault)
	req.Timeout = cmp.Or(req.Timeout, 5*time.Minute)
	req.PruneTimeout = cmp.Or(req.PruneTimeout, 2*time.Minute)
	req.PrunePropagation = cmp.Or(req.PrunePropagation, metav1.DeletePropagationBackground)
	req.MaxPrune = cmp.Or(req.MaxPrune, &Limit{Max: 50, Percent: true})
	return req
}
