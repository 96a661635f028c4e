package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Repository is a Git work tree on the branch main. By default it signs with the SSH key ../signer.
type Repository struct {
	testing.TB
	Dir string
}

// NewRepository creates a repository in dir, with flags for git init.
func NewRepository(t testing.TB, dir string, flags ...string) Repository {
	Need(t, Git)
	require.NoError(t, os.MkdirAll(dir, 0o700))
	r := Repository{t, dir}
	r.Run(`git init -q -b main "$@"
		git config user.name Publisher && git config user.email publisher@example.com
		[[ -e ../signer ]] || ssh-keygen -q -t ed25519 -N '' -f ../signer
		git config gpg.format ssh && git config user.signingKey "$PWD/../signer"`, flags...)
	return r
}

// Run runs lines of bash in the work tree, and returns what they print.
func (r Repository) Run(script string, args ...string) string {
	r.Helper()
	var stderr strings.Builder
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.Dir + "/..", "GIT_CONFIG_NOSYSTEM=1"}
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(r, err, "%s\n%s", script, &stderr)
	return strings.TrimSpace(string(out))
}

// Commit writes a file, commits all that has changed with flags such as -S, and returns the id.
func (r Repository) Commit(name, content string, flags ...string) string {
	r.Helper()
	return r.Run(`mkdir -p "$(dirname "$1")" && printf %s "$2" >"$1" && git add -A &&
		git commit -q --allow-empty -m change "${@:3}" && git rev-parse HEAD`,
		append([]string{name, content}, flags...)...)
}
