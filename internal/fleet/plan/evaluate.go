package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/compare"
)

// result is what becomes of one bundle at one site.
type result struct {
	difference
	// change is nil if the site gets the same as before.
	change *change
	// staged has the objects of a rollout that has not reached the site.
	staged []uint64
	// isGuess says that the site may not get the bundle at all.
	isGuess bool
	// lacksSecrets says that a revision which the site has or gets was not rendered.
	lacksSecrets bool
	// renders is set only if the survey keeps manifests.
	renders *renders
}

// change is a Bundle without its objects, and what else decides about those.
type change struct {
	Bundle
	download int64
	// whyNoDeletes, if set, says why the site deletes none of the bundle's objects.
	whyNoDeletes string
	// pruning has the settings that decide which deletes are blocked.
	pruning string
	// shared has the inputs that sites with the same change of fields must also have in common.
	shared string
}

type renders struct{ before, after rendered }

// evaluator finds the results of one bundle.
type evaluator struct {
	survey   survey
	bundle   string
	parser   entryParser
	renderer *renderer
	// unanswered is the first error that ends the plan.
	unanswered error
}

func newEvaluator(s survey, bundle string) *evaluator {
	return &evaluator{survey: s, bundle: bundle, parser: entryParser{}, renderer: newRenderer(s.job)}
}

func (e *evaluator) evaluate(ctx context.Context, site *siteState) (result, error) {
	before := site.before.offer(e.bundle)
	after := site.after.offer(e.bundle)
	var r result
	switch {
	case after.url != "":
		r = e.evaluateFromRunning(ctx, site, before, after)
	case before.url != "":
		r = e.evaluateExit(ctx, site, before, after)
	case after.isRemoval():
		r = e.evaluateLateRemoval(site, before, after)
	}
	if after.stagedURL != "" {
		r.staged = e.evaluateStaged(ctx, site, after)
	}
	r.isGuess = after.isGuess
	if r.change != nil && r.isGuess {
		r.change.addMessage("only if the selector matches, which needs a value that is not known")
	}
	if site.after.lacksValues {
		e.checkCandidates(site, &r)
	}
	if !e.survey.keepsManifests {
		r.renders = nil
	}
	return r, e.unanswered
}

// checkCandidates is for a site at which several entries may apply, while r is the result of only the first.
func (e *evaluator) checkCandidates(site *siteState, r *result) {
	before := site.before.candidates(e.bundle)
	after := site.after.candidates(e.bundle)
	if len(before) < 2 && len(after) < 2 {
		return
	}
	r.lacksSecrets = true
	r.isGuess = true
	published, _ := json.Marshal(before) // both were parsed
	written, _ := json.Marshal(after)
	if bytes.Equal(published, written) && maps.Equal(site.before.values, site.after.values) {
		return
	}
	action := Updated
	if before == nil {
		action = Installed
	}
	r.change = &change{Bundle: Bundle{Name: e.bundle, Action: action, Incomplete: true}}
	r.fingerprint = compare.Fingerprint{}
	if slices.ContainsFunc(after, func(entry channel.Entry) bool { return entry.Remove }) {
		r.change.addMessage("one of the entries that may apply removes the bundle")
	}
	p := problem.New(NotCompared, "the bundle has several entries, and no report tells which one the site gets")
	e.survey.findings.warn(e.bundle, p.WithHint("pass the sites and their values with --sites"), site.Name)
}

func (b *Bundle) addMessage(text string) {
	b.Message = strings.TrimPrefix(b.Message+"; "+text, "; ")
}

// evaluateUpdate is for a bundle that the site gets after the push.
func (e *evaluator) evaluateUpdate(ctx context.Context, site *siteState, before, after offer) result {
	var old rendered
	var oldErr error
	if before.url != "" {
		old.release, oldErr = e.open(ctx, site.before, before, before.url)
	}
	next, err := e.renderNext(ctx, site.after, after, old.release)
	r := result{}
	switch {
	case err != nil:
		e.refuse(site, after, next, err)
	case oldErr == nil && next.rendersAs(old.release, next.Uses):
		old.Output = next.Output
		r.after = e.renderer.objectsOf(next)
		r.before = r.after
	default:
		if old.content != nil {
			old, oldErr = e.render(ctx, old.release, render.Unvalidated)
		}
		r.difference = e.renderer.compare(old, next)
	}
	r.renders = &renders{old, next}
	r.lacksSecrets = err != nil || oldErr != nil
	r.change = e.describeUpdate(site, before, after, old, next)
	if r.change != nil {
		r.change.Incomplete = err != nil || oldErr != nil
	}
	if r.change != nil && err == nil && oldErr != nil {
		e.warnUnknownPast(site, oldErr)
	}
	return r
}

// renderNext renders no more than the objects' names if the site gets the same objects as with old.
func (e *evaluator) renderNext(ctx context.Context, v view, after offer, old release) (rendered, error) {
	next, err := e.open(ctx, v, after, after.url)
	if err != nil {
		return rendered{release: next}, err
	}
	// To learn which values it reads, a chart would have to be rendered twice.
	mayReadSameValues := next.hasRevisionOf(old) && !e.survey.keepsManifests && !e.renderer.hasSeenChart
	if next.hasInputsOf(old) || mayReadSameValues {
		named, err := e.render(ctx, next, render.NamesOnly)
		if err != nil || next.rendersAs(old, named.Uses) {
			return named, err
		}
	}
	return e.render(ctx, next, render.Validated)
}

// describeUpdate returns nil if the site gets the same as before.
func (e *evaluator) describeUpdate(site *siteState, before, after offer, old, next rendered) *change {
	c := change{Bundle: Bundle{Name: e.bundle, Action: Installed}}
	isSameRevision := before.url != "" && digestOf(before.url) == digestOf(after.url)
	if before.url != "" {
		c.Action = Updated
		used := slices.Concat(old.Uses.Variables(), next.Uses.Variables(),
			variablesInSettings(before.Entry), variablesInSettings(after.Entry))
		c.Values = changedValues(used, site.before.valuesOf(before.Entry), site.after.valuesOf(after.Entry))
		c.Settings = changedSettings(before, after, isSameRevision)
		if isSameRevision && len(c.Values)+len(c.Settings) == 0 {
			return nil
		}
	}
	c.From = old.revision()
	c.To = next.revision()
	if next.content == nil {
		return &c
	}
	if !isSameRevision {
		c.download = downloadSize(old.content, next.content)
	}
	if next.bundle.DryRun != apply.NoDryRun {
		c.whyNoDeletes = "the bundle is in a dry run"
		c.addMessage("a dry run, so the site changes nothing in its cluster")
	}
	c.pruning = fmt.Sprint(next.bundle.Prune, next.bundle.MaxPrune)
	c.shared = fmt.Sprintf("%q %q %q %q", old.settings.Path, next.settings.Path,
		site.before.sharedValues(c.Values, old), site.after.sharedValues(c.Values, next))
	return &c
}

func digestOf(url string) string {
	_, digest, _ := strings.Cut(url, "@")
	return digest
}

// sharedValues returns the values of those of the variables that are not set for this site alone.
func (v view) sharedValues(names []string, of rendered) (values []string) {
	for _, name := range names {
		if _, isOwn := v.document.Sites[v.site.Name][name]; isOwn {
			values = append(values, "")
		} else {
			values = append(values, of.settings.Variables[name])
		}
	}
	return values
}

// evaluateExit is for a bundle that the site gets before the push, and not after it.
func (e *evaluator) evaluateExit(ctx context.Context, site *siteState, before, after offer) result {
	var isFromReport bool
	if after.isRemoval() {
		before, isFromReport = e.asRunning(site, before)
	}
	var old rendered
	var err error
	if old.release, err = e.open(ctx, site.before, before, before.url); err == nil {
		old, err = e.render(ctx, old.release, render.Unvalidated)
	}
	if err != nil {
		e.warnUnknownPast(site, err)
	}
	c := &change{Bundle: Bundle{Name: e.bundle, From: old.revision(), Incomplete: err != nil}}
	r := result{change: c, renders: &renders{before: old}, lacksSecrets: err != nil}
	switch {
	case after.isRemoval():
		c.Action = Removed
		if c.whyNoDeletes, err = e.checkRemoval(site, after); err != nil {
			c.Incomplete = true
		}
		c.Message = c.whyNoDeletes
		if isFromReport {
			c.addMessage(fromReport)
		}
		c.shared = old.settings.Path
		r.difference = e.renderer.compare(old, rendered{})
	case after.Entry == nil && site.after.has(e.bundle, true):
		c.Action = Kept
		c.Message = "the removal is for other sites; the objects keep running, and get no updates"
		r.renders.after = old
		r.after = e.renderer.objectsOf(old)
		r.before = r.after
	default:
		c.Action = Orphaned
		c.Message = "nothing is deleted; the objects keep running, and get no updates"
		r.before = e.renderer.objectsOf(old)
		r.before.contents = contentHashes(old.Manifests)
	}
	return r
}

// evaluateLateRemoval is for the removal of a bundle of which the published channel has no revision for the site.
// The site may still have the bundle, from an earlier state of the channel.
func (e *evaluator) evaluateLateRemoval(site *siteState, before, after offer) result {
	_, mayHave := site.Reported[e.bundle]
	if site.Reported == nil {
		mayHave = site.before.document.Sequence > 0
	}
	if !mayHave {
		return result{}
	}
	if waits, _ := e.checkRemoval(site, after); waits != "" || e.wasDue(site, before, after) {
		return result{}
	}
	const message = "a site that still has this bundle deletes it, " +
		"but the published channel no longer says which revision the site has"
	unknown := problem.New(NotCompared, message).WithHint("run `tender status --tree` at a site to list the objects")
	e.survey.findings.warn(e.bundle, unknown, site.Name)
	c := &change{Bundle: Bundle{Name: e.bundle, Action: Removed, Incomplete: true}}
	return result{change: c, lacksSecrets: true}
}

// checkRemoval returns why a removal waits after the push, or "". It records why the site would refuse the entry.
func (e *evaluator) checkRemoval(site *siteState, after offer) (string, error) {
	if site.after.lacksValues {
		e.survey.findings.addUnknown(unset(variablesInSettings(after.Entry), site.after.valuesOf(after.Entry)))
	}
	waits, err := site.after.whyRemovalWaits(after, e.parser)
	if err != nil {
		e.refuse(site, after, rendered{}, err)
	}
	return waits, err
}

// wasDue reports whether the published channel already removes the bundle. A removal that cannot be read counts as
// due if the push changes neither its settings nor their values.
func (e *evaluator) wasDue(site *siteState, before, after offer) bool {
	if !before.isRemoval() {
		return false
	}
	waits, err := site.before.whyRemovalWaits(before, e.parser)
	if err == nil {
		return waits == ""
	}
	values := changedValues(variablesInSettings(after.Entry),
		site.before.valuesOf(before.Entry), site.after.valuesOf(after.Entry))
	return len(values)+len(changedSettings(before, after, false)) == 0
}

// evaluateStaged returns the objects that the site will get once a rollout reaches it.
func (e *evaluator) evaluateStaged(ctx context.Context, site *siteState, after offer) []uint64 {
	var staged rendered
	var err error
	if staged.release, err = e.open(ctx, site.after, after, after.stagedURL); err != nil {
		e.refuse(site, after, staged, err)
		return nil
	}
	if staged, err = e.render(ctx, staged.release, render.NamesOnly); err != nil {
		for _, p := range problemsOf(err) {
			later := *p
			later.Message = "when the rollout reaches the site: " + p.Message
			e.survey.findings.warn(e.bundle, &later, site.Name)
		}
	}
	return e.renderer.objectsOf(staged).ids
}

// open reads an entry and fetches a revision. With an error, the release has as much as could be found out.
func (e *evaluator) open(ctx context.Context, v view, o offer, url string) (release, error) {
	if v.lacksValues {
		e.survey.findings.addUnknown(unset(variablesInSettings(o.Entry), v.valuesOf(o.Entry)))
	}
	r, err := e.parser.parse(v, o.Entry, url)
	if err != nil {
		return r, err
	}
	r.content, err = e.survey.revisions.get(ctx, r.bundle)
	if _, isUnanswered := errors.AsType[unansweredError](err); isUnanswered {
		e.unanswered = fmt.Errorf("bundle %s: %w", e.bundle, err)
	}
	return r, err
}

func (e *evaluator) render(ctx context.Context, r release, depth render.Depth) (rendered, error) {
	if e.survey.keepsManifests {
		depth = render.WithSecrets
	}
	out, err := e.renderer.render(ctx, r, depth)
	if e.survey.job.LacksSiteValues {
		e.survey.findings.addUnknown(unset(out.Uses.Variables(), r.settings.Variables))
	}
	return out, err
}

// refuse records why a site would refuse a release. That is only a warning if an unknown value may be the cause.
func (e *evaluator) refuse(site *siteState, after offer, next rendered, err error) {
	var lacking []string
	switch {
	case !site.after.lacksValues:
	case next.bundle == nil:
		lacking = unset(variablesInSettings(after.Entry), site.after.valuesOf(after.Entry))
	case next.Uses.IsChart() || next.settings.Substitute == render.FluxSyntax:
		lacking = unset(next.Uses.Variables(), next.settings.Variables)
	}
	for _, p := range problemsOf(err) {
		if next.Unread > 0 && p.Code == problem.RenderFailed {
			warning := notCompared("cannot render the bundle without the site's encrypted values", p)
			e.survey.findings.warn(e.bundle, warning.WithHint(""), site.Name)
			continue
		}
		if len(lacking) == 0 {
			e.survey.findings.fail(e.bundle, p, site.Name)
			continue
		}
		warning := notCompared("cannot render the bundle without the site's own values", p)
		e.survey.findings.warn(e.bundle, warning.WithHint("pass the sites and their values with --sites"), site.Name)
	}
}

// warnUnknownPast is no failure, because the push may be the fix for what is wrong with the published channel.
func (e *evaluator) warnUnknownPast(site *siteState, err error) {
	const what = "the changed and deleted objects are not known, because the published revision cannot be rendered"
	e.survey.findings.warn(e.bundle, notCompared(what, problemsOf(err)[0]).WithHint(""), site.Name)
}
