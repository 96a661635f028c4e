package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/store"
)

// updatesIn returns the tar files and the OCI layouts in a folder, and the folder if it is a layout itself.
// The oldest comes first.
func updatesIn(dir string) (found []store.Import) {
	names := []string{"."}
	entries, _ := os.ReadDir(dir) // no drive may be mounted
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	modified := map[string]time.Time{}
	for _, name := range names {
		if size, at, isUpdate := statUpdate(filepath.Join(dir, name)); isUpdate {
			modified[name] = at
			found = append(found, store.Import{Name: name, Stamp: fmt.Sprint(size, " ", at.UnixNano())})
		}
	}
	slices.SortStableFunc(found, func(a, b store.Import) int { return modified[a.Name].Compare(modified[b.Name]) })
	return found
}

// statUpdate does not count a tar file that is still being written.
func statUpdate(path string) (size int64, modified time.Time, isUpdate bool) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		info, err = os.Stat(filepath.Join(path, "index.json"))
		if err == nil {
			return info.Size() + sizeOfFiles(filepath.Join(path, "blobs", "sha256")), info.ModTime(), true
		}
	case strings.EqualFold(filepath.Ext(path), ".tar") && !config.IsOpenForWriting(path):
		return info.Size(), info.ModTime(), true
	}
	return 0, time.Time{}, false
}

func sizeOfFiles(dir string) (size int64) {
	entries, _ := os.ReadDir(dir) // the import reports the error
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}
