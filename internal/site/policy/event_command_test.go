package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

func outdated(s *store.State) { s.Check.Unrepaired = recorded(problem.StateOutdated) }

func commandRows() []transitionRow {
	hold := holdForAnHour()
	hasThreeObjects := func(s *store.State) { s.Check.Objects = 3 }
	return []transitionRow{
		{"a hold", nil, HoldChanged{Hold: hold}, asDurable, func(s *store.State) { s.Hold = hold }},
		{
			"a retry forgets the rejections, and still doubts a copy",
			func(s *store.State) {
				s.Rejected = store.Rejection{Release: v3, Reason: store.Refused}
				s.FinalRejection = store.Rejection{Release: v2, Reason: store.Failed}
				s.ClusterEvent.Code = problem.ClusterChanged
				s.IsCopy = true
			},
			RetryRequested{}, asDurable,
			func(s *store.State) {
				s.Rejected = store.Rejection{}
				s.FinalRejection = store.Rejection{}
				s.ClusterEvent = store.Problem{}
			},
		},
		{
			"a retry accepts an outdated state",
			func(s *store.State) {
				outdated(s)
				s.IsCopy = true
			},
			RetryRequested{}, asDurable,
			func(s *store.State) {
				s.IsCopy = false
				s.InventoryLost = true
			},
		},
		{
			"deletes are confirmed",
			func(s *store.State) { s.Rejected = store.Rejection{Release: v2, Reason: store.Refused} },
			DeletesConfirmed{LocalValues: "values"}, asDurable,
			func(s *store.State) {
				s.Rejected = store.Rejection{}
				s.Confirmed = "values"
			},
		},
		{
			"an uninstall forgets the releases, and keeps what guards against going back",
			func(s *store.State) {
				attemptingV2(s)
				hasThreeObjects(s)
				s.Past = []store.Running{{Release: v3}}
				s.Accepted = []store.AcceptedRevision{{Digest: "v2"}}
				s.Imported = "v2"
				s.Hold = hold
				s.User = "deployer"
				s.Provenance.Number = 7
				s.Images = store.Images{For: v2, DaemonSets: []string{"a"}}
			},
			UninstallBegan{Settings: newBundle("app"), DeletesData: true}, asDurable,
			func(s *store.State) {
				s.Good = store.Running{}
				s.Past = nil
				s.Attempt = store.Attempt{}
				s.Cluster = ""
				s.Check.Health = ""
				s.Images.For = NoRelease
				s.Rejected = store.Rejection{Release: v2, Reason: store.Removed}
				s.RemovesData = true
			},
		},
		{
			"an uninstall counts down", hasThreeObjects, ObjectsDeleted{IsUninstall: true, Left: 1}, asDurable,
			func(s *store.State) { s.Check.Objects = 1 },
		},
		{
			"a prune notes its last object", hasThreeObjects,
			ObjectsDeleted{Pruned: &apply.Entry{Name: "old"}}, asDurable,
			func(s *store.State) { s.Pruned = store.Entry{Name: "old"} },
		},
		{
			"a delete has held objects back", nil, DeleteEnded{Warnings: found(problem.PruneHeld)}, asObservation,
			func(s *store.State) { s.Check.Warnings = recorded(problem.PruneHeld) },
		},
	}
}

func TestAPruneNeedsAReleaseInPlaceAndACurrentState(t *testing.T) {
	assert.NoError(t, CheckPrune("app", syncedStateWith()))
	assert.Error(t, CheckPrune("app", syncedStateWith(attemptingV2)))
	assert.Error(t, CheckPrune("app", syncedStateWith(outdated)))
}
