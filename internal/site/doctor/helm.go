package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tender-edge/tender/internal/base/version"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/store"
)

const (
	helmPodFix = "load the image " + version.HelmImageRepository + " with `ctr -n k8s.io images import " +
		version.HelmImageFile + "`, and run `tender install --with-helm`"
	renderFix = "; or publish the chart with `tender push --render`, which needs no Helm on the site"
)

// Helm is what is known of the helm that the daemon runs.
type Helm struct {
	Finding
	// IsAbsent says that no helm was found at all. That is no fault unless a bundle needs Helm.
	IsAbsent bool
}

// OwnHelm runs the helm that this process finds.
func OwnHelm(ctx context.Context) Helm {
	_, err := exec.LookPath(helm.name)
	h := Helm{Finding: helm.check(ctx), IsAbsent: err != nil && helm.snap() == ""}
	if h.Level == OK {
		return h
	}
	h.Fix = helm.fix
	if self, _ := os.Executable(); self == version.ImageProgram {
		h.Fix = helmPodFix
	}
	return h
}

// ServiceHelm looks for helm on the PATH of a service that is not running. It runs nothing.
func ServiceHelm(path string) Helm {
	for _, folder := range filepath.SplitList(path) {
		if file, err := exec.LookPath(filepath.Join(folder, helm.name)); err == nil {
			if isSnapLauncher(file) {
				return Helm{Finding: Programs.Fail(file+" is "+snapCause, helm.fix)}
			}
			return Helm{Finding: Programs.Pass("the service has " + file)}
		}
	}
	if snap := helm.snap(); snap != "" {
		return Helm{Finding: Programs.Fail(snap+" is "+snapCause, helm.fix)}
	}
	return Helm{Programs.Fail("helm is not on the service's PATH ("+path+")", helm.fix), true}
}

// ImageHelm judges the image of a static pod that is not running, by the image's name.
func ImageHelm(image string) Helm {
	switch {
	case version.IsHelmImage(image):
		return Helm{Finding: Programs.Pass("the static pod's image " + image + " includes Helm")}
	case strings.HasPrefix(image, version.ImageRepository+":"):
		return Helm{Programs.Fail("the static pod's image "+image+" has no Helm", helmPodFix), true}
	default:
		message := "the static pod's image " + image + " may have no Helm"
		return Helm{Programs.Warn(message, "if it has none, "+helmPodFix), true}
	}
}

// CheckHelm makes only the check of Helm. db may be nil.
func CheckHelm(cfg *config.Config, db *store.Store, h Helm) Report {
	return Report{Findings: newChecker(cfg, db).checkHelm(h)}
}

func (c checker) checkHelm(h Helm) []Finding {
	if h.Level == OK {
		return []Finding{h.Finding}
	}
	return h.faults(c.charts())
}

// faults returns the findings for a helm that does not work. Only a bundle that is known to be a chart is an error.
func (h Helm) faults(bundles charts) (found []Finding) {
	if len(bundles.known) > 0 {
		message := fmt.Sprintf("Helm is needed for %s, but %s", listBundles(bundles.known), h.Message)
		found = append(found, Finding{Programs, h.Level, message, h.Fix + renderFix})
	}
	if len(bundles.likely) > 0 {
		message := fmt.Sprintf("Helm values are set for %s, but %s", listBundles(bundles.likely), h.Message)
		found = append(found, Programs.Warn(message, h.Fix+renderFix))
	}
	if len(found) == 0 && !h.IsAbsent {
		found = append(found, Programs.Warn("Helm charts cannot be rendered: "+h.Message, h.Fix))
	}
	return found
}

func listBundles(names []string) string {
	if len(names) == 1 {
		return "the bundle " + names[0]
	}
	return "the bundles " + strings.Join(names, ", ")
}
