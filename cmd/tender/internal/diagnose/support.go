package diagnose

import (
	"context"
	"encoding/json"
	"runtime"

	"github.com/tender-edge/tender/cmd/tender/internal/install"
	"github.com/tender-edge/tender/cmd/tender/internal/local"
	"github.com/tender-edge/tender/cmd/tender/internal/support"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/doctor"
	"github.com/tender-edge/tender/internal/site/status"
)

// Build describes this binary. `tender version` prints it, and a support archive includes it.
type Build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// ThisBuild returns the version of the running program.
func ThisBuild() Build {
	return Build{Version: version.String(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

// WriteSupportArchive writes the redacted archive of `doctor --support`.
// It leaves out whatever cannot be read, because the archive is for machines where much is broken.
func WriteSupportArchive(
	ctx context.Context, client local.Client, host install.Host, report doctor.Report, path string,
) error {
	archive := support.New(client.ConfigFile)
	archive.Add("doctor.json", indented(report))
	archive.Add("version.json", indented(ThisBuild()))
	if site, err := client.Status(ctx, ""); err == nil {
		archive.Add("status.json", indented(site))
		for _, b := range site.Bundles {
			if history, err := client.History(ctx, b.Name); err == nil {
				archive.Add("history/"+b.Name+".json", indented(history))
			}
		}
	}
	archive.Gather(ctx, host.Manifest())
	return archive.Write(path)
}

func indented[T doctor.Report | Build | status.Site | status.History](value T) []byte {
	data, _ := json.MarshalIndent(value, "", "  ") // These types always encode.
	return append(term.SafeJSON(data), '\n')
}
