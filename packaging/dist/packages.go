package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// buildFor writes one platform's binary and tarball, and for Linux also the deb and the rpm.
func (r *release) buildFor(p platform, common files) error {
	if err := r.compile(r.binary(p), p.goos, p.goarch); err != nil {
		return err
	}
	all := maps.Clone(common)
	if err := all.add("tender", r.binary(p)); err != nil {
		return err
	}
	if !p.isLinux() {
		delete(all, "tender.service")
		return r.writeTarball(p, all)
	}
	dir := filepath.Join(r.work, p.arch)
	if err := r.stagePackage(dir, all); err != nil {
		return err
	}
	var group sync.WaitGroup
	var failures [3]error
	group.Go(func() { failures[0] = r.writeTarball(p, all) })
	group.Go(func() { failures[1] = r.pack(dir, p, r.path(p.deb+".deb")) })
	group.Go(func() { failures[2] = r.pack(dir, p, r.path(p.arch+".rpm")) })
	group.Wait()
	return errors.Join(failures[:]...)
}

func (r *release) writeTarball(p platform, all files) error {
	return os.WriteFile(r.binary(p)+".tar.gz", compress(r.tar(all)), 0o644)
}

// stagePackage writes what nfpm reads: the package's files in dir, and the recipe in the folder above.
func (r *release) stagePackage(dir string, all files) error {
	recipe := files{}
	err := errors.Join(recipe.add("nfpm.yaml", "packaging/nfpm.yaml"), recipe.add("scripts/", "packaging/scripts/*"))
	if err != nil {
		return err
	}
	packed := files{}
	for name, content := range all {
		packed[name] = content
		if strings.HasPrefix(name, "man/") {
			delete(packed, name)
			packed[name+".gz"] = compress(content)
		}
	}
	return errors.Join(r.stage(dir, packed), r.stage(r.work, recipe))
}

func (r *release) pack(dir string, p platform, to string) error {
	nfpm, err := filepath.Abs(".tools/bin/nfpm")
	if err != nil {
		return err
	}
	cmd := exec.Command(nfpm, "package", "--config", "../nfpm.yaml", "--target", to)
	cmd.Dir = dir
	cmd.Env = []string{
		"PACKAGE_ARCH=" + p.nfpm,
		"PACKAGE_VERSION=" + r.version,
		"TZ=UTC",
		fmt.Sprint("SOURCE_DATE_EPOCH=", r.time.Unix()),
	}
	_, err = run(cmd)
	return err
}
