package input

import (
	"bytes"
	"context"
	"os/exec"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render/sops"
)

// git returns what the command prints. It returns nothing outside a checkout, or with no git.
func git(ctx context.Context, dir string, args ...string) []byte {
	args = append([]string{"--no-optional-locks", "-c", "core.fsmonitor=false", "-C", dir}, args...)
	out, _ := exec.CommandContext(ctx, "git", args...).Output()
	return out
}

func gitFiles(ctx context.Context, dir, which string) []string {
	return strings.FieldsFunc(string(git(ctx, dir, "ls-files", "-z", which)), func(c rune) bool { return c == 0 })
}

func isGitTop(dir string) bool {
	top, err := realPath(dir)
	return err == nil && gitTop(top) == top
}

// revisionsOf returns the commit that is checked out, and the branches and tags that point to that commit.
// It returns nil unless dir is a checkout's top.
func revisionsOf(ctx context.Context, dir string) []string {
	commit := git(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD")
	if len(commit) == 0 || !isGitTop(dir) {
		return nil
	}
	pointing := []string{"for-each-ref", "--points-at=HEAD"}
	local := git(ctx, dir, append(pointing, "--format=%(refname:lstrip=2)", "refs/heads", "refs/tags")...)
	remote := git(ctx, dir, append(pointing, "--format=%(refname:lstrip=3)", "refs/remotes")...)
	return strings.Fields(string(slices.Concat(commit, local, remote)))
}

// remoteOf returns the URL of origin, or else of the first remote. It returns "" unless dir is a checkout's top.
func remoteOf(ctx context.Context, dir string) string {
	if !isGitTop(dir) {
		return ""
	}
	for _, name := range append([]string{"origin"}, strings.Fields(string(git(ctx, dir, "remote")))...) {
		if url := bytes.TrimSpace(git(ctx, dir, "config", "--get", "remote."+name+".url")); len(url) > 0 {
			return folder.WithoutCredentials(string(url))
		}
	}
	return ""
}

// restoreEncrypted undoes `sops decrypt --in-place`: it takes from Git each file that is encrypted only there.
func restoreEncrypted(ctx context.Context, dir string, files migration.Files) (restored []string) {
	isEncrypted := func(content []byte) bool { return bytes.Contains(content, []byte(sops.Mark)) }
	for _, name := range gitFiles(ctx, dir, "--modified") {
		if content, ok := files[name]; !ok || isEncrypted(content) {
			continue
		}
		if stored := git(ctx, dir, "cat-file", "blob", ":./"+name); isEncrypted(stored) {
			files[name] = stored
			restored = append(restored, name)
		}
	}
	return restored
}
