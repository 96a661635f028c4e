// Package importer takes revisions, channels, key lists and images from a file: `tender import`, and importDir.
//
// An import first makes a plan, against the site as it would be with the file's key list and channels.
// Only if all of the file passes does it load the images, and then hand the rest to the pollers and fetchers.
package importer

import (
	"context"
	"errors"

	"github.com/tender-edge/tender/agent/internal/fault"
	"github.com/tender-edge/tender/agent/internal/gc"
	"github.com/tender-edge/tender/agent/internal/sched"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/internal/artifact/layout"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/status"
)

// Importer is the goroutine that imports one file at a time.
type Importer struct {
	supervisor *supervisor.Supervisor
	inbox      *sched.Inbox
}

// Result is what came of a file.
type Result struct {
	Items []status.Imported
	// Bundles names the bundles that the file was for.
	Bundles []string
	// KnownBundles names all bundles of the site, with those that the file's channels bring.
	KnownBundles []string
	// MayHaveChanged is set once the store may have changed, also if an error came after that.
	MayHaveChanged bool
}

// Start starts the goroutine.
func Start(s *supervisor.Supervisor) *Importer {
	i := &Importer{supervisor: s, inbox: s.Env.Group.NewInbox(s.Env.Life, "an import")}
	i.inbox.Start(nil)
	return i
}

// Import makes what a file has the site's wanted state, and leaves the rest to the reconcilers.
func (i *Importer) Import(
	ctx context.Context, request control.Request, progress func(status.Progress),
) (result Result, err error) {
	collector := i.supervisor.Env.GC
	blobs := collector.Lease()
	defer gc.FreeMemorySoon()
	defer collector.Collect()
	defer blobs.Release()
	err = i.inbox.Do(ctx, func(ctx context.Context) error {
		opened, err := layout.Open(ctx, request.Files[0])
		if err != nil {
			return err
		}
		return i.run(ctx, &archive{Layout: opened, blobs: blobs, progress: progress}, request, &result)
	})
	return result, err
}

func (i *Importer) run(ctx context.Context, file *archive, request control.Request, result *Result) error {
	s := i.supervisor
	p := newPlan(s.Env, s.Site, file, request)
	images := connectImages(ctx, p)
	defer images.close(ctx)
	steps := []func(context.Context) error{
		file.check, p.addKeyLists, p.addChannels, p.addBundles, p.addStaged, images.add, p.requireUse,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	*result = Result{Items: p.items, Bundles: p.bundles, KnownBundles: p.desired.BundleNames()}
	if request.DryRun {
		return nil
	}
	// A release must not be found before its images.
	hasLoaded, err := images.load(ctx)
	if err != nil {
		return err
	}
	result.MayHaveChanged = true
	// The rest is short, and goes on if the person has left.
	return committer{supervisor: s, plan: p, hasLoadedImages: hasLoaded}.commit(context.WithoutCancel(ctx))
}

// about names the part of the file that is at fault.
func about(part string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	cause := fault.First(err)
	if cause.Object != "" {
		part += ": " + cause.Object
	}
	return problem.New(cause.Code, part+": "+cause.Message).WithHint(cause.Hint)
}
