package attachment

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tender-edge/tender/agent/internal/live"
	"github.com/tender-edge/tender/agent/internal/supervisor"
	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/clock"
	"github.com/tender-edge/tender/internal/base/disk"
	"github.com/tender-edge/tender/internal/base/watchdog"
	"github.com/tender-edge/tender/internal/fleet/report"
	"github.com/tender-edge/tender/internal/site/desired"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/site/support"
)

const (
	// archiveLifetime is how long reports offer an archive.
	archiveLifetime = 7 * 24 * time.Hour
	// maxArchiveBytes is what a reader downloads in one piece.
	maxArchiveBytes = 1 << 20
	maxArchivedRuns = 50
	// doctorTimeout lets an archive be made when a check hangs, which is when it is needed most.
	doctorTimeout = 2 * time.Minute
)

// Archives keeps the latest support archive for each channel in the state folder, encrypted.
type Archives struct {
	Supervisor *supervisor.Supervisor
	Status     *live.Status
	ConfigFile string
	// Log returns the end of the daemon's own log. The journal may be out of the daemon's reach.
	Log func() []byte
}

func (a Archives) path(c *desired.Channel) string {
	name := fmt.Sprintf("support-%.8x.json", sha256.Sum256([]byte(c.URL())))
	return filepath.Join(a.Supervisor.Current().Config().StateDir, name)
}

// Make serves the action support, and returns the archive's size.
func (a Archives) Make(ctx context.Context, c *desired.Channel, actionID string) (int64, error) {
	data, err := report.Encrypt(c.Operations.Recipients, a.gather(ctx, c).Pack)
	if err != nil {
		return 0, err
	}
	if len(data) > maxArchiveBytes {
		return 0, errors.New("the support archive is larger than 1 MiB; run `tender doctor --support` at the site")
	}
	archive := report.Archive{
		Channel: c.URL(), Action: actionID, MadeAt: clock.Timestamp(),
		Digest: registry.Digest(data), Size: int64(len(data)), Data: data,
	}
	encoded, _ := json.Marshal(archive) // Strings, numbers and a time from the clock always encode.
	return archive.Size, disk.Replace(a.path(c), encoded, true)
}

// gather leaves out whatever cannot be read, and the history of the bundles that are not the channel's.
func (a Archives) gather(ctx context.Context, c *desired.Channel) *support.Archive {
	defer watchdog.Pause(ctx)()
	checks, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	findings := doctor.Examine(checks, a.ConfigFile, a.Supervisor.Env.Store, doctor.OwnHelm)
	archive := support.New(a.ConfigFile)
	if site, err := a.Status.Site(); err == nil {
		findings.Relay(site)
		archive.AddStatus(site, func(b status.Bundle) (status.History, error) {
			if b.Channel != c.URL() {
				return status.History{}, fs.ErrPermission
			}
			runs, err := a.Status.Reader().RunsWithEvidence(b.Name, maxArchivedRuns)
			return status.History{Name: b.Name, Runs: runs}, err
		})
	}
	archive.AddFindings(findings)
	archive.Add("daemon.log", a.Log())
	archive.Gather(ctx, "")
	return archive
}

// current returns the archives that reports should offer, and deletes the others.
func (a Archives) current() (archives []report.Archive) {
	channels := a.Supervisor.Current().Desired.Channels
	for i := range channels {
		c := &channels[i]
		encoded, err := os.ReadFile(a.path(c))
		if err != nil {
			continue
		}
		var archive report.Archive
		isWhole := json.Unmarshal(encoded, &archive) == nil && registry.Digest(archive.Data) == archive.Digest
		switch {
		case !isWhole || time.Since(archive.MadeAt) > archiveLifetime:
			_ = os.Remove(a.path(c)) // The next report tries again.
		case slices.ContainsFunc(c.Actions, func(action desired.Action) bool { return action.ID == archive.Action }):
			archives = append(archives, archive)
		}
	}
	return archives
}
