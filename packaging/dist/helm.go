package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"

	"github.com/tender-edge/tender/internal/base/version"
)

// The Helm in the second image. Keep it at the version of internal/testenv/tools.sh, which the tests of charts run.
// The sum covers Helm's own go.mod and go.sum, and so pins every module in the program.
// `go mod download -json helm.sh/helm/v4@VERSION` prints the sum of another version.
const (
	helmModule  = "helm.sh/helm/v4"
	helmVersion = "v4.2.0"
	helmSum     = "h1:J+0TmTtPK2NuS6z9Z2WOcIX0nGGJylokEZLt0fi0X4U="
)

// writeHelmImage writes the image that has one more layer, with Helm, and the list of the modules in Helm.
// Helm is compiled, because Go's module proxy is the one source that every build has for every architecture.
func (r *release) writeHelmImage(chosen []platform, common files) error {
	chosen = onlyLinux(chosen)
	if len(chosen) == 0 {
		return nil
	}
	source, err := r.downloadHelm()
	if err != nil {
		return err
	}
	legal, err := helmLicences(source)
	if err != nil {
		return err
	}
	program := filepath.Join(r.work, "helm")
	err = r.writeImage("image-helm.tar", version.HelmImageRepository, chosen, func(p platform) ([]files, error) {
		base, err := r.baseLayer(p, common)
		if err != nil {
			return nil, err
		}
		build := goBuild(program, "./cmd/helm", helmModule+"/internal/version.version="+helmVersion, p.goos, p.goarch)
		build.Dir = source
		if _, err := run(build); err != nil {
			return nil, err
		}
		layer := files{"opt/tender/helm.LICENSE": legal["LICENSE"], "opt/tender/helm.NOTICES": legal["NOTICES"]}
		return []files{base, layer}, layer.add(path.Join(path.Dir(programInLayer), "helm"), program)
	})
	if err != nil {
		return err
	}
	return r.writeSBOM("sbom-helm.cdx.json", program, goModule("application", helmModule, helmVersion))
}

// downloadHelm returns the folder of Helm's source, in Go's module cache.
func (r *release) downloadHelm() (string, error) {
	cmd := exec.Command("go", "mod", "download", "-json", helmModule+"@"+helmVersion)
	cmd.Dir = r.work // Outside tender's module, so that its go.sum stays as it is.
	cmd.Env = slices.Concat(os.Environ(), fixedEnv)
	out, err := run(cmd)
	if err != nil {
		return "", err
	}
	var download struct{ Dir, Sum string }
	if err := json.Unmarshal(out, &download); err != nil {
		return "", err
	}
	if download.Sum != helmSum {
		return "", fmt.Errorf("%s@%s has the sum %s, but packaging/dist/helm.go pins %s",
			helmModule, helmVersion, download.Sum, helmSum)
	}
	return download.Dir, nil
}

func helmLicences(source string) (legal files, err error) {
	legal = files{}
	if legal["NOTICES"], err = notices(source, "./cmd/helm", "linux"); err != nil {
		return nil, err
	}
	return legal, legal.add("LICENSE", filepath.Join(source, "LICENSE"))
}
