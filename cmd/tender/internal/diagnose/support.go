package diagnose

import (
	"context"

	"github.com/tender-edge/tender/cmd/tender/internal/install"
	"github.com/tender-edge/tender/cmd/tender/internal/local"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/site/support"
)

// WriteSupportArchive writes the redacted archive of `doctor --support`.
// It leaves out whatever cannot be read, because the archive is for machines where much is broken.
func WriteSupportArchive(
	ctx context.Context, client local.Client, host install.Host, report doctor.Report, path string,
) error {
	archive := support.New(client.ConfigFile)
	archive.AddFindings(report)
	if site, err := client.Status(ctx, ""); err == nil {
		archive.AddStatus(site, func(b status.Bundle) (status.History, error) { return client.History(ctx, b.Name) })
	}
	archive.Gather(ctx, host.Manifest())
	return archive.Write(path)
}
