package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// files are contents by path. One whose name is tender or helm, or ends in .sh, is a program.
type files map[string][]byte

func modeOf(name string) os.FileMode {
	if path.Base(name) == "tender" || path.Base(name) == "helm" || path.Ext(name) == ".sh" {
		return 0o755
	}
	return 0o644
}

// add reads the files that match a pattern. A name that ends in a slash is the folder to put them in.
func (f files) add(name, pattern string) error {
	matches, _ := filepath.Glob(pattern)
	if len(matches) == 0 {
		return errors.New("no file matches " + pattern + "; run `make dist` in the project's top folder")
	}
	for _, match := range matches {
		to := name
		if strings.HasSuffix(name, "/") {
			to += filepath.Base(match)
		}
		var err error
		if f[to], err = os.ReadFile(match); err != nil {
			return err
		}
	}
	return nil
}

// addTree reads every file below dir into the folder name, and keeps the sub-folders. It leaves out hidden files.
func (f files) addTree(name, dir string) error {
	tree := os.DirFS(dir)
	return fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("cannot read the folder %s: %w", dir, err)
		}
		if entry.IsDir() || strings.Contains("/"+file, "/.") {
			return nil
		}
		f[path.Join(name, file)], err = fs.ReadFile(tree, file)
		return err
	})
}

// commonFiles returns what every platform's archive has. The program itself
// writes its man pages and completion, from its table of commands.
func (r *release) commonFiles() (_ files, err error) {
	f := files{}
	program := filepath.Join(r.work, "tender")
	man := filepath.Join(r.work, "man")
	if err := r.compile(program, runtime.GOOS, runtime.GOARCH); err != nil {
		return nil, err
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if f["completion/tender."+shell], err = run(exec.Command(program, "completion", shell)); err != nil {
			return nil, err
		}
	}
	if _, err := run(exec.Command(program, "help", "--man", man)); err != nil {
		return nil, err
	}
	f["NOTICES"], err = notices(".", "./cmd/tender", "linux", "darwin")
	return f, errors.Join(err,
		f.add("man/", man+"/*.1"),
		f.addTree("docs", "docs"),
		f.add("monitoring/", "packaging/monitoring/*"),
		f.add("README.md", "README.md"),
		f.add("LICENSE", "LICENSE"),
		f.add("tender.service", "systemd/tender.service"),
		f.add("config.example.yaml", "packaging/config.yaml"),
		f.add("channel.schema.json", "packaging/channel.schema.json"),
		f.add("config.schema.json", "packaging/config.schema.json"))
}

// tar ignores errors: writes to memory with valid headers do not fail.
func (r *release) tar(f files) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	written := map[string]bool{".": true}
	var folder func(name string)
	folder = func(name string) {
		if !written[name] {
			folder(path.Dir(name))
			written[name] = true
			_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: r.time})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		folder(path.Dir(name))
		size := int64(len(f[name]))
		_ = w.WriteHeader(&tar.Header{Name: name, Mode: int64(modeOf(name)), Size: size, ModTime: r.time})
		_, _ = w.Write(f[name])
	}
	_ = w.Close()
	return out.Bytes()
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // to memory
	_ = w.Close()
	return out.Bytes()
}

// stage writes files out, with modes that do not depend on the umask.
func (r *release) stage(dir string, f files) error {
	for name, content := range f {
		to := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(to, content, 0o600); err != nil {
			return err
		}
		if err := errors.Join(os.Chmod(to, modeOf(name)), os.Chtimes(to, r.time, r.time)); err != nil {
			return err
		}
	}
	return nil
}
