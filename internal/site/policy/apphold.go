package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/store"
)

// AppHoldLabel is the label of a Lease that holds a bundle. Its value is the bundle's name.
const AppHoldLabel = "tender/hold"

const (
	// appHoldRecheck is short, because the pause between two sales may be.
	appHoldRecheck = 2 * time.Second
	// appHoldGap is how long an app must leave a bundle free before maxAppHold counts from zero again.
	// It is longer than a sync needs to reach its first write, so that holders who take turns do not restart the count.
	appHoldGap = 10 * time.Minute
	// appHoldSaveInterval bounds how much of a wait is lost in a reboot that also resets the clock.
	appHoldSaveInterval = time.Hour
	// backdatedLife is how long a Lease counts if it had expired, by its own times, when it was written.
	// Only the next renewal tells a holder whose clock is behind from a Lease that is really old.
	backdatedLife = 30 * time.Second
	// appHoldWarningShown is long enough for somebody who looks once a week.
	appHoldWarningShown = 7 * 24 * time.Hour
)

// IsRenewed reports whether a Lease has a holder and has not expired. It compares only times of the API server's
// clock where it can, because the clocks of the holder and of this machine may both be wrong.
func IsRenewed(lease apply.Lease) bool {
	if lease.Holder == "" || lease.Duration <= 0 || lease.RenewTime.IsZero() {
		return false
	}
	if lease.WrittenAt.IsZero() {
		return lease.ReadAt.Sub(lease.RenewTime) <= lease.Duration
	}
	life := lease.Duration
	if lease.WrittenAt.Sub(lease.RenewTime) > life {
		life = min(life, backdatedLife)
	}
	// A write in the far future was made before the server's clock was set back, so no renewal has come since then.
	age := lease.ReadAt.Sub(lease.WrittenAt)
	return age <= life && age >= -max(life, time.Minute)
}

// HeedsAppHold reports whether an app may delay a bundle's new release or its removal.
// With nothing installed there is no app to disturb, unless the release takes another bundle's objects.
func HeedsAppHold(settings *desired.Bundle, state store.State) bool {
	hasApp := IsInstalled(state) || len(state.AppHold.Predecessors) > 0
	return hasApp && settings.MaxAppHold > 0 && !settings.Delivery.IsUrgent()
}

// LeaseNamespaces returns the namespaces in which a Lease can hold a bundle, sorted.
func LeaseNamespaces(settings *desired.Bundle, inventory []apply.Entry) (namespaces []string) {
	// A bundle that names no namespace has "default", and may have nothing to do with the apps in there.
	if settings.Namespace != "default" {
		namespaces = append(namespaces, settings.Namespace)
	}
	for _, entry := range inventory {
		if entry.Namespace != "" {
			namespaces = append(namespaces, entry.Namespace)
		} else if entry.Group == "" && entry.Kind == "Namespace" {
			namespaces = append(namespaces, entry.Name)
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// WaitForApp is the gate of the app hold. It goes by the last check, which is made again before the first write.
func WaitForApp(s Snapshot, settings *desired.Bundle) *Wait {
	state := s.State(settings.Name)
	hold := state.AppHold
	if !hold.IsHeld() || !HeedsAppHold(settings, state) {
		return nil
	}
	end := hold.At.Add(settings.MaxAppHold - hold.Waited)
	rest := ActiveHold(store.Hold{Since: hold.At, Until: end, Boot: hold.Boot, Uptime: hold.Uptime}, s.Clock)
	if rest == nil {
		return nil
	}
	return &Wait{For: ForApp, Message: describeAppHold(hold), Until: rest.Until, Holder: hold.Holder, Lease: hold.Lease}
}

func describeAppHold(hold store.AppHold) string {
	if hold.Lease == "" {
		return "cannot check whether the app holds a Lease: " + hold.Unreadable
	}
	return `the app is busy: "` + hold.Holder + `" holds the Lease ` + hold.Lease
}

// AppHoldRecheck returns the time between two checks of an app hold. wait is what the bundle waits for, or nil.
// The checks go on behind another gate, so that a hold which has ended stops counting towards maxAppHold.
func AppHoldRecheck(wait *Wait) time.Duration {
	if wait != nil && wait.For == ForApp {
		return appHoldRecheck
	}
	return GateRecheck
}

// LeasesChecked opens or closes the gate of the app hold.
type LeasesChecked struct {
	observation
	Found apply.LeaseList
	// Err says why Found may be incomplete.
	Err   error
	Clock clock.Reading
	// Limit is the bundle's maxAppHold.
	Limit time.Duration
	// Ready is the release that has passed all other checks before its first write, if there is one.
	Ready store.Release
	// Predecessors are the other bundles whose Leases were asked for.
	Predecessors []string
}

func (e LeasesChecked) applyTo(state *store.State, now time.Time) {
	hold := e.next(state.AppHold)
	state.AppHold = hold
	var warnings []*problem.Problem
	switch {
	case hold.IsHeld() && hold.Waited+timeSince(hold, e.Clock) >= e.Limit:
		message := fmt.Sprintf("tender stopped waiting for the app after maxAppHold (%s): %s",
			e.Limit, describeAppHold(hold))
		warnings = append(warnings, problem.New(problem.AppHoldIgnored, message).
			WithHint("check that the app gives up its Lease when it is idle; if it needs longer, raise maxAppHold"))
	case len(e.Found.Forbidden) > 0:
		message := fmt.Sprintf("the app cannot delay updates, because tender may not list the Leases in %.200s",
			strings.Join(e.Found.Forbidden, ", "))
		warnings = append(warnings, problem.New(problem.AppHoldIgnored, message).
			WithHint("allow tender's account to list leases.coordination.k8s.io there, or set maxAppHold: 0"))
	}
	state.AppHoldWarnings = MergeProblems(shownAppHoldWarnings(*state, now), warnings, now)

	// An earlier refusal of the release no longer applies, and would show the wait as a failure.
	if hold.IsHeld() && state.Rejected.Release == e.Ready && state.Rejected.Reason == store.Refused {
		state.Rejected = store.Rejection{}
	}
}

// next returns the record after the check. The record stays the same for as long as the answer does, to spare the disk.
func (e LeasesChecked) next(before store.AppHold) store.AppHold {
	hold := e.answer(before)
	elapsed := timeSince(before, e.Clock)
	isOver := before.At.IsZero() || (!before.IsHeld() && elapsed >= appHoldGap)
	switch {
	case isOver && !hold.IsHeld():
		return store.AppHold{}
	case isOver:
		return markedAt(hold, 0, e.Clock)
	case hold.IsHeld() != before.IsHeld(), before.Boot != e.Clock.Boot, elapsed >= appHoldSaveInterval:
		return markedAt(hold, before.Waited+elapsed, e.Clock)
	default:
		return hold
	}
}

// answer returns a record with the holder that the check has found. Any pod may have chosen the holder's name.
func (e LeasesChecked) answer(hold store.AppHold) store.AppHold {
	earlierError := hold.Unreadable
	hold.Lease = ""
	hold.Holder = ""
	hold.Unreadable = ""
	hold.Predecessors = e.Predecessors
	switch i := slices.IndexFunc(e.Found.Leases, IsRenewed); {
	case i >= 0:
		lease := e.Found.Leases[i]
		hold.Lease = lease.Namespace + "/" + lease.Name
		hold.Holder = term.Safe(fmt.Sprintf("%.100s", lease.Holder))
	case e.Err != nil && earlierError != "":
		hold.Unreadable = earlierError // the wording may differ each time, as by a port number
	case e.Err != nil:
		hold.Unreadable = fmt.Sprintf("%.200s", e.Err)
	}
	return hold
}

func markedAt(hold store.AppHold, waited time.Duration, now clock.Reading) store.AppHold {
	hold.Waited = waited
	hold.At = now.Now.UTC().Truncate(time.Second)
	hold.Boot = now.Boot
	hold.Uptime = now.Uptime
	return hold
}

// timeSince returns the time since a record was marked. After a reboot, at least the uptime has passed.
func timeSince(hold store.AppHold, now clock.Reading) time.Duration {
	switch {
	case now.Boot != "" && now.Boot == hold.Boot:
		return now.Uptime - hold.Uptime
	case clock.Unset(hold.At):
		return now.Uptime
	default:
		return max(now.Now.Sub(hold.At), now.Uptime)
	}
}

func shownAppHoldWarnings(state store.State, now time.Time) []store.Problem {
	return slices.DeleteFunc(slices.Clone(state.AppHoldWarnings), func(p store.Problem) bool {
		return now.Sub(p.Since).Abs() >= appHoldWarningShown
	})
}

// AppHoldEnded forgets an app hold that has nothing left to delay.
type AppHoldEnded struct{ observation }

func (AppHoldEnded) applyTo(state *store.State, _ time.Time) { state.AppHold = store.AppHold{} }
