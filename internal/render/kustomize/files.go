package kustomize

import (
	"cmp"
	"io/fs"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// mount is the folder in which kustomize sees the bundle. It is not the root,
// because "/.." is "/", and a path that leaves the bundle would go unnoticed.
const mount = "/tender-bundle"

// fileSystem serves a bundle's files. kustomize's in-memory file system refuses a name with + or a space.
type fileSystem struct {
	// FileSystem is empty, and has the methods that a build does not need.
	filesys.FileSystem
	isDir map[string]bool
	read  ReadFunc
	// readErr is the first error of read, which kustomize would bury in its own.
	readErr error
	// escaped says that kustomize has looked for a path outside the bundle.
	escaped bool
	// opened has the files that were read, in order, and missing is the last name that was not found.
	opened  []string
	missing string
}

func newFileSystem(names []string, read ReadFunc) *fileSystem {
	f := &fileSystem{FileSystem: filesys.MakeFsInMemory(), isDir: map[string]bool{}, read: read}
	for _, name := range names {
		name = path.Join(mount, name)
		f.isDir[name] = false
		for name != mount {
			name = path.Dir(name)
			f.isDir[name] = true
		}
	}
	return f
}

func (f *fileSystem) find(name string) (isDir bool, err error) {
	name = path.Clean(name)
	isDir, exists := f.isDir[name]
	if !exists {
		f.escaped = f.escaped || !strings.HasPrefix(name, mount+"/")
		f.missing = strings.TrimPrefix(name, mount+"/")
		return false, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return isDir, nil
}

func (f *fileSystem) Exists(name string) bool {
	_, err := f.find(name)
	return err == nil
}

func (f *fileSystem) IsDir(name string) bool {
	isDir, _ := f.find(name)
	return isDir
}

func (f *fileSystem) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	isDir, err := f.find(name)
	name = path.Clean(name)
	if isDir {
		return filesys.ConfirmedDir(name), "", nil
	}
	return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), err
}

// errIsDir has the text of kustomize's own error for a folder. kustomize tries each base as a file first.
type errIsDir struct{}

func (errIsDir) Error() string { return "must resolve to a file" }

func (f *fileSystem) ReadFile(name string) ([]byte, error) {
	isDir, err := f.find(name)
	if err != nil {
		return nil, err
	}
	if isDir {
		return nil, errIsDir{}
	}
	name = strings.TrimPrefix(path.Clean(name), mount+"/")
	f.opened = append(f.opened, name)
	content, err := f.read(name)
	f.readErr = cmp.Or(f.readErr, err)
	return content, err
}
