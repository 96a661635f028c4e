package policy

import (
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

func neverInstalled(s *store.State) { s.Good = store.Running{} }

func clusterRows() []transitionRow {
	rebuilt := ClusterRebuilt{UID: "uid-2"}
	rebuild := func(s *store.State) {
		s.ClusterEvent = store.Problem{Code: problem.ClusterChanged, Since: noon}
		s.Cluster = "uid-2"
		s.InventoryLost = true
		s.Check = store.Check{}
	}
	reinstall := func(s *store.State) {
		rebuild(s)
		s.IsReinstalling = true
	}
	hasPruned := func(s *store.State) { s.Pruned = store.Entry{Name: "old"} }
	restored := store.Problem{Code: problem.ClusterRestored, Since: noon}

	return []transitionRow{
		{
			"an outage makes health unknown",
			func(s *store.State) { s.Check.Unhealthy = recorded(problem.NotReady) },
			OutageBegan{Problems: found(problem.ClusterUnreachable)}, asObservation,
			func(s *store.State) {
				s.Check = store.Check{Health: string(apply.Unknown), Outage: recorded(problem.ClusterUnreachable)}
			},
		},
		{
			"the end of an outage says nothing about health",
			func(s *store.State) {
				s.Check = store.Check{Health: string(apply.Unknown), Outage: recorded(problem.ClusterUnreachable)}
			},
			OutageEnded{}, asObservation,
			func(s *store.State) { s.Check.Outage = nil },
		},
		{
			"a bundle with objects keeps its cluster's UID", nil, ClusterNamed{Name: "edge"}, asBestEffort,
			func(s *store.State) { s.ClusterName = "edge" },
		},
		{
			"a bundle with no objects may move", neverInstalled, ClusterNamed{Name: "edge"}, asBestEffort,
			func(s *store.State) {
				s.ClusterName = "edge"
				s.Cluster = ""
			},
		},
		{
			"a rebuilt cluster gets the good release",
			func(s *store.State) {
				hasPruned(s)
				s.IsCopy = true
				s.Good.ForwardOnly = true
			},
			rebuilt, asBestEffort,
			func(s *store.State) {
				reinstall(s)
				s.Pruned = store.Entry{}
				s.IsCopy = false
				s.Attempt = store.Attempt{Release: v1, ForwardOnly: true}
			},
		},
		{
			"a rebuilt cluster turns a rollback into an install",
			func(s *store.State) { s.Attempt = store.Attempt{Release: v1, Rollback: true} },
			rebuilt, asBestEffort,
			func(s *store.State) {
				reinstall(s)
				s.Attempt.Rollback = false
			},
		},
		{"a rebuilt cluster gets the release that had begun", attemptingV2, rebuilt, asBestEffort, reinstall},
		{"a rebuilt cluster had no release", neverInstalled, rebuilt, asBestEffort, rebuild},
		{
			"a cluster is restored", hasPruned, ClusterRestored{}, asObservation,
			func(s *store.State) { s.ClusterEvent = restored },
		},
		{
			"a restore has brought pruned objects back", hasPruned,
			ClusterRestored{HasPrunedObjects: true}, asObservation,
			func(s *store.State) {
				s.ClusterEvent = restored
				s.Pruned = store.Entry{}
				s.InventoryLost = true
			},
		},
		{"the state folder is a copy", nil, CopyDetected{}, asBestEffort, func(s *store.State) { s.IsCopy = true }},
		{"a copy does not matter to a bundle with no objects", neverInstalled, CopyDetected{}, asBestEffort, nil},
	}
}
