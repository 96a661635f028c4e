package prune

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
	"github.com/tender-edge/tender/internal/base/problem"
)

var (
	yes = Fact{Answer: Yes}
	no  = Fact{Answer: No}
)

// deletable returns the facts of an object that has no reason to stay.
func deletable() Facts { return Facts{Exists: yes, Wanted: no, GrantsAccess: no, OwnsData: no} }

func TestWhatBecomesOfAStaleObject(t *testing.T) {
	var (
		sync       = Consent{Prune: true}
		rollback   = Consent{Prune: true, Rollback: true}
		makingWay  = Consent{Prune: true, Rollback: true, MakesWay: true}
		remove     = Consent{Requested: true, Uninstall: true}
		removeData = Consent{Requested: true, Uninstall: true, Data: true}
		confirm    = Consent{Requested: true, Data: true, OverrideBundles: true}
	)
	type changes []func(*Facts)
	var (
		stillNeeded    = func(f *Facts) { f.StillNeeded = "why" }
		created        = func(f *Facts) { f.Created = true }
		wanted         = func(f *Facts) { f.Wanted = yes }
		maybeWanted    = func(f *Facts) { f.Wanted = Fact{} }
		byFailed       = func(f *Facts) { f.WantedByFailed = true }
		ownsData       = func(f *Facts) { f.OwnsData = yes }
		optedIn        = func(f *Facts) { f.OptedIn = true }
		abandoned      = func(f *Facts) { f.Protection = plan.Abandon }
		parentGoing    = func(f *Facts) { f.ParentGoing = true }
		droppedLocally = func(f *Facts) { f.DroppedLocally = true }
		regenerated    = func(f *Facts) { f.Regenerated = true }
	)
	const (
		held    = problem.PruneHeld
		failed  = problem.PruneFailed
		pending = problem.PrunePending
	)
	for name, c := range map[string]struct {
		changes changes
		consent Consent
		action  Action
		code    string
	}{
		"no reason to stay":              {nil, sync, Delete, ""},
		"pruning is off":                 {nil, Consent{}, Hold, ""},
		"pruning is off, in a rollback":  {changes{created}, Consent{Rollback: true}, Delete, ""},
		"not among those confirmed":      {nil, Consent{Requested: true, Unlisted: true}, Hold, held},
		"old pods use it":                {changes{stillNeeded}, sync, Hold, held},
		"old pods use it, but confirmed": {changes{stillNeeded}, confirm, Delete, ""},

		"unreadable":           {changes{func(f *Facts) { f.Exists = Fact{} }}, confirm, Retry, failed},
		"gone":                 {changes{func(f *Facts) { f.Exists = no }}, sync, Forget, ""},
		"somebody else's":      {changes{func(f *Facts) { f.NotOurs = "moved" }}, confirm, Forget, ""},
		"terminating":          {changes{func(f *Facts) { f.Terminating = true }}, sync, Await, pending},
		"adopted, rolled back": {changes{func(f *Facts) { f.Adopted = true }}, rollback, Unmark, ""},

		"wanted by another bundle":                  {changes{wanted}, confirm, Hold, held},
		"wanted, and in a rollback's way":           {changes{wanted}, makingWay, Hold, held},
		"wanted by a failed release":                {changes{wanted, byFailed}, sync, Hold, held},
		"wanted by a failed release, but confirmed": {changes{wanted, byFailed}, confirm, Delete, ""},
		"maybe wanted":                              {changes{maybeWanted}, sync, Hold, held},
		"maybe wanted, in a rollback":               {changes{maybeWanted}, rollback, Hold, held},
		"maybe wanted, in a removal":                {changes{maybeWanted}, removeData, Hold, held},
		"maybe wanted, but confirmed":               {changes{maybeWanted}, confirm, Delete, ""},
		"maybe wanted, but a rollback undoes it":    {changes{maybeWanted, created}, rollback, Delete, ""},
		"maybe wanted, but in a rollback's way":     {changes{maybeWanted}, makingWay, Delete, ""},

		"tender needs it":        {changes{func(f *Facts) { f.GrantsAccess = yes }}, confirm, Hold, held},
		"tender may need it":     {changes{func(f *Facts) { f.GrantsAccess = Fact{} }}, confirm, Retry, failed},
		"kept objects are in it": {changes{func(f *Facts) { f.HoldsKept = true }}, confirm, Hold, held},

		"owns claims":                           {changes{ownsData}, sync, Hold, held},
		"owns claims, in a removal":             {changes{ownsData}, remove, Hold, held},
		"owns claims, in a removal with data":   {changes{ownsData}, removeData, Delete, ""},
		"owns claims, but has opted in":         {changes{ownsData, optedIn}, sync, Delete, ""},
		"abandoned":                             {changes{abandoned}, confirm, Unmark, ""},
		"abandoned, and its Namespace is stale": {changes{abandoned, parentGoing}, sync, Hold, ""},
		"dropped by a local file":               {changes{droppedLocally}, sync, Hold, held},
		"dropped by a local file, but renamed":  {changes{droppedLocally, regenerated}, sync, Delete, ""},

		"may own claims":      {changes{func(f *Facts) { f.OwnsData = Fact{} }}, remove, Retry, failed},
		"a claim":             {changes{func(f *Facts) { f.Protection = plan.Precious }}, remove, Hold, held},
		"not reconciled":      {changes{func(f *Facts) { f.Protection = plan.Never }}, confirm, Hold, held},
		"only found":          {changes{func(f *Facts) { f.Found = true }}, sync, Hold, held},
		"another agent's too": {changes{func(f *Facts) { f.Rivalled = true }}, removeData, Hold, held},
		"above maxPrune":      {changes{func(f *Facts) { f.OverLimit = true }}, sync, Hold, ""},
	} {
		facts := deletable()
		for _, change := range c.changes {
			change(&facts)
		}
		decision := Decide(facts, c.consent)
		require.Equal(t, c.action, decision.Action, name)
		require.Equal(t, c.code, decision.Code, name)
	}
}

func randomCase(random *rand.Rand) (Facts, Consent) {
	rarely := func() bool { return random.IntN(6) == 0 }
	fact := func() Fact { return Fact{Answer: Answer(random.IntN(3))} }
	facts := Facts{
		Exists: yes, Terminating: rarely(), OptedIn: rarely(), Created: rarely(), Adopted: rarely(), Found: rarely(),
		DroppedLocally: rarely(), Regenerated: rarely(), Rivalled: rarely(), HoldsKept: rarely(), OverLimit: rarely(),
		Wanted: fact(), WantedByFailed: rarely(), GrantsAccess: fact(), OwnsData: fact(),
	}
	if rarely() {
		facts.Protection = plan.Protection(random.IntN(5))
	}
	consent := Consent{Prune: !rarely(), Rollback: rarely(), MakesWay: rarely(), Requested: rarely()}
	if consent.Requested {
		consent.Uninstall = rarely()
		consent.Unlisted = rarely()
		consent.Data = rarely()
		consent.OverrideBundles = rarely()
	}
	return facts, consent
}

// The pruner relies on this: it gathers the costly facts only for an object that might be deleted without them.
func TestADeleteWaitsUntilTheCostlyFactsAreKnown(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	deletes := 0
	for range 50_000 {
		facts, consent := randomCase(random)
		if Decide(facts, consent).Action != Delete {
			continue
		}
		deletes++
		require.Equal(t, No, facts.GrantsAccess.Answer, "%+v %+v", facts, consent)
		require.True(t, facts.OwnsData.Answer == No || facts.OptedIn || consent.Data, "%+v %+v", facts, consent)
		isUndo := consent.Rollback && (facts.Created || consent.MakesWay)
		require.True(t, facts.Wanted.Answer == No || consent.OverrideBundles || isUndo, "%+v %+v", facts, consent)

		facts.Wanted = Fact{}
		facts.GrantsAccess = Fact{}
		facts.OwnsData = Fact{}
		require.True(t, Decide(facts, consent).ForUnknown, "%+v %+v", facts, consent)
	}
	require.Greater(t, deletes, 500)
}

func TestOnlyGeneratedNamesLoseTheirHash(t *testing.T) {
	for name, want := range map[string]string{
		"app-config-5f8k7g2h4m": "app-config", "till-0421": "", "till-0123456789": "",
		"till-a1b2c3d4e5": "", "5f8k7g2h4m": "",
	} {
		id, isGenerated := WithoutHash(kube.ID{Kind: "Secret", Name: name})
		require.Equal(t, want != "", isGenerated, name)
		if isGenerated {
			require.Equal(t, want, id.Name)
		}
	}
	_, isGenerated := WithoutHash(kube.ID{Kind: "Service", Name: "app-5f8k7g2h4m"})
	require.False(t, isGenerated)
}
