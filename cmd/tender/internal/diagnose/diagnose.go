// Package diagnose gathers the findings of `tender doctor`. It runs the checks
// of site/doctor as near to the daemon as it can, and adds those of the installation.
package diagnose

import (
	"context"
	"errors"

	"github.com/tender-edge/tender/cmd/tender/internal/install"
	"github.com/tender-edge/tender/cmd/tender/internal/local"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/store"
)

// Run returns all findings for the daemon of a config.
func Run(ctx context.Context, client local.Client, host install.Host) doctor.Report {
	report := asDaemon(ctx, client, host)
	daemon, err := client.Daemon()
	if err != nil {
		return report // The report already has the error in the config.
	}
	report.Add(host.Check(ctx, daemon)...)
	site, err := client.Status(ctx, "")
	report.Relay(site)
	if err != nil && report.Count(doctor.Error) == 0 {
		report.Add(doctor.Disk.Fail("cannot read the site's status: "+err.Error(),
			"check the disk that contains the state folder (stateDir); if the folder is damaged, move it away: "+
				"tender then starts with an empty state, and deletes no objects"))
	}
	return report
}

// asDaemon runs the checks in the daemon, or else in a copy of the service's sandbox, or else in this process.
func asDaemon(ctx context.Context, client local.Client, host install.Host) doctor.Report {
	if report, err := inDaemon(ctx, client); err == nil {
		return report
	}
	report, err := host.CheckInSandbox(ctx)
	if err == nil {
		return report
	}
	report = InProcess(ctx, host)
	if !errors.Is(err, install.ErrNoService) {
		report.Add(doctor.Service.Warn(
			"the checks ran outside the service's sandbox, so the daemon may get other results: "+err.Error(),
			"start the service, and run `tender doctor` again as root"))
	}
	return report
}

func inDaemon(ctx context.Context, client local.Client) (doctor.Report, error) {
	daemon, err := client.Daemon()
	if err != nil {
		return doctor.Report{}, err
	}
	// The probe has a short timeout, so doctor does not wait for a daemon that hangs.
	if _, err := daemon.Probe(ctx); err != nil {
		return doctor.Report{}, err
	}
	return daemon.Examine(ctx)
}

// InProcess runs the checks in this process. They include the store unless a daemon has it open.
func InProcess(ctx context.Context, host install.Host) doctor.Report {
	cfg, err := config.Load(host.ConfigFile)
	if err != nil {
		return doctor.Examine(ctx, host.ConfigFile, nil, host.DaemonsHelm)
	}
	db, err := store.OpenReadOnly(cfg.StateDir)
	if err != nil {
		return doctor.Examine(ctx, host.ConfigFile, nil, host.DaemonsHelm)
	}
	defer db.Close()
	return doctor.Examine(ctx, host.ConfigFile, db, host.DaemonsHelm)
}
