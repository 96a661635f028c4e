package testenv

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Part is something that a test needs besides Go: a program, a server, or root.
// It returns why this machine cannot provide it, or nil.
type Part func() error

// The parts that consist of more than one program.
var (
	// ControlPlane is for StartCluster.
	ControlPlane = Tool("etcd", apiServer)
	// Distribution is for StartRegistry.
	Distribution = Tool("docker-registry")
	// Git is for StartGitServer and NewRepository.
	Git = OnPath("git", "bash", "ssh", "ssh-keygen")
	// Disks is for NewExt4 and NewTmpfs.
	Disks Part = checkDisks
	// RealNode is for StartNode and NewMachine. It includes the programs that test the packages, such as rpm.
	RealNode Part = sync.OnceValue(checkNode)
)

var errShort = errors.New("-short leaves out tests that need more than Go")

// Tool is programs that `make tools` links into .tools/bin.
func Tool(names ...string) Part {
	return programs(names, "not in .tools/bin; run `make tools`", func(name string) error {
		_, err := os.Stat(filepath.Join(Bin(), name))
		return err
	})
}

// OnPath is programs of the operating system, such as tar.
func OnPath(names ...string) Part {
	return programs(names, "not on the PATH", func(name string) error {
		_, err := exec.LookPath(name)
		return err
	})
}

func programs(names []string, reason string, find func(name string) error) Part {
	return func() error {
		var missing []string
		for _, name := range names {
			if find(name) != nil {
				missing = append(missing, name)
			}
		}
		if len(missing) == 0 {
			return nil
		}
		return fmt.Errorf("%s: %s", strings.Join(missing, ", "), reason)
	}
}

// Need ends the test unless every part is there. It skips the test, except that a missing part fails it in CI.
// With -short it always skips.
func Need(t testing.TB, parts ...Part) {
	t.Helper()
	endOnError(t, Check(parts...))
}

func endOnError(t testing.TB, err error) {
	t.Helper()
	switch {
	case IsFailure(err):
		t.Fatal(err)
	case err != nil:
		t.Skip(err)
	}
}

// Check returns why the tests cannot use the parts, or nil. It is for TestMain; a test calls Need.
func Check(parts ...Part) error {
	if isShort() {
		return errShort
	}
	var errs []error
	for _, part := range parts {
		errs = append(errs, part())
	}
	return errors.Join(errs...)
}

// IsFailure reports whether an error of Check must fail the run. CI has every part, so it must skip nothing.
func IsFailure(err error) bool {
	return err != nil && !errors.Is(err, errShort) && os.Getenv("CI") != ""
}

func isShort() bool {
	if !testing.Testing() {
		return false
	}
	if !flag.Parsed() {
		flag.Parse() // TestMain runs before the testing package parses its flags
	}
	return testing.Short()
}

// Program returns the path of a program in .tools/bin. A test calls Need first.
func Program(name string) (string, error) {
	if err := Check(Tool(name)); err != nil {
		return "", fmt.Errorf("%w (a test that runs %s must call testenv.Need first)", err, name)
	}
	return filepath.Join(Bin(), name), nil
}

// NeedProgram is Need and Program in one call.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	Need(t, Tool(name))
	return filepath.Join(Bin(), name)
}
