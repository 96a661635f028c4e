package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/fieldpath"
)

// Request is one wanted state and how to reach it.
type Request struct {
	Owner     Owner
	Mode      Mode
	Manifests []Manifest
	// Inventory is what Save got last, or nil the first time.
	Inventory []Entry
	// Incomplete says that Inventory has lost entries. A Sync, or a Delete of all, then
	// looks for them among the live objects. A Sync does not delete the objects that it finds.
	Incomplete bool
	// InventoryCheck says how far Inventory may be older than the cluster, as after a restore from a backup.
	InventoryCheck InventoryCheck
	// OnlyIfAbsent has a Sync return ErrPresent, and write nothing, if any of the owner's objects exists.
	OnlyIfAbsent bool
	// StopForLocalDrops has a Sync write nothing if it would have to hold the delete of an entry that is
	// DroppedLocally.
	StopForLocalDrops bool
	// Role says which objects a Repair takes, while a sync is unfinished.
	Role Role
	// Previous is the Receipt of the sync that put the running objects in place.
	Previous string
	// Save must make the checkpoint durable before it returns. An error stops the sync.
	Save func(Checkpoint) error
	// Repairer, if set, repairs drift while a sync waits.
	Repairer Repairer
	// OnEvent, if set, is called each time that an object gets an Outcome. Calls do not overlap.
	OnEvent func(Event)
	// Secrets are masked in diffs, as the data of a Secret always is.
	// A message from the cluster that may quote one of them is replaced by a summary.
	Secrets []string
	// DryRun reports what would happen. It changes nothing, and does not call Save.
	DryRun DryRun

	// As is a user to impersonate, such as system:serviceaccount:shop:deployer.
	As string
	// Namespace is for objects that name none. Default: "default".
	Namespace string
	// CreateNamespace creates Namespace if it is missing. That Namespace is never pruned.
	CreateNamespace bool
	Policy          Policy
	// Peers, if set, lets objects move between the bundles of a site.
	Peers Peers

	// Watch, if set, saves the requests for objects that it has seen unchanged.
	// Without it every object is read from the server, which also finds what a watch cannot.
	Watch *Watch
	// Drift says what a sync in Repair mode does about drift.
	Drift Drift
	// IgnoreFields are left to other field managers.
	IgnoreFields []FieldRule

	// Wait holds the sync, and so pruning, until every object is healthy. Hooks,
	// waves and depends-on are waited for in any case.
	Wait bool
	// Timeout bounds each wait. Default: 5 minutes.
	Timeout time.Duration
	// HealthyFor is how long new or changed workloads must stay healthy.
	HealthyFor   time.Duration
	HealthChecks []HealthCheck
	// FirstTriedAt, if set, is when an earlier try of the manifests began. A node
	// that has gone down since then may have done so because of those manifests.
	FirstTriedAt time.Time
	// HasImage, if set, asks an image's own registry, and not a mirror, after a node has not found the
	// image. It returns false only for a 404, which makes the sync Failed; with an error it is Stalled.
	HasImage func(ctx context.Context, image string) (bool, error)
	// GatherEvidence has a sync whose wait fails or stalls fill in Result.Evidence. That takes up to ten seconds.
	GatherEvidence bool

	// Prune deletes what is in the inventory and no longer wanted.
	Prune bool
	// PruneTimeout bounds the wait for deleted objects to go. Default: 2 minutes.
	PruneTimeout time.Duration
	// PrunePropagation defaults to background.
	PrunePropagation metav1.DeletionPropagation
	// MaxPrune holds back a sync's deletes when there are more than this. Default: 50%.
	MaxPrune *Limit
}

// Repairer repairs drift while a sync waits for health, a hook or a kind.
type Repairer interface {
	// Drifted has a value when Repair may have something to do.
	Drifted() <-chan struct{}
	// Repair gets the sync's inventory. It returns the inventory that it has saved, or nil if it has saved none.
	// It must return at once if nothing has drifted. It may use the Roles of an unfinished sync.
	Repair(ctx context.Context, inventory func() []Entry) ([]Entry, error)
}

// Drift is a way to deal with objects that somebody has changed or deleted. It does not
// affect new manifests or a rollback, which are always applied whole.
type Drift int

// The ways to deal with drift.
const (
	// RepairDrift also removes the fields that were added with kubectl.
	RepairDrift Drift = iota
	// ReportDrift gives such an object the action Drifted.
	ReportDrift
	// IgnoreDrift skips such an object.
	IgnoreDrift
)

// FieldRule names fields that are set when an object is created, and never after that.
type FieldRule struct {
	// Each of these that is set must match.
	Group, Kind, Namespace, Name string
	// Paths are JSON pointers, or dotted as in spec.containers[name=app].image.
	Paths []string
}

func (r FieldRule) matches(id ID) bool {
	return cmp.Or(r.Group, id.Group) == id.Group &&
		cmp.Or(r.Kind, id.Kind) == id.Kind &&
		cmp.Or(r.Namespace, id.Namespace) == id.Namespace &&
		cmp.Or(r.Name, id.Name) == id.Name
}

// DryRun says whether a call only reports what it would do.
type DryRun int

// The kinds of dry run.
const (
	NoDryRun DryRun = iota
	// ClientDryRun only reads from the cluster.
	ClientDryRun
	// ServerDryRun also has the API server check each write.
	ServerDryRun
)

// HealthCheck says when the objects of a kind are healthy, in place of the
// built-in rules. With both Condition and Field, both must hold.
type HealthCheck struct {
	// Group may be empty, for any group.
	Group, Kind string
	// Condition must be True. FailedCondition being True fails the sync at once.
	Condition, FailedCondition string
	// Field is a dotted path, such as status.phase. Its value must be one of
	// Healthy, and one of Failed fails the sync at once.
	Field           string
	Healthy, Failed []string
}

// Owner names whose objects these are. It is written on each as SITE/BUNDLE.
type Owner struct {
	Site, Bundle string
}

// Manifest is one object.
type Manifest struct {
	// Origin tells people where the manifest came from, such as "app.yaml:12".
	Origin string
	JSON   []byte
	// IsFromChart has the manifest read as loosely as Helm would: an unknown value
	// of an annotation only gives a warning, and an identical repeat is skipped.
	IsFromChart bool
}

// Mode says what the manifests are to the cluster.
type Mode int

// The modes.
const (
	// Update replaces something that runs, so changed objects are dry-run first.
	Update Mode = iota
	// Install has nothing to protect, and skips the dry run. It turns into an
	// Update if the cluster shows that the owner has installed objects before.
	Install
	// Repair sends manifests that were applied before. It runs no hooks, waits for
	// nothing, and an object that fails does not hold up the others.
	Repair
	// Rollback is a Repair to manifests that ran before the last sync. It leaves
	// CRDs and Jobs as they are, deletes what a failed sync created even without Prune,
	// and releases what that sync adopted. It runs Helm's rollback hooks. It waits for
	// health only if it has more to delete, or a post-rollback hook.
	Rollback
)

// isNewRevision reports whether the manifests are new to the cluster.
func (m Mode) isNewRevision() bool { return m == Update || m == Install }

func (m Mode) event() plan.Event {
	switch m {
	case Install:
		return plan.Install
	case Rollback:
		return plan.Rollback
	default:
		return plan.Upgrade
	}
}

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

// Limit is a number of objects, or a percentage of those that were running.
type Limit struct {
	Max     int
	Percent bool
}

// smallPrune is the most deletes that no percentage holds back. A percentage says little about a small bundle.
const smallPrune = 20

func (l Limit) isExceeded(count, running int) bool {
	if !l.Percent {
		return count > l.Max
	}
	return l.Max < 100 && count > smallPrune && int64(count)*100 > int64(l.Max)*int64(running)
}

func (l Limit) String() string {
	if l.Percent {
		return fmt.Sprintf("%d%%", l.Max)
	}
	return fmt.Sprint(l.Max)
}

func (req Request) validate() error {
	if req.Owner.Site == "" || len(validation.IsDNS1123Label(req.Owner.Bundle)) > 0 {
		return errors.New("apply: Owner.Site must be set, and Owner.Bundle must be a DNS label")
	}
	for _, rule := range req.IgnoreFields {
		for _, path := range rule.Paths {
			if _, err := fieldpath.Parse(path); err != nil {
				return fmt.Errorf("apply: invalid path %q in IgnoreFields: %w", path, err)
			}
		}
	}
	return nil
}

func (req Request) withDefaults() Request {
	req.Namespace = cmp.Or(req.Namespace, metav1.NamespaceDefault)
	req.Timeout = cmp.Or(req.Timeout, 5*time.Minute)
	req.PruneTimeout = cmp.Or(req.PruneTimeout, 2*time.Minute)
	req.PrunePropagation = cmp.Or(req.PrunePropagation, metav1.DeletePropagationBackground)
	req.MaxPrune = cmp.Or(req.MaxPrune, &Limit{Max: 50, Percent: true})
	return req
}
