package policy

import (
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/store"
)

// storage is how an event must be stored.
type storage string

const (
	asDurable     storage = "durable"
	asBestEffort  storage = "best effort"
	asObservation storage = "observation"
)

func storageOf(event Event, before store.State) storage {
	change, isChange := event.(Change)
	_, isObservation := event.(Observation)
	switch {
	case isChange == isObservation:
		return "neither, or both"
	case isObservation:
		return asObservation
	case change.MustBeDurable(before):
		return asDurable
	default:
		return asBestEffort
	}
}

// edit changes a state. It may be nil.
type edit func(s *store.State)

// transitionRow starts from a bundle that is synced at v1. given makes the state before the event,
// and want makes all the changes that the event should make to that state.
type transitionRow struct {
	name    string
	given   edit
	event   Event
	storage storage
	want    edit
}

func transitionRows() []transitionRow {
	return slices.Concat(
		checkpointRows(), syncRows(), rollbackRows(), clusterRows(), commandRows(), fetchRows(), imageRows(),
		appHoldRows(),
	)
}

func syncedStateWith(edits ...edit) store.State {
	state := syncedState(newBundle("app"))
	for _, edit := range edits {
		if edit != nil {
			edit(&state)
		}
	}
	return state
}

func TestTransition(t *testing.T) {
	for _, row := range transitionRows() {
		t.Run(row.name, func(t *testing.T) {
			before := syncedStateWith(row.given)
			after := Transition(before, row.event, noon)
			want := syncedStateWith(row.given, row.want)
			assert.JSONEq(t, mustJSON(withoutWording(want)), mustJSON(withoutWording(after)))
			assert.Equal(t, row.storage, storageOf(row.event, before))
			assert.Equal(t, syncedStateWith(row.given), before, "the state before has changed")
		})
	}
}

// withoutWording drops the messages that the policy itself writes.
func withoutWording(s store.State) store.State {
	s.ClusterEvent = store.Problem{Code: s.ClusterEvent.Code, Since: s.ClusterEvent.Since}
	s.Rejected.Problems = ProblemKeys(s.Rejected.Problems)
	s.Poll.Problems = ProblemKeys(s.Poll.Problems)
	return s
}

func TestEveryEventHasARowInTestTransition(t *testing.T) {
	var tested []string
	for _, row := range transitionRows() {
		tested = append(tested, reflect.TypeOf(row.event).Name())
	}
	for _, file := range parseSources(t, ".") {
		for _, declaration := range file.Decls {
			method, isFunc := declaration.(*ast.FuncDecl)
			if !isFunc || method.Name.Name != "applyTo" {
				continue
			}
			if types.ExprString(method.Type.Params.List[0].Type) == "*store.State" {
				assert.Contains(t, tested, types.ExprString(method.Recv.List[0].Type))
			}
		}
	}
}

func TestOnlyTimesAndWordingAreNoSubstance(t *testing.T) {
	given := func(s *store.State) { s.Check.Warnings = recorded(problem.PruneHeld) }
	for name, c := range map[string]struct {
		change edit
		want   bool
	}{
		"the time of a poll":  {func(s *store.State) { s.Poll.LastContact = noon }, false},
		"the time of a check": {func(s *store.State) { s.Check.At = noon }, false},
		"a message":           {func(s *store.State) { s.Check.Warnings[0].Message = "another" }, false},
		"a code":              {func(s *store.State) { s.Check.Warnings[0].Code = problem.Paused }, true},
		"an object":           {func(s *store.State) { s.Check.Warnings[0].Object = "another" }, true},
		"health":              {func(s *store.State) { s.Check.Health = string(apply.Degraded) }, true},
	} {
		assert.Equal(t, c.want, DiffersInSubstance(syncedStateWith(given), syncedStateWith(given, c.change)), name)
	}
}

func TestAProblemKeepsItsTimeAndAListItsLimit(t *testing.T) {
	later := noon.Add(time.Hour)
	old := recorded(problem.Paused, problem.PruneHeld)
	merged := MergeProblems(old, found(problem.Unhealthy, problem.Paused), later)
	assert.Equal(t, []string{problem.Unhealthy, problem.Paused}, codesOf(merged))
	assert.Equal(t, later, merged[0].Since)
	assert.Equal(t, noon, merged[1].Since)

	many := slices.Repeat(found(problem.Unhealthy), MaxProblems+5)
	assert.Len(t, MergeProblems(nil, many, noon), MaxProblems)
}

// After an upgrade, the stored problems have the wording of an earlier version of tender.
func TestNewWordingIsNoNewProblem(t *testing.T) {
	for _, c := range []struct {
		given edit
		event Event
	}{
		{
			func(s *store.State) { s.Poll.Problems = recorded(problem.SourceDenied) },
			Polled{Problems: reworded(problem.SourceDenied)},
		},
		{
			func(s *store.State) { s.Poll.Distrusted = recorded(problem.KeyWithdrawn) },
			SignaturesVerified{Problems: reworded(problem.KeyWithdrawn)},
		},
		{
			func(s *store.State) { s.Check.Warnings = recorded(problem.PruneHeld) },
			SyncEnded{
				Action: Action{Verb: Repair, Release: v1}, Outcome: OutcomeSucceeded,
				Warnings: reworded(problem.PruneHeld),
			},
		},
	} {
		before := syncedStateWith(c.given)
		after := Transition(before, c.event, noon.Add(time.Hour))
		assert.False(t, DiffersInSubstance(before, after), "%T causes a write", c.event)
		problems := slices.Concat(after.Poll.Problems, after.Poll.Distrusted, after.Check.Warnings)
		want := store.Problem{Code: problems[0].Code, Message: "new message", Hint: "new hint", Since: noon}
		assert.Equal(t, []store.Problem{want}, problems, "%T", c.event)
	}
}

func reworded(code string) []*problem.Problem {
	return []*problem.Problem{problem.New(code, "new message").WithHint("new hint")}
}
