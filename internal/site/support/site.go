package support

import (
	"encoding/json"
	"runtime"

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

// AddFindings adds the results of `tender doctor`, and the version that has found them.
func (a *Archive) AddFindings(report doctor.Report) {
	a.Add("doctor.json", indented(report))
	a.Add("version.json", indented(ThisBuild()))
}

// AddStatus adds the status, and the history of each bundle for which historyOf does not fail.
func (a *Archive) AddStatus(site status.Site, historyOf func(status.Bundle) (status.History, error)) {
	a.Add("status.json", indented(site))
	for _, b := range site.Bundles {
		if history, err := historyOf(b); err == nil {
			a.Add("history/"+b.Name+".json", indented(history))
		}
	}
}

func indented[T doctor.Report | Build | status.Site | status.History](value T) []byte {
	data, _ := json.MarshalIndent(value, "", "  ") // These types always encode.
	return append(term.SafeJSON(data), '\n')
}
