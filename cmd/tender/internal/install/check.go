package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/doctor"
)

// Check returns doctor's findings on whether the daemon runs, and will run again after a reboot.
func (h Host) Check(ctx context.Context, daemon control.Client) []doctor.Finding {
	h.ConfigFile = absolute(h.ConfigFile)
	found, fix := h.checkSetup(ctx)
	const check = doctor.Service
	vitals, err := daemon.Probe(ctx)
	switch {
	case errors.Is(err, control.ErrNoDaemon) && fix == "":
		return []doctor.Finding{check.Warn("tender is not installed, and no daemon runs",
			"run `tender install`, unless something else starts `tender run`")}
	case errors.Is(err, control.ErrNoDaemon):
		return append(found, check.Fail("the daemon is not running", fix))
	case err != nil:
		message, hint := problem.Split(err)
		if !errors.Is(err, control.ErrNoPermission) {
			hint = "restart it, if the watchdog or the kubelet does not; " + hint
		}
		return append(found, check.Fail(message, hint))
	case vitals.Stuck != "":
		return append(found, check.Fail(vitals.Stuck,
			"restart it, if the watchdog does not; please report this, with `tender doctor --support FILE`"))
	case vitals.Version != version.String():
		message := fmt.Sprintf("the daemon is release %s, and this command is %s", vitals.Version, version.String())
		return append(found, check.Warn(message, "run `tender install` with the one that you want"))
	default:
		return append(found, check.Pass("the daemon runs, release "+vitals.Version))
	}
}

// checkSetup checks the service or the static pod.
// fix is the advice for a stopped daemon, or "" if nothing is installed.
func (h Host) checkSetup(ctx context.Context) (found []doctor.Finding, fix string) {
	const check = doctor.Service
	manifest := h.Manifest()
	asService := h.hasService(ctx)
	switch {
	case manifest != "" && asService:
		return []doctor.Finding{check.Fail("both the service and the static pod are installed",
			"run `tender uninstall`, then `tender install` one way")}, "see above"
	case manifest != "":
		return h.checkPod(ctx, manifest)
	case asService && isEnabled(ctx):
		found = append(found, check.Pass("tender.service starts at boot"))
	case asService:
		found = append(found, check.Fail("tender.service does not start at boot", "run `systemctl enable tender`"))
	default:
		return []doctor.Finding{check.Warn("neither systemd nor a kubelet starts the daemon at boot",
			"run `tender install`, unless something else does")}, ""
	}
	return found, "see why with `journalctl -u tender -n 20`, then run `tender install`"
}

func (h Host) checkPod(ctx context.Context, path string) (found []doctor.Finding, fix string) {
	m, err := readManifest(path)
	if err != nil {
		message, hint := problem.Split(err)
		return []doctor.Finding{doctor.Service.Fail(message, hint)}, hint
	}
	var reason string
	if cfg, err := config.Load(h.ConfigFile); err == nil {
		for _, need := range slices.Concat(h.hostPaths(cfg), imageFolders(ctx, cfg, path)) {
			if !m.hasMount(need, true) {
				found = append(found, doctor.Service.Warn("the static pod cannot see "+need,
					"run `tender install`, which adds the mount"))
			}
		}
		reason = waitingReason(ctx, cfg.Kubeconfig, m.image())
	}
	found = append(found, doctor.Service.Pass("the static pod's manifest is "+path))
	return found, podHint(path, m.image(), reason)
}
