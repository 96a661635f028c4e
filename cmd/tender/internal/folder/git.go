package folder

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/base/mask"
)

// Commit is what Git knows of a folder. It is zero outside a repository, or with no git.
type Commit struct {
	// Remote is the address of origin, with no credentials.
	Remote string
	// ID ends in "-dirty" when tracked files differ from the commit.
	ID   string
	Time time.Time
}

// CommitOf asks Git about the source that Read was given.
func CommitOf(ctx context.Context, source string) Commit {
	dir := source
	scope := "."
	if info, err := os.Stat(source); err != nil {
		dir = "."
	} else if !info.IsDir() {
		dir = filepath.Dir(source)
		scope = filepath.Base(source)
	}
	git := func(args ...string) string {
		args = append([]string{"--no-optional-locks", "-C", dir}, args...)
		out, _ := exec.CommandContext(ctx, "git", args...).Output() // A failure gives no output, and so no commit.
		return strings.TrimSpace(string(out))
	}
	id, epoch, _ := strings.Cut(git("log", "-1", "--no-show-signature", "--format=%H %ct"), " ")
	seconds, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		return Commit{}
	}
	if git("status", "--porcelain", "--untracked-files=no", "--", scope) != "" {
		id += "-dirty"
	}
	remote := WithoutCredentials(git("config", "--get", "remote.origin.url"))
	return Commit{Remote: remote, ID: id, Time: time.Unix(seconds, 0)}
}

// WithoutCredentials removes the token that CI systems put in a remote's address.
func WithoutCredentials(remote string) string {
	if !strings.Contains(remote, "://") {
		return remote
	}
	address, err := url.Parse(remote)
	if err != nil || mask.HasMisreadLogin(remote) {
		return ""
	}
	address.User = nil
	address.RawQuery = ""
	return address.String()
}
