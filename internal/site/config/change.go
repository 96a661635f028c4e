package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/tender-edge/tender/internal/render"
)

// stamp differs once a file has been written or replaced, also behind a link, or
// once any file of a folder has. It takes no read.
func stamp(path string) string {
	var all strings.Builder
	paths := []string{path}
	for i := 0; i < len(paths); i++ {
		info, err := os.Stat(paths[i])
		if err != nil {
			continue
		}
		fmt.Fprintln(&all, paths[i], info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano(), info.Mode())
		if i == 0 && info.IsDir() {
			entries, _ := os.ReadDir(path) // whoever reads it tells of that
			for _, entry := range entries {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(all.String())))
}

// content is a file as it was read.
type content struct {
	data []byte
	err  error
}

// read stamps a file before it reads it, so that no edit is missed, and reads it once.
func (d *decoder) read(path string) ([]byte, error) {
	found, isRead := d.contents[path]
	if !isRead {
		d.stamps[path] = stamp(path)
		found.data, found.err = os.ReadFile(path)
		d.contents[path] = found
	}
	return found.data, found.err
}

// Edits is a mark of the files that have changed since the config was read, or "" if none has.
// It is another after each further change.
func (c *Config) Edits() (mark string) {
	for _, path := range slices.Sorted(maps.Keys(c.stamps)) {
		if now := stamp(path); now != c.stamps[path] {
			mark += now
		}
	}
	return mark
}

// BeingWritten returns a file that has changed and is still open for writing, or "".
func (c *Config) BeingWritten() string {
	for path, then := range c.stamps {
		if stamp(path) != then && IsOpenForWriting(path) {
			return path
		}
	}
	return ""
}

// SameFiles reports whether both configs name the files and found them alike.
func (c *Config) SameFiles(old *Config, files, oldFiles []File) bool {
	return slices.EqualFunc(files, oldFiles, func(a, b File) bool { return a.Path == b.Path && c.stamps[a.Path] == old.stamps[a.Path] })
}

// SameSources reports whether registries are reached as under old, with the same credentials.
func (c *Config) SameSources(old *Config) bool {
	return reflect.DeepEqual(c.Registries, old.Registries) && c.SameFiles(old, c.files, old.files) &&
		c.Download.RateLimit == old.Download.RateLimit && c.Download.PostQuantum == old.Download.PostQuantum &&
		c.Download.Window.String() == old.Download.Window.String()
}

// SameReport reports whether reports go where and how they went under old.
func (c *Config) SameReport(old *Config) bool {
	if c.Site != old.Site || !c.SameSources(old) || !reflect.DeepEqual(c.Report, old.Report) {
		return false
	}
	return c.Report == nil || c.SameFiles(old, c.Report.token, old.Report.token)
}

// Continues reports whether work that began under old may go on under b: they differ at most in
// what is read anew for each use, and in the values that tell one release from another.
func (b *Bundle) Continues(old *Bundle) bool {
	if old == nil || b == nil {
		return false
	}
	rest := func(b Bundle) Bundle {
		b.where = ""
		b.Keys = nil
		b.DecryptionKeys = nil
		b.RenderLimits = old.RenderLimits
		b.Window = nil
		b.Variables = nil
		b.Substitute = ""
		b.Helm = render.Helm{}
		b.Local.Rendering = ""
		return b
	}
	return reflect.DeepEqual(rest(*b), rest(*old))
}
