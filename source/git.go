package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/git"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/internal/base/problem"
)

func (c *Client) gitRemote(ref Ref) (git.Remote, error) {
	url, err := git.ParseURL(ref.Git)
	s := settingsOf(ref.Host, c.registries)
	if err == nil && url.Scheme == "http" && !s.PlainHTTP && !registry.IsLoopback(url) {
		err = problem.New(problem.SourceDenied, ref.Host+" would be reached with no TLS").WithHint("use git+https://, or set plainHTTP for the host under registries")
	}
	return git.Remote{
		URL: url, CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile, Username: s.Username, PasswordFile: s.PasswordFile,
		SSHKeyFile: s.SSHKeyFile, KnownHostsFile: s.KnownHostsFile, Patience: c.link.StallTimeout,
	}, err
}

// resolveGit takes a name for that of a branch before that of a tag.
func (c *Client) resolveGit(ctx context.Context, ref Ref, within *semver.Range) (Ref, error) {
	remote, err := c.gitRemote(ref)
	if err != nil {
		return ref, err
	}
	for _, kind := range []string{git.Heads, git.Tags} {
		name, isOfKind := strings.CutPrefix(ref.Tag, "refs/"+kind+"/")
		if (!isOfKind && strings.HasPrefix(name, "refs/")) || (within != nil && kind == git.Heads) {
			continue
		}
		ids, err := remote.List(ctx, kind)
		if err != nil {
			return ref, err
		}
		if within != nil {
			name = within.Highest(slices.Collect(maps.Keys(ids)))
			ref.Tag = name
		}
		if id := ids[name]; id != "" {
			ref.Digest = digestOf(gitManifest(id))
			c.commits.name(ref.Digest, id)
			return ref, nil
		}
	}
	if within != nil {
		return ref, nil
	}
	return ref, problem.New(problem.SourceNotFound, fmt.Sprintf("%s has no branch or tag %q", ref.Git, ref.Tag)).WithHint("check the bundle's ref; a commit takes its whole id")
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// fetchGit can verify only once it has the objects. It keeps none that fail, and does not ask for them again.
func (c *Client) fetchGit(ctx context.Context, ref Ref, policy Policy, blobs Blobs, progress Progress) (*Artifact, error) {
	proof := c.commits.recall(ref)
	if git.IsID(ref.Tag) && digestOf(gitManifest(ref.Tag)) == ref.Digest {
		proof.ID = ref.Tag
	} else if proof.ID == "" {
		raw, _ := readBlob(blobs, ref.Digest) // then it is not known
		if proof.ID = gitIDIn(raw); proof.ID == "" {
			return nil, problem.New(problem.SourceNotFound, fmt.Sprintf("%.19s is not known as a commit of %s", ref.Digest, ref.Git))
		}
	}
	if proof.Objects != nil {
		if _, err := admitGit(blobs, proof, policy); err != nil {
			return nil, err
		}
	}
	remote, err := c.gitRemote(ref)
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = func(int64, int64) {}
	}
	progress(0, 0)
	if ctx.Err() != nil { // the caller may want no download now
		return nil, context.Cause(ctx)
	}
	pack, err := remote.Fetch(ctx, proof.ID, cmp.Or(c.scratch, os.TempDir()), func(done int64) { progress(done, 0) })
	if err == nil {
		proof, err = proveCommit(ref.Git, proof.ID, pack)
	}
	if err != nil {
		return nil, err
	}
	c.commits.keep(ref, proof)
	a, err := admitGit(blobs, proof, policy)
	for _, content := range [][]byte{gitManifest(proof.ID), pack} {
		if err == nil {
			err = c.putBlob(ctx, blobs, content)
		}
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

func admitGit(blobs Blobs, proof commitProof, policy Policy) (*Artifact, error) {
	encoded, _ := json.Marshal(proof) // it has only text and bytes
	a, err := loadGit(blobs, proof.ID, encoded, policy)
	if err == nil && policy.Admit != nil {
		err = policy.Admit(a.Metadata())
	}
	return a, err
}
