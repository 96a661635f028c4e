package render

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/tender-edge/tender/apply"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/subprocess"
)

// request asks for one bundle to be rendered for several sites.
type request struct {
	Job
	Sites   []Settings
	Purpose purpose
}

// reply is the result for one site.
type reply struct {
	Output
	Problems []*problem.Problem
	// RepeatsIdentities says that a session's process has left out Identities, which are those of its last reply.
	RepeatsIdentities bool
}

func (r reply) err() error {
	if len(r.Problems) == 0 {
		return nil
	}
	if r.Problems[0].Code == problem.ClusterUnreachable {
		return &apply.Error{Class: apply.Transient, Problems: r.Problems}
	}
	return &apply.Error{Class: apply.Invalid, Problems: r.Problems}
}

// resultFunc receives the result for the site at index i of a request.
type resultFunc = func(i int, out Output, err error)

func run(ctx context.Context, req request, each resultFunc) error {
	req.Limits = cmp.Or(req.Limits, subprocess.Default)
	if req.needsChild() {
		return runInChild(ctx, req, each)
	}
	return runInProcess(ctx, req, each)
}

func runForSite(ctx context.Context, job Job, settings Settings, goal purpose) (out Output, _ error) {
	var renderErr error
	err := run(ctx, request{Job: job, Sites: []Settings{settings}, Purpose: goal}, func(_ int, o Output, err error) {
		out = o
		renderErr = err
	})
	return out, cmp.Or(err, renderErr)
}

func runInProcess(ctx context.Context, req request, each resultFunc) error {
	return renderSites(ctx, req, func(i int, r reply) error {
		each(i, r.Output, r.err())
		return context.Cause(ctx)
	})
}

// maxInProcessBytes is the size up to which plain manifests are rendered without a child process.
const maxInProcessBytes = 64 << 10

// needsChild reports whether a render may take so much time or memory that it must be possible to kill it.
// Starting a process costs far more than rendering a small bundle: see BenchmarkHundredSmallBundles.
func (r request) needsChild() bool {
	size := 0
	for _, content := range r.Files {
		size += len(content)
		if size > maxInProcessBytes || mayHaveAliases(content) {
			return true
		}
	}
	return slices.ContainsFunc(r.Sites, func(s Settings) bool {
		content, _ := contentAt(r.Files, s.Path)
		return content != plainContent || s.Substitute == FluxSyntax
	})
}

// mayHaveAliases reports whether a file has the characters of a YAML anchor and an alias.
// Aliases can expand a small file to tens of megabytes. A false alarm only costs a process.
func mayHaveAliases(content []byte) bool {
	return bytes.Contains(content, []byte("&")) && bytes.Contains(content, []byte("*"))
}
