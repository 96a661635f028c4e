// Dist builds the release files. Two runs on one commit, with one release of Go,
// give the same bytes: nothing takes a time, an owner or a path from the machine.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/tender-edge/tender/internal/base/version"
)

// release is one run of the build. The work folder is temporary, and lies outside the out folder.
type release struct {
	version, tag string
	time         time.Time
	out, work    string
}

func main() {
	log.SetFlags(0)
	var r release
	flag.StringVar(&r.version, "version", "", "the `version`, such as v1.2.3")
	flag.StringVar(&r.out, "out", "dist", "the `folder` to write")
	only := flag.String("only", "", "build only these `platforms`, such as linux_amd64,darwin_arm64")
	helm := flag.String("helm", "", "give the image with Helm only these `platforms`, or none; each takes minutes")
	flag.Parse()
	chosen, err := choosePlatforms(*only)
	if err != nil {
		log.Fatal("dist: ", err)
	}
	withHelm, err := chooseForHelm(*helm, chosen)
	if err != nil {
		log.Fatal("dist: ", err)
	}
	if err := r.build(chosen, withHelm); err != nil {
		log.Fatal("dist: ", err)
	}
}

func (r *release) build(chosen, withHelm []platform) (err error) {
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(r.version, "v")); err != nil {
		return fmt.Errorf("%q is not a version such as v1.2.3", r.version)
	}
	r.tag = version.TagOf(r.version)
	r.time = commitTime()
	if r.out, err = filepath.Abs(r.out); err != nil {
		return err
	}
	if r.work, err = os.MkdirTemp("", "dist-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.work)
	if err := r.clear(); err != nil {
		return err
	}
	common, err := r.commonFiles()
	if err != nil {
		return err
	}
	for _, p := range chosen {
		if err := r.buildFor(p, common); err != nil {
			return err
		}
	}
	err = errors.Join(r.writePlainImage(chosen, common), r.writeHelmImage(withHelm, common), r.writeExtras(common),
		r.writeSBOM("sbom.cdx.json", r.binary(chosen[0]), goModule("application", module, r.version)))
	if err != nil {
		return err
	}
	return r.writeChecksums()
}

// clear removes an earlier run's files, and nothing else.
func (r *release) clear() error {
	old, _ := filepath.Glob(filepath.Join(r.out, "tender_*")) // the pattern is valid
	for _, file := range old {
		if err := os.Remove(file); err != nil {
			return err
		}
	}
	return os.MkdirAll(r.out, 0o755)
}

func commitTime() time.Time {
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		out, _ := exec.Command("git", "log", "-1", "--format=%ct").Output() // a source archive has no history
		epoch = strings.TrimSpace(string(out))
	}
	if seconds, err := strconv.ParseInt(epoch, 10, 64); err == nil {
		return time.Unix(seconds, 0).UTC()
	}
	return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
}

func (r *release) path(suffix string) string { return filepath.Join(r.out, "tender_"+r.tag+"_"+suffix) }

func (r *release) binary(p platform) string { return r.path(p.String()) }

func (r *release) compile(to, goos, goarch string) error {
	_, err := run(goBuild(to, "./cmd/tender", module+"/internal/base/version.stamped="+r.version, goos, goarch))
	return err
}

// fixedEnv keeps the builder's own settings out of a program.
var fixedEnv = []string{"CGO_ENABLED=0", "GOFLAGS=", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0", "GOARM=7"}

// goBuild makes no debug information, which the linker would only drop. stamp is "VARIABLE=VALUE".
func goBuild(to, pkg, stamp, goos, goarch string) *exec.Cmd {
	cmd := exec.Command("go", "build", "-trimpath", "-gcflags=all=-dwarf=false", "-buildvcs=false", "-o", to,
		"-ldflags=-s -w -X "+stamp, pkg)
	cmd.Env = slices.Concat(os.Environ(), fixedEnv, []string{"GOOS=" + goos, "GOARCH=" + goarch})
	return cmd
}

func run(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return out, nil
}

func (r *release) writeExtras(common files) error {
	return errors.Join(
		os.WriteFile(r.path("config.schema.json"), common["config.schema.json"], 0o644),
		os.WriteFile(r.path("channel.schema.json"), common["channel.schema.json"], 0o644),
		os.WriteFile(r.path("alerts.yaml"), common["monitoring/alerts.yaml"], 0o644),
		os.WriteFile(r.path("dashboard.json"), common["monitoring/dashboard.json"], 0o644))
}

func (r *release) writeChecksums() error {
	all, _ := filepath.Glob(r.path("*")) // the pattern is valid
	var list []byte
	for _, file := range all {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(content), filepath.Base(file))
	}
	fmt.Printf("Wrote %d files for version %s to %s\n", len(all)+1, r.version, r.out)
	return os.WriteFile(r.path("checksums.txt"), list, 0o644)
}
