package install

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/control"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/store"
)

// WarnOfHelm says if a bundle needs Helm, and the running daemon has none that works.
// A bundle's content is known only after its download, so call it after the first sync.
func (h Host) WarnOfHelm(ctx context.Context) {
	// A daemon that does not answer shows in the status.
	report, _ := control.Client{StateDir: config.StateDir(h.ConfigFile)}.CheckHelm(ctx)
	h.warn(report)
}

// predictHelm is WarnOfHelm for a daemon that is not started. It knows only the config and what is stored.
func (h Host) predictHelm(cfg *config.Config, helm doctor.Helm) {
	db, err := store.OpenReadOnly(cfg.StateDir)
	if err != nil {
		h.warn(doctor.CheckHelm(cfg, nil, helm))
		return
	}
	defer db.Close()
	h.warn(doctor.CheckHelm(cfg, db, helm))
}

func (h Host) warn(report doctor.Report) {
	for _, finding := range report.Findings {
		if finding.Level != doctor.OK {
			h.Note("Warning: " + finding.Message + ". To fix that, " + finding.Fix + ".")
		}
	}
}

// DaemonsHelm is for the checks that run outside the daemon. A static pod does not see the helm of this process.
func (h Host) DaemonsHelm(ctx context.Context) doctor.Helm {
	h.ConfigFile = absolute(h.ConfigFile)
	if path := h.Manifest(); path != "" {
		if m, err := readManifest(path); err == nil {
			return m.helm()
		}
	}
	return doctor.OwnHelm(ctx)
}

// helm prefers the image's own helm, as the image's PATH does.
func (m *manifest) helm() doctor.Helm {
	inImage := doctor.ImageHelm(m.image())
	hostFiles := []string{"/usr/local/bin/helm", "/usr/bin/helm", "/bin/helm"}
	i := slices.IndexFunc(hostFiles, func(file string) bool { return exists(file) && m.hasMount(file, true) })
	if inImage.Level == doctor.OK || i < 0 {
		return inImage
	}
	return doctor.Helm{Finding: doctor.Programs.Pass("the static pod mounts " + hostFiles[i])}
}

func (p *pod) helm() doctor.Helm { return p.draft.helm() }

func (service) helm() doctor.Helm {
	path := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin" // systemd's default
	text, _ := os.ReadFile(environmentFile)                     // The file is optional.
	for line := range strings.Lines(string(text)) {
		if value, isPath := strings.CutPrefix(strings.TrimSpace(line), "PATH="); isPath {
			path = strings.Trim(value, `"'`)
		}
	}
	return doctor.ServiceHelm(path)
}
