package ownership

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/apply"
)

var (
	db     = apply.ID{Kind: "Secret", Namespace: "shop", Name: "db"}
	widget = apply.ID{Group: "example.com", Kind: "Widget", Namespace: "shop", Name: "w"}
	onlyDB = []apply.ID{db}
	hasDB  = []apply.Entry{{Kind: "Secret", Namespace: "shop", Name: "db", Resource: "secrets"}}
)

func TestNeed(t *testing.T) {
	role := apply.ID{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "r"}
	withDefaultNamespace := role
	withDefaultNamespace.Namespace = "default"
	for name, c := range map[string]struct {
		other Record
		id    apply.ID
		want  apply.NeedKind
	}{
		"it wants nothing":        {Record{}, db, apply.NotNeeded},
		"it runs the object":      {Record{Running: onlyDB}, db, apply.Needed},
		"it has it on record":     {Record{Inventory: hasDB}, db, apply.Needed},
		"its next revision waits": {Record{Next: onlyDB, NextStage: Coming}, db, apply.Needed},
		"that is refused":         {Record{Next: onlyDB, NextStage: Refused}, db, apply.Needed},
		"that was rolled back":    {Record{Next: onlyDB, NextStage: RolledBack}, db, apply.NeededByFailed},
		"that is staged":          {Record{Next: onlyDB, NextStage: Staged}, db, apply.NeededByFailed},
		"that is not known":       {Record{Unknown: "no link"}, db, apply.MaybeNeeded},
		"its store cannot be read": {
			Record{IsOrphan: true, IsUnreadable: true, Unknown: "I/O"}, db, apply.MaybeNeeded,
		},
		"it is on its way out": {
			Record{IsRemoved: true, Next: onlyDB, NextStage: Refused}, db, apply.NotNeeded,
		},
		"an orphan had it once":       {Record{IsOrphan: true, Inventory: hasDB}, db, apply.NotNeeded},
		"an orphan is in a Namespace": {Record{IsOrphan: true, Inventory: hasDB}, namespaceID("shop"), apply.Needed},
		"it will be in a Namespace":   {Record{Next: onlyDB, NextStage: Refused}, namespaceID("shop"), apply.Needed},
		"it has an instance of a CRD": {
			Record{Running: []apply.ID{widget}}, definitionID("widgets.example.com"), apply.Needed,
		},
		"its kind has no namespace":     {Record{Running: []apply.ID{withDefaultNamespace}}, role, apply.Needed},
		"it is in some other Namespace": {Record{Running: onlyDB}, namespaceID("office"), apply.NotNeeded},
	} {
		var index Index
		c.other.Bundle = "other"
		index.Set("other", c.other)
		need, _ := index.Need(Deleter{Bundle: "pos"}, c.id)
		require.Equal(t, c.want, need.Kind, name)

		index.Remove("other")
		need, _ = index.Need(Deleter{Bundle: "pos"}, c.id)
		require.Equal(t, apply.NotNeeded, need.Kind, name)
		require.Empty(t, index.holders, name)
	}
}

func TestABundlesOwnRecordCountsOnlyForItsNextRevision(t *testing.T) {
	for _, c := range []struct {
		own          Record
		mindsOwnNext bool
		want         apply.NeedKind
	}{
		{Record{Running: onlyDB, Inventory: hasDB}, true, apply.NotNeeded},
		{Record{Next: onlyDB, NextStage: Coming}, true, apply.Needed},
		{Record{Next: onlyDB, NextStage: Coming}, false, apply.NotNeeded},
		{Record{Next: onlyDB, NextStage: RolledBack}, true, apply.NotNeeded},
		{Record{Unknown: "not downloaded"}, true, apply.MaybeNeeded},
		{Record{Unknown: "not downloaded"}, false, apply.NotNeeded},
	} {
		var index Index
		c.own.Bundle = "pos"
		index.Set("pos", c.own)
		need, _ := index.Need(Deleter{Bundle: "pos", MindsOwnNext: c.mindsOwnNext}, db)
		require.Equal(t, c.want, need.Kind, "%+v", c)
	}
}

func TestStance(t *testing.T) {
	forward := Taker{Bundle: "till", GoesForward: true}
	repair := Taker{Bundle: "till"}
	dropping := Record{Running: onlyDB, Inventory: hasDB, NextStage: Coming}
	for name, c := range map[string]struct {
		holder Record
		taker  Taker
		want   apply.Claim
	}{
		"it runs the object":         {Record{Inventory: hasDB}, forward, apply.Claimed},
		"its next revision drops it": {dropping, forward, apply.Unclaimed},
		"but not for a repair":       {dropping, repair, apply.Claimed},
		"that revision is refused":   {Record{Inventory: hasDB, NextStage: Refused}, forward, apply.Claimed},
		"it is an orphan":            {Record{IsOrphan: true, Inventory: hasDB}, forward, apply.Unclaimed},
		"it is not known here":       {Record{IsOrphan: true}, forward, apply.UnknownPeer},
		"its store cannot be read":   {Record{IsOrphan: true, IsUnreadable: true}, forward, apply.Claimed},
		"its removal has to wait":    {Record{IsRemoved: true, Inventory: hasDB}, forward, apply.Claimed},
		"its removal may hand it over": {
			Record{IsRemoved: true, Inventory: hasDB}, Taker{MayHandOver: true}, apply.Unclaimed,
		},
	} {
		var index Index
		c.holder.Bundle = "pos"
		index.Set("pos", c.holder)
		require.Equal(t, c.want, index.Claim("pos", db, c.taker), name)
	}
}

func TestTwoBundlesNeverTakeAnObjectFromEachOther(t *testing.T) {
	for bits := range 1 << 7 {
		is := func(bit int) bool { return bits>>bit&1 == 1 }
		held := func(isWanted bool) interest {
			if isWanted {
				return needed | wanted
			}
			return needed
		}
		// A bundle that takes an object needs it. One that goes forward is heading for it.
		a := &member{bundle: "a", isRemoved: is(2)}
		b := &member{bundle: "b", isRemoved: is(4)}
		aTakes := Taker{Bundle: "a", IsRemoved: a.isRemoved, GoesForward: is(0), MayHandOver: is(5)}
		bTakesBack := Taker{Bundle: "b", IsRemoved: b.isRemoved, MayHandOver: is(6)}
		require.True(t, b.keeps(held(is(3)), aTakes) || a.keeps(held(is(0) || is(1)), bTakesBack), "%07b", bits)
		require.False(t, b.keeps(0, aTakes), "what nobody needs is free: %07b", bits)
	}
}

func TestFirstSilent(t *testing.T) {
	tag := Source{Name: "till"}
	channel := Source{Name: "oci://shops", IsChannel: true}
	for name, c := range map[string]struct {
		origin   Origin
		source   Source
		isSilent bool
	}{
		"a tag gives no answer":           {Origin{}, tag, true},
		"it has answered":                 {Origin{}, Source{Name: "till", HasAnswered: true}, false},
		"it lives on imports":             {Origin{}, Source{Name: "till", IsOnlyImported: true}, false},
		"the release came by file":        {Origin{IsImported: true}, tag, false},
		"the release's own channel":       {Origin{Channel: channel.Name}, channel, false},
		"another channel":                 {Origin{Channel: "oci://ships"}, channel, true},
		"a channel, for a bundle on site": {Origin{}, channel, true},
		"a tag, for a channel's bundle":   {Origin{Channel: channel.Name}, tag, true},
	} {
		_, isSilent := FirstSilent(c.origin, []Source{c.source})
		require.Equal(t, c.isSilent, isSilent, name)
	}
}
