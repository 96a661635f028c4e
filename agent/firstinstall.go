package agent

import (
	"slices"
)

// A window protects what runs. A box that runs nothing installs its bundles at once.

// markFirstInstalls marks the bundles that come to a box which runs nothing. old is the agent before, or nil.
func (a *agent) markFirstInstalls(old *agent) {
	orphans, err := a.listOrphans()
	runs := func(name string) bool { return hasObjects(a.state(name)) }
	isEmpty := err == nil && !slices.ContainsFunc(slices.Concat(a.Config.Names(), orphans), runs)

	// The first state of a channel may come after the bundles of the config have been installed.
	wasAwaited := func(url string) bool { return old != nil && old.firstChannels[url] }
	a.firstChannels = map[string]bool{}
	for i := range a.Config.Channels {
		c := &a.Config.Channels[i]
		a.firstChannels[c.URL()] = c.Taken.Sequence == 0 && (isEmpty || wasAwaited(c.URL()))
	}

	for _, b := range a.bundles {
		if isEmpty || (wasAwaited(b.settings().Delivery.Channel) && !hasObjects(b.current())) {
			b.markFirstInstall()
		}
	}
}

// markFirstInstall writes nothing. The mark reaches the disk with the bundle's first revision.
func (l *ledger) markFirstInstall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.IsFirstInstall = true
}

// skipsWindow reports whether the pass may start only because it is a first install.
func (p *pass) skipsWindow() bool {
	if !p.current().IsFirstInstall {
		return false
	}
	gates := p.agent().gates(p.noWindow)
	return gates.Window(p.settings()) != nil
}
