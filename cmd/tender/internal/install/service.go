package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/systemd"
)

const (
	unitName        = "tender.service"
	ownUnit         = "/etc/systemd/system/" + unitName
	dropIn          = ownUnit + ".d/10-install.conf"
	environmentFile = "/etc/default/tender"
	packagedProgram = "/usr/bin/tender"
	ownProgram      = "/usr/local/bin/tender"
)

// banner starts each unit file that tender writes. Its wording must not change: a unit that another version wrote
// would count as the user's own, and would be neither updated nor removed.
const banner = "# Written by `tender install`, which replaces it. For changes use `systemctl edit tender`.\n"

// service runs the daemon under systemd.
type service struct {
	Host
	noStart bool
}

func booted() bool { return exists("/run/systemd/system") }

func packaged() bool {
	return exists(packagedProgram) &&
		(exists("/lib/systemd/system/"+unitName) || exists("/usr/lib/systemd/system/"+unitName))
}

// systemctlError marks the failure of a systemctl command.
type systemctlError struct{ error }

func (e systemctlError) Unwrap() error { return e.error }

func systemctl(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		first, _, _ := strings.Cut(text, "\n")
		return text, systemctlError{fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, first)}
	}
	return text, nil
}

func (s service) check(ctx context.Context, cfg *config.Config) error {
	if _, err := exec.LookPath("systemctl"); err != nil || (!booted() && !s.noStart) {
		return problem.WithHint(errors.New("cannot install the service: systemd is not running on this machine"),
			"use --static-pod FOLDER, or configure your init system to start `tender run`; "+
				"if you are building a disk image that has systemd, use --no-start")
	}
	if os.Geteuid() != 0 && !s.isDryRun() {
		return problem.WithHint(errors.New("only root can install a service"), "run this command with sudo")
	}
	if !s.isServiceConfig() && isInUse(ctx) {
		return problem.WithHint(errors.New("tender.service is already installed with a different config file"),
			"pass the service's config with --config (TENDER_CONFIG in `systemctl cat tender`, or else "+
				config.DefaultFile+"); to switch files, first run `tender uninstall --config` with that file")
	}
	paths := append([]string{s.ConfigFile, cfg.StateDir}, cfg.Files()...)
	for _, cluster := range cfg.Clusters() {
		paths = append(paths, cluster.Path)
	}
	for _, path := range paths {
		if within(path, "/tmp") || within(path, "/var/tmp") {
			return problem.WithHint(fmt.Errorf("the service cannot use %s, because it has a private /tmp", path),
				"use a path outside /tmp and /var/tmp")
		}
	}
	return nil
}

func (s service) write(ctx context.Context, cfg *config.Config) (changed bool, err error) {
	writeDropIn := func() (bool, error) { return s.writeDropIn(cfg) }
	for _, step := range []func() (bool, error){s.writeUnit, s.writeEnvironment, writeDropIn} {
		more, err := step()
		if err != nil {
			return false, err
		}
		changed = changed || more
	}
	if s.isDryRun() {
		s.Note("Would enable " + unitName + ".")
		return changed, nil
	}
	if booted() {
		if _, err := systemctl(ctx, "daemon-reload"); err != nil {
			return false, err
		}
	}
	verb := "enable"
	if changed {
		verb = "reenable" // The existing link may point to a unit file that was removed.
	}
	_, err = systemctl(ctx, verb, unitName)
	return changed, err
}

// writeUnit writes the unit file, unless a package or the user has provided one.
func (s service) writeUnit() (bool, error) {
	self, err := os.Executable()
	if err != nil {
		return false, err
	}
	if old, err := os.ReadFile(ownUnit); err == nil && !bytes.HasPrefix(old, []byte(banner)) {
		s.Note("Kept " + ownUnit + " unchanged, because `tender install` did not write it.")
		return false, nil
	}
	if packaged() && sameContent(self, packagedProgram) {
		if exists(ownProgram) && !sameContent(self, ownProgram) {
			s.Note("The service runs " + packagedProgram + ". Remove " + ownProgram +
				": it is a different version, and your shell finds it first.")
		}
		return s.removeFile(ownUnit)
	}
	program := self
	copied := false
	if self != packagedProgram {
		// A home folder may not be mounted at boot, and others may be able to write there.
		content, err := os.ReadFile(self)
		if err != nil {
			return false, err
		}
		program = ownProgram
		if copied, err = s.writeFile(program, content, 0o755); err != nil {
			return false, err
		}
	}
	changed, err := s.writeFile(ownUnit, []byte(banner+systemd.Unit(program)), 0o644)
	return changed || copied, err
}

func sameContent(a, b string) bool {
	first, err := os.ReadFile(a)
	second, _ := os.ReadFile(b)
	return err == nil && bytes.Equal(first, second)
}

func quote(value string) string { return strconv.Quote(strings.ReplaceAll(value, "%", "%%")) }

// writeDropIn points the unit to a config or a state folder that is not at the default path.
func (s service) writeDropIn(cfg *config.Config) (bool, error) {
	var lines string
	if s.ConfigFile != config.DefaultFile {
		lines += "Environment=" + quote("TENDER_CONFIG="+s.ConfigFile) + "\n"
	}
	if cfg.StateDir != config.DefaultStateDir {
		if err := s.makeStateDir(cfg.StateDir); err != nil {
			return false, err
		}
		lines += "ReadWritePaths=" + quote(cfg.StateDir) + "\n[Unit]\nRequiresMountsFor=" + quote(cfg.StateDir) + "\n"
	}
	if lines == "" {
		return s.removeFile(dropIn)
	}
	return s.writeFile(dropIn, []byte(banner+"[Service]\n"+lines), 0o644)
}

// writeEnvironment passes this shell's proxy settings to the service. It never overwrites the file.
func (s service) writeEnvironment() (bool, error) {
	var lines string
	for _, proxy := range proxies() {
		lines += proxy.name + "=" + strconv.Quote(proxy.value) + "\n"
	}
	if lines == "" || exists(environmentFile) {
		return false, nil
	}
	return s.writeFile(environmentFile, []byte(lines), 0o600)
}

func (s service) start(ctx context.Context, daemon control.Client, restart bool) error {
	verb := "start"
	if restart || outdated(ctx, daemon) {
		verb = "restart"
	}
	if _, err := systemctl(ctx, verb, unitName); err != nil {
		return problem.WithHint(err, "see `journalctl -u tender -n 20` and `tender doctor`")
	}
	s.Note("tender.service is running, and starts at boot.")
	return nil
}

// hasService reports whether the service is enabled or running, with this config.
func (h Host) hasService(ctx context.Context) bool { return h.isServiceConfig() && isInUse(ctx) }

func isInUse(ctx context.Context) bool {
	state, _ := systemctl(ctx, "is-active", unitName) // It also fails for a unit that is not active.
	return state == "active" || state == "activating" || isEnabled(ctx)
}

func isEnabled(ctx context.Context) bool {
	state, _ := systemctl(ctx, "is-enabled", unitName) // It also fails for a unit that is not enabled.
	return state == "enabled"
}

// isServiceConfig reports whether the service uses this config. A mistyped --config must not affect the service.
func (h Host) isServiceConfig() bool {
	text, _ := os.ReadFile(dropIn)
	if bytes.Contains(text, []byte("TENDER_CONFIG=")) {
		return bytes.Contains(text, []byte(quote("TENDER_CONFIG="+h.ConfigFile)))
	}
	return h.ConfigFile == config.DefaultFile
}

func (h Host) removeService(ctx context.Context) (found bool, err error) {
	if !h.isServiceConfig() {
		return false, nil
	}
	found = h.hasService(ctx)
	if found {
		args := []string{"disable", unitName}
		if booted() {
			args = append(args, "--now")
		}
		if _, err := systemctl(ctx, args...); err != nil {
			return true, err
		}
		h.Note("Stopped and disabled tender.service.")
	}
	for _, path := range []string{dropIn, ownUnit} {
		if text, _ := os.ReadFile(path); bytes.HasPrefix(text, []byte(banner)) {
			if found, err = h.removeFile(path); err != nil {
				return true, err
			}
		}
	}
	_ = os.Remove(filepath.Dir(dropIn)) // The folder stays if it has other drop-ins.
	if found && booted() {
		_, err = systemctl(ctx, "daemon-reload")
	}
	return found, err
}
