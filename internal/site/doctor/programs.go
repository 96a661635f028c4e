package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/tender-edge/tender/internal/base/subprocess"
)

// program is an external program that tender runs. args make it print its version.
type program struct {
	name string
	args []string
	// minVersion is empty if any version will do.
	minVersion string
	fix        string
}

var (
	helm = program{"helm", []string{"version", "--template", "{{.Version}}"}, "3.13",
		"download helm 3.13 or later from helm.sh, and install it in /usr/local/bin"}
	git = program{"git", []string{"--version"}, "2.31", "install git 2.31 or later as a system package"}
	ssh = program{"ssh", []string{"-V"}, "", "install the OpenSSH client as a system package"}
)

// snapFolders have the launchers of snaps. The service's PATH may lack them.
var snapFolders = []string{"/snap/bin", "/var/lib/snapd/snap/bin"}

const (
	snapCause = "a snap, which cannot start in tender's sandbox, because snap-confine needs extra privileges"
	podFix    = "; if tender runs as a static pod, also run `tender install --mount PATH` for the program"
)

// checkPrograms runs each program that the config needs, in this process's sandbox.
func (c checker) checkPrograms(ctx context.Context, daemonsHelm Helm) []Finding {
	found := c.checkHelm(daemonsHelm)
	for _, bundle := range c.sources() {
		if bundle.Ref.Git == "" {
			continue
		}
		found = append(found, git.check(ctx))
		if strings.HasPrefix(bundle.Ref.Git, "ssh:") {
			found = append(found, ssh.check(ctx))
		}
	}
	return append(found, c.checkHelpers(ctx)...)
}

func (p program) check(ctx context.Context) Finding {
	path, err := exec.LookPath(p.name)
	var out string
	if err == nil {
		out, err = run(ctx, exec.Command(path, p.args...))
	}
	version := versionIn(out)
	snap := p.snap()
	switch {
	case err != nil && snap != "":
		return Programs.Fail(snap+" is "+snapCause, p.fix)
	case err != nil && strings.Contains(out, "snap-confine"):
		return Programs.Fail(path+" starts "+snapCause, p.fix)
	case path == "":
		message := fmt.Sprintf("%s is not on tender's PATH (%s)", p.name, os.Getenv("PATH"))
		return Programs.Fail(message, p.fix+podFix)
	case err != nil:
		message := fmt.Sprintf("%s does not run: %v: %.200q", path, err, strings.TrimSpace(out))
		return Programs.Fail(message, p.fix+podFix)
	case p.minVersion == "":
		return Programs.Pass(path + " runs")
	case version == nil:
		return Programs.Fail("cannot determine the version of "+path, p.fix)
	case version.LessThan(semver.MustParse(p.minVersion)):
		return Programs.Fail(fmt.Sprintf("%s is version %s, which is too old", path, version), p.fix)
	default:
		return Programs.Pass(fmt.Sprintf("%s runs, version %s", path, version))
	}
}

func versionIn(text string) *semver.Version {
	version, _ := semver.NewVersion(regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(text)) // nil if text has no version
	return version
}

// snap returns the launcher that stands for the program, or "" if the PATH has a real one or there is none.
func (p program) snap() string {
	if path, err := exec.LookPath(p.name); err == nil {
		if isSnapLauncher(path) {
			return path
		}
		return ""
	}
	for _, folder := range snapFolders {
		for _, name := range []string{p.name, "microk8s." + p.name + "3"} {
			if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
				return filepath.Join(folder, name)
			}
		}
	}
	return ""
}

// isSnapLauncher is true for a link to the snap program. A link straight to a snap's own file needs no snap-confine.
func isSnapLauncher(path string) bool {
	target, _ := filepath.EvalSymlinks(path)
	return filepath.Base(target) == "snap" || slices.Contains(snapFolders, filepath.Dir(target))
}

// run returns the start of what a program writes. It ends one that hangs, along with its children.
func run(ctx context.Context, cmd *exec.Cmd) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var out headBuffer
	cmd.Stdout, cmd.Stderr = &out, &out
	cmd.SysProcAttr = subprocess.Dependent()
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return "", err
	}
	// Kill fails only if the program has already ended.
	stop := context.AfterFunc(ctx, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	err := cmd.Wait()
	if !stop() {
		err = errors.New("timed out after " + timeout.String())
	} else if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // the program has succeeded, and left a child such as an agent running
	}
	return string(out), err
}

// headBuffer keeps the first bytes that are written to it.
type headBuffer []byte

func (h *headBuffer) Write(data []byte) (int, error) {
	const limit = 64 << 10
	*h = append(*h, data[:min(len(data), limit-len(*h))]...)
	return len(data), nil
}
