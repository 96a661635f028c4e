package policy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// day returns the zero time for 0.
func day(n int) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC)
}

// made returns an offer with no signature. Its digest is its name.
func made(name, version string, created int) Offer {
	return Offer{Revision: store.Revision{
		Digest: name, Commit: name, Version: version, Unversioned: semver.Parse(version) == nil,
		Created: day(created), Signers: []string{"k1"},
	}}
}

// signed adds a signature. With day 0 the signature has no time, like cosign's.
func (o Offer) signed(key string, at int, tag string) Offer {
	id := fmt.Sprint(o.Digest, len(o.Publications))
	o.Publications = append(slices.Clone(o.Publications), source.Publication{Key: key, ID: id, At: day(at), Tag: tag})
	return o
}

// pushed returns an offer as `tender push` makes it.
func pushed(name, version string, at int) Offer {
	return made(name, version, at).signed("k1", at, "stable")
}

// foreign returns an offer that another tool has signed, with no version and no time.
func foreign(name string) Offer { return made(name, "", 0).signed("k1", 0, "") }

func (o Offer) tagged(tag string) Offer {
	o.Tag = tag
	if o.Version == "" {
		o.Version = tag
	}
	return o
}

func (o Offer) inFile(tag string) Offer {
	o.File = &File{Tag: tag}
	return o
}

// receiver is a bundle that runs each revision which it accepts, unless isGated.
type receiver struct {
	rules   Rules
	have    History
	isGated bool
}

func (s *receiver) offer(o Offer) error {
	if err := Admit(s.rules, s.have, o); err != nil {
		return err
	}
	s.have.Accepted = Accept(s.rules, s.have, o, day(28))
	s.have.Latest = o.Revision
	s.have.IsImported = o.File != nil
	if !s.isGated {
		s.have.Running = o.Revision
	}
	return nil
}

func TestAdmit(t *testing.T) {
	var (
		tag        = Rules{Tag: "stable"}
		loose      = Rules{Tag: "stable", AllowDowngrade: new(true)}
		strict     = Rules{Tag: "stable", AllowDowngrade: new(false)}
		twoKeys    = Rules{Tag: "stable", MinSignatures: 2}
		inRange    = Rules{Semver: "1.x"}
		one        = pushed("one", "1.0.0", 1)
		two        = pushed("two", "1.2.0", 5)
		plain      = pushed("plain", "", 5)
		backToOne  = one.signed("k1", 9, "")
		oneByTwo   = one.signed("k2", 1, "")
		twoByTwo   = two.signed("k2", 5, "")
		promoted   = made("next", "2.0.0", 3).signed("k1", 3, "staging")
		timeless   = made("old", "", 0).signed("k1", 4, "stable")
		child      = Offer{Revision: made("child", "", 4).Revision, Parents: []string{"b"}}
		fromFuture = made("future", "", 5).signed("k1", 9000, "stable")
	)
	const refused = problem.Downgrade
	for name, c := range map[string]struct {
		rules Rules
		had   []Offer
		offer Offer
		want  string
	}{
		"a first revision":                      {tag, nil, one, admitted},
		"a later revision":                      {tag, []Offer{one}, two, admitted},
		"a mirror offers a superseded revision": {tag, []Offer{one, two}, one, refused},
		"a mirror offers a lower version":       {tag, []Offer{two}, one, refused},
		"a mirror offers an earlier push":       {tag, []Offer{plain}, pushed("old", "", 4), refused},
		"going back with allowDowngrade":        {loose, []Offer{one, two}, one, admitted},
		"going back to a pinned digest":         {Rules{IsPinned: true}, []Offer{one, two}, one, admitted},

		"an old revision is pushed again": {
			tag, []Offer{one, two}, one.signed("k1", 9, "stable"), admitted,
		},
		"an old revision is signed again":     {tag, []Offer{two}, backToOne, admitted},
		"signed again before the latest push": {tag, []Offer{one, two}, one.signed("k1", 3, ""), refused},
		"signed again for another tag": {
			tag, []Offer{one, two}, one.signed("k1", 9, "lts"), refused,
		},
		"a backport under another tag": {
			tag, []Offer{two}, made("fix", "1.1.1", 9).signed("k1", 9, "lts"), refused,
		},
		"after going back, the revision that was left": {tag, []Offer{one, two, backToOne}, two, refused},
		"after going back, a higher version from before": {
			tag, []Offer{one, two, backToOne}, pushed("three", "1.3.0", 7), refused,
		},
		"after going back, the left revision signed again": {
			tag, []Offer{one, two, backToOne}, two.signed("k1", 10, ""), admitted,
		},

		"staging is promoted after a fix":       {tag, []Offer{two}, promoted, admitted},
		"after a promotion, the superseded fix": {tag, []Offer{two, promoted}, two, refused},

		"after a promotion, a fix that the site missed": {
			tag, []Offer{promoted}, pushed("fix", "1.2.1", 5), refused,
		},
		"a push of an old revision before a promotion": {
			tag, []Offer{one, promoted}, one.signed("k1", 5, "stable"), refused,
		},
		"a push of an old revision after a promotion": {
			tag, []Offer{one, promoted}, one.signed("k1", 29, "stable"), admitted,
		},
		"tender sign on an old revision before a promotion": {
			tag, []Offer{one, promoted}, one.signed("k1", 5, ""), admitted,
		},
		"a backport under a version tag": {
			tag, []Offer{two}, made("fix", "1.1.1", 9).signed("k1", 9, "1.1.1"), refused,
		},
		"an old build on another tag": {
			tag, []Offer{plain}, made("old", "", 4).signed("k1", 9, "lts"), refused,
		},
		"an old build with no time on another tag": {tag, []Offer{plain}, timeless.signed("k1", 9, "lts"), refused},

		"one of two keys signs again": {twoKeys, []Offer{oneByTwo, twoByTwo}, oneByTwo.signed("k1", 9, ""), refused},
		"both keys sign again": {
			twoKeys, []Offer{oneByTwo, twoByTwo}, oneByTwo.signed("k1", 9, "").signed("k2", 9, ""), admitted,
		},
		"a clock ran far ahead": {tag, []Offer{fromFuture}, pushed("next", "", 30), admitted},

		"another tool's revision":            {tag, []Offer{two}, foreign("a"), admitted},
		"another tool's next revision":       {tag, []Offer{foreign("a")}, foreign("b"), admitted},
		"another tool's superseded revision": {tag, []Offer{foreign("a"), foreign("b")}, foreign("a"), refused},
		"another tool signs an old revision again": {
			tag, []Offer{foreign("a"), foreign("b")}, foreign("a").signed("k1", 0, ""), admitted,
		},
		"no time, with allowDowngrade: false": {strict, []Offer{two}, foreign("a"), refused},
		"an older commit":                     {tag, []Offer{made("b", "", 5)}, made("a", "", 4), refused},
		"a child from a slow clock":           {tag, []Offer{made("b", "", 5)}, child, admitted},
		"after a commit from the far future":  {tag, []Offer{made("b", "", 9000)}, made("c", "", 30), admitted},
		"a commit of the same second":         {tag, []Offer{made("b", "", 5)}, made("c", "", 5), admitted},

		"a range never goes lower":    {inRange, []Offer{two.tagged("1.2.0")}, backToOne.tagged("1.9.0"), refused},
		"a version outside the range": {inRange, nil, pushed("next", "2.0.0", 9).tagged("1.9.0"), problem.WrongName},
		"a high tag on no version":    {inRange, []Offer{two.tagged("1.2.0")}, foreign("a").tagged("1.9.0"), refused},
		"a high tag on a superseded revision": {
			inRange, []Offer{foreign("a").tagged("1.0.0"), foreign("b").tagged("1.1.0")},
			foreign("a").tagged("1.9.0"), refused,
		},
		"an old build of one version": {
			inRange, []Offer{two.tagged("1.2.0")}, pushed("early", "1.2.0", 2).tagged("1.2.0"), refused,
		},

		"a file of the same tag":          {tag, []Offer{one}, two.inFile("stable"), admitted},
		"a file of a version tag":         {tag, []Offer{one}, two.inFile("1.2.0"), admitted},
		"a file of a digest":              {tag, []Offer{one}, two.inFile(""), admitted},
		"a file of another tag":           {tag, nil, two.inFile("staging"), problem.WrongAddress},
		"a lower version, built later":    {loose, []Offer{two}, pushed("fix", "1.1.1", 9).inFile("1.1.1"), refused},
		"a file with no time":             {tag, []Offer{two}, foreign("a").inFile(""), refused},
		"an older file":                   {tag, []Offer{plain}, pushed("old", "", 4).inFile("stable"), refused},
		"the registry is behind the file": {loose, []Offer{one, two.inFile("stable")}, one, refused},
		"the registry is ahead of the file": {
			tag, []Offer{one, two.inFile("stable")}, pushed("three", "1.3.0", 7), admitted,
		},
	} {
		c.rules.Keys = []string{"k1", "k2"}
		s := &receiver{rules: c.rules}
		for _, earlier := range c.had {
			require.NoError(t, s.offer(earlier), name)
		}
		err := s.offer(c.offer)
		assert.Equal(t, c.want, codeOf(err), "%s: %v", name, err)
	}
}

func TestARangeThatIsNarrowedGoesDown(t *testing.T) {
	s := &receiver{rules: Rules{Semver: "1.x"}}
	require.NoError(t, s.offer(pushed("two", "1.2.0", 5).tagged("1.2.0")))
	_, isBehind := errors.AsType[BehindError](CheckHighestTag(s.rules, s.have, "1.0.0"))
	require.True(t, isBehind)

	s.rules.Semver = "~1.0"
	require.NoError(t, CheckHighestTag(s.rules, s.have, "1.0.0"))
	require.NoError(t, s.offer(pushed("one", "1.0.0", 1).tagged("1.0.0")))
}

func TestAWaitingRevisionCanBeWithdrawnAndOfferedAgain(t *testing.T) {
	one := pushed("one", "1.0.0", 1)
	two := pushed("two", "1.2.0", 5)
	s := &receiver{rules: Rules{Tag: "stable", Keys: []string{"k1"}}}
	require.NoError(t, s.offer(one))
	s.isGated = true
	for _, o := range []Offer{two, one, two} {
		require.NoError(t, s.offer(o), "a mirror that flaps")
	}
	require.NoError(t, s.offer(one.signed("k1", 9, "")))
	require.Error(t, s.offer(two), "a key has withdrawn it")
}

func TestAWithdrawnKeyBlocksNoLaterRelease(t *testing.T) {
	s := &receiver{rules: Rules{Tag: "stable", Keys: []string{"k1"}}}
	require.NoError(t, s.offer(pushed("stolen", "", 27)))
	honest := made("honest", "", 20).signed("k2", 20, "stable")
	s.rules.Keys = []string{"k1", "k2"}
	require.Error(t, s.offer(honest))
	s.rules.Keys = []string{"k2"}
	require.NoError(t, s.offer(honest))
}

func TestANewKeyDoesNotReopenASupersededRevision(t *testing.T) {
	s := &receiver{rules: Rules{Tag: "stable", Keys: []string{"k1"}}}
	require.NoError(t, s.offer(foreign("a")))
	require.NoError(t, s.offer(foreign("b")))
	s.rules.Keys = []string{"k1", "k2"}
	require.True(t, problem.Is(s.offer(foreign("a").signed("k2", 0, "")), problem.Downgrade))
	require.NoError(t, s.offer(foreign("a").signed("k2", 9, "")))
}

func TestNoSignatureLeavesAForwardOnlyRelease(t *testing.T) {
	one := pushed("one", "1.0.0", 1)
	two := pushed("two", "1.2.0", 5)
	s := &receiver{rules: Rules{Tag: "stable", Keys: []string{"k1"}}}
	require.NoError(t, s.offer(two))
	s.have.ForwardOnly = two.Revision
	s.have.SinceForwardOnly = []string{two.Digest}
	require.True(t, problem.Is(s.offer(one.signed("k1", 9, "stable")), problem.Downgrade))
}

// A publisher pushes new releases, and now and then an old one again. The site sees any state that
// the tag has ever had. It must never go to an earlier state, and must always accept the present one.
func TestAMirrorWithAnyLagNeverTakesASiteBack(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := &receiver{rules: Rules{Tag: "stable", Keys: []string{"k1"}}}
		var states, releases []Offer
		at := map[string]int{}
		for step := range 20 {
			if i := random.IntN(len(releases) + 1); random.IntN(4) == 0 && i < len(releases) {
				releases[i] = releases[i].signed("k1", step+1, "stable")
				states = append(states, releases[i])
			} else {
				releases = append(releases, pushed(fmt.Sprint("r", step), "", step+1))
				states = append(states, releases[len(releases)-1])
			}
			shown := random.IntN(len(states))
			before := s.have.Latest.Digest
			if s.offer(states[shown]) == nil && states[shown].Digest != before {
				require.GreaterOrEqual(t, shown, at[before], "seed %d", seed)
				at[states[shown].Digest] = shown
			}
		}
		require.NoError(t, s.offer(states[len(states)-1]), "seed %d", seed)
	}
}
