// Package content turns a stored revision into manifests: it verifies it again, and renders it or reads the cache.
package content

import (
	"context"
	"slices"

	"github.com/tender-edge/tender/agent/internal/state"
	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

// Release is a release that is verified and rendered.
type Release struct {
	render.Output
	Revision store.Revision
	Metadata source.Metadata
	// ID is the release that was asked for, with the values that its render has turned out to use.
	ID store.Release
	// isUncached says that the render cache does not have it.
	isUncached bool
}

// Trust says under which keys a stored revision is verified.
type Trust bool

const (
	// TodaysKeys is for a release that is to start, or to be rolled back to.
	TodaysKeys Trust = false
	// OnceVerified is for a release that runs. If a key vouched for it when it was fetched, that is enough:
	// a withdrawn key must not stop its repair.
	OnceVerified Trust = true
)

// Verify loads a stored revision.
func Verify(b *state.Bundle, revision store.Revision, trust Trust) (*source.Artifact, error) {
	keys := source.Policy{InsecureSkipVerify: true}
	if trust == TodaysKeys || len(revision.Signers) == 0 {
		var err error
		if keys, err = b.Settings().Policy(); err != nil {
			return nil, err
		}
	}
	return source.Load(b.Blobs(), revision.Digest, revision.Signatures, keys)
}

// Load verifies a release, and takes it from the render cache or else renders it.
func Load(ctx context.Context, b *state.Bundle, release store.Release, trust Trust) (Release, error) {
	revision, err := b.Revision(release.Digest)
	if err != nil {
		return Release{}, err
	}
	artifact, err := Verify(b, revision, trust)
	if err != nil {
		return Release{}, err
	}
	loaded := Release{Revision: revision, Metadata: artifact.Metadata(), ID: release}
	hasBegun := hasBegun(b, release)
	// A chart's render belongs to one place in the chart's history, so one that is left over is not used again.
	if hasBegun || !render.Uses(release.Uses).IsChart() {
		if loaded.Output, err = b.Renders.Get(release); err == nil {
			return loaded, nil
		}
	}
	rendering, err := renderSettings(b.Settings(), release, hasBegun)
	if err != nil {
		return loaded, err
	}
	loaded.isUncached = true
	loaded.Output, err = renderRelease(ctx, b, artifact, rendering, release)
	if err == nil && !hasBegun {
		loaded.ID = policy.NewRelease(release.Digest, rendering, loaded.Uses)
	}
	return loaded, err
}

func hasBegun(b *state.Bundle, release store.Release) bool {
	return slices.Contains(policy.BegunReleases(b.State()), release)
}

// renderSettings returns an error if today's values would not give that release again.
func renderSettings(settings *desired.Bundle, release store.Release, hasBegun bool) (render.Settings, error) {
	rendering := settings.Rendering()
	if hasBegun && release.Values == "" {
		rendering = render.Settings{} // the release uses no values, whatever they are now
	}
	rendering.Path = release.Path
	rendering.Namespace = release.Namespace
	if policy.NewRelease(release.Digest, rendering, render.Uses(release.Uses)) != release {
		const message = "the revision's rendered manifests are missing from the state folder, " +
			"and cannot be rendered again because the site's values have changed"
		return rendering, problem.New(problem.RenderFailed, message).
			WithHint("restore the previous values, or run `tender sync --now` to apply the new values")
	}
	return rendering, nil
}

func renderRelease(
	ctx context.Context, b *state.Bundle, artifact *source.Artifact, rendering render.Settings, release store.Release,
) (render.Output, error) {
	settings := b.Settings()
	job, err := newJob(settings, artifact, chartTarget(b.State(), release))
	if err != nil {
		return render.Output{}, err
	}
	job.SiteIdentity = b.SiteIdentity()
	// Identities that cannot be read count only for a bundle that needs them.
	var noIdentities error
	job.Identities, noIdentities = settings.Identities()
	out, err := render.Render(ctx, job, rendering)
	if noIdentities != nil && problem.Is(err, problem.DecryptionFailed) {
		return out, noIdentities
	}
	return out, err
}

// NextJob returns the job that renders an artifact as a bundle's next release.
func NextJob(settings *desired.Bundle, state store.State, artifact *source.Artifact) (render.Job, error) {
	job, err := newJob(settings, artifact, chartTarget(state, policy.NoRelease))
	job.Identities, _ = settings.Identities() // the render fails if it needs them
	return job, err
}

func newJob(settings *desired.Bundle, artifact *source.Artifact, target helm.Target) (render.Job, error) {
	target.Cluster = &helm.Cluster{Kubeconfig: settings.Cluster.Choice, User: settings.User(), Bundle: settings.Name}
	files, err := artifact.Files()
	return render.Job{Files: files, Limits: settings.RenderLimits, Target: target}, err
}

// Cache puts a release in the render cache. It fails only if the disk refuses a release that has not begun,
// and that could not be rendered again from the blobs alone.
func Cache(b *state.Bundle, r *Release) error {
	if !r.isUncached {
		return nil
	}
	r.isUncached = false
	mustBeDurable := r.ID.Values != "" || r.Encrypted > 0
	err := b.Renders.Put(r.ID, r.Output, mustBeDurable)
	if err == nil || !mustBeDurable || hasBegun(b, r.ID) {
		return nil
	}
	b.Renders.Forget(r.ID) // or the next try would take the copy in memory for a stored one
	return err
}

// LoadAndRecache is Load for the reconciler. It puts a begun release back in the render cache, if that has lost it.
func LoadAndRecache(ctx context.Context, b *state.Bundle, release store.Release, trust Trust) (Release, error) {
	loaded, err := Load(ctx, b, release, trust)
	if err == nil && loaded.isUncached && hasBegun(b, release) {
		b.Log.Info("rendered the revision again, because its stored manifests were missing", "digest", release.Digest)
		err = Cache(b, &loaded)
	}
	return loaded, err
}

// Pick returns the manifests of some objects of a begun release. As a rule it reads only those from the cache.
func Pick(ctx context.Context, b *state.Bundle, release store.Release, ids []apply.ID) ([]apply.Manifest, error) {
	revision, err := b.Revision(release.Digest)
	if err != nil {
		return nil, err
	}
	// An unsigned revision may be used only for as long as the config has insecureSkipVerify.
	if len(revision.Signers) == 0 {
		if _, err := Verify(b, revision, OnceVerified); err != nil {
			return nil, err
		}
	}
	if picked, err := b.Renders.Pick(release, ids); err == nil {
		return picked, nil
	}
	if _, err := LoadAndRecache(ctx, b, release, OnceVerified); err != nil {
		return nil, err
	}
	return b.Renders.Pick(release, ids)
}

// Objects returns the objects of a release.
func Objects(ctx context.Context, b *state.Bundle, release store.Release) ([]apply.ID, error) {
	loaded, err := Load(ctx, b, release, OnceVerified)
	if err != nil {
		return nil, err
	}
	return apply.IDs(loaded.Manifests, release.Namespace)
}
