package helm

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"github.com/tender-edge/tender/internal/base/problem"
)

// program is the helm on the PATH.
type program struct {
	path    string
	version *semver.Version
}

var findProgram = sync.OnceValues(func() (program, error) {
	path, err := exec.LookPath("helm")
	if err != nil {
		return program{}, noUsableHelm("the bundle is a Helm chart, but helm was not found on the PATH")
	}
	p := program{path: path}
	out, err := p.command("version", "--template", "{{.Version}}").Output()
	if err == nil {
		p.version, err = semver.NewVersion(strings.TrimSpace(string(out)))
	}
	if err != nil {
		return program{}, noUsableHelm("`" + path + " version` failed, or did not print a version")
	}
	if !p.atLeast(3, 13) {
		return program{}, noUsableHelm(fmt.Sprintf("%s is version %s, which is too old", path, p.version))
	}
	return p, nil
})

func noUsableHelm(message string) error {
	return problem.New(problem.RenderFailed, message).WithHint("install Helm 3.13 or later on tender's PATH " +
		"(for a static pod, run `tender install --with-helm`), " +
		"or publish the rendered chart with `tender push --render`")
}

func (p program) atLeast(major, minor uint64) bool {
	return p.version.Major() > major || (p.version.Major() == major && p.version.Minor() >= minor)
}

// missingDir cannot be created, so Helm finds no plugins or logins, and keeps no cache.
const missingDir = "/proc/nonexistent"

func (p program) command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.path, args...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + cmp.Or(os.Getenv("HOME"), missingDir),
		// This proxy refuses every connection. Loopback bypasses a proxy, so Helm reaches only the gateway.
		"HTTP_PROXY=127.0.0.1:0",
		"HTTPS_PROXY=127.0.0.1:0",
	}
	for _, name := range []string{
		"KUBECONFIG", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR", "DOCKER_CONFIG",
	} {
		cmd.Env = append(cmd.Env, name+"="+missingDir)
	}
	return cmd
}
