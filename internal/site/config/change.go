package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"

	"github.com/tender-edge/tender/internal/render"
)

// stamp returns a text that changes when a file is written or replaced, also behind a link.
// The stamp of a folder changes with any file in the folder. No file is read.
func stamp(path string) string {
	paths := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(path) // the code that uses the folder reports this error
		for _, entry := range entries {
			paths = append(paths, filepath.Join(path, entry.Name()))
		}
	}
	hash := sha256.New()
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			inode := info.Sys().(*syscall.Stat_t).Ino
			fmt.Fprintln(hash, path, inode, info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// Edits returns a fingerprint of the files that have changed since the config was read, or "" if none has.
// Each further change gives another fingerprint.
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
	for path, atLoad := range c.stamps {
		if stamp(path) != atLoad && IsOpenForWriting(path) {
			return path
		}
	}
	return ""
}

// SameFiles reports whether files and oldFiles are the same paths, and were unchanged between the two configs.
func (c *Config) SameFiles(old *Config, files, oldFiles []File) bool {
	return slices.EqualFunc(files, oldFiles, func(a, b File) bool {
		return a.Path == b.Path && c.stamps[a.Path] == old.stamps[a.Path]
	})
}

// SameSources reports whether registries are reached as under old, with the same credentials.
func (c *Config) SameSources(old *Config) bool {
	return reflect.DeepEqual(c.Registries, old.Registries) && c.SameFiles(old, c.registryFiles, old.registryFiles) &&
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

// Continues reports whether work that began under old may go on under b. The two may differ only in
// settings that are read again at each use, and in the settings that tell one release from another.
func (b *Bundle) Continues(old *Bundle) bool {
	if old == nil || b == nil {
		return false
	}
	otherSettings := func(b Bundle) Bundle {
		b.where = ""
		b.Keys = nil
		b.DecryptionKeys = nil
		b.EncryptedFiles = nil
		b.RenderLimits = old.RenderLimits
		b.Window = nil
		b.MaxAppHold = 0
		b.Variables = nil
		b.Substitute = ""
		b.Helm = render.Helm{}
		b.Local.Rendering = ""
		return b
	}
	return reflect.DeepEqual(otherSettings(*b), otherSettings(*old))
}
