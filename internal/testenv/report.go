package testenv

import (
	"fmt"
	"os"
	"strings"
)

// suites lists the tests that depend on a part, for ReportLeftOut.
var suites = []struct {
	tests string
	part  Part
}{
	{"the tests on a real API server, in apply", ControlPlane},
	{"the tests on a real registry, in source", Distribution},
	{"the comparisons with real tools", Tool("cosign2", "cosign3", "oras", "crane", "helm", "kustomize", "sops")},
	{"the tests of Git sources", Git},
	{"the test of the fleet's page in a browser", Tool("chromedriver")},
	{"the tests of power cuts and full disks", Disks},
	{"the tests on a real node, under systemd and of the packages", RealNode},
}

// ReportLeftOut tells the person who runs the tests which ones this machine skips, and why.
// notRun, unless nil, is why the calling package runs no test at all.
func ReportLeftOut(pkg string, notRun error) {
	if isShort() {
		printPastGoTest("Left out: every test that needs an outside program or root. `make test` runs every test.\n")
		return
	}
	var report strings.Builder
	for _, suite := range suites {
		if err := suite.part(); err != nil {
			fmt.Fprintf(&report, "Left out: %s (%v)\n", suite.tests, err)
		}
	}
	if notRun != nil {
		fmt.Fprintf(&report, "Left out: all of %s (%s)\n", pkg, strings.ReplaceAll(notRun.Error(), "\n", "; "))
	}
	if report.Len() > 0 {
		printPastGoTest(report.String())
	}
}

// printPastGoTest writes to the standard error of the go command, or else to the terminal.
// `go test ./...` discards what a passing package writes to its own output.
func printPastGoTest(text string) {
	for _, path := range []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), "/dev/tty"} {
		if out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			fmt.Fprint(out, text)
			_ = out.Close()
			return
		}
	}
	fmt.Fprint(os.Stderr, text)
}
