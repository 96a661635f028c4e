package convert

import (
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/internal/render"
)

// Files converts the Flux objects in the given folders and files. "-" stands for stdin.
func Files(sources []string, stdin io.Reader) (Result, error) {
	var objects []render.Object
	for _, src := range sources {
		found, err := readObjects(src, stdin)
		if err != nil {
			return Result{}, err
		}
		objects = append(objects, found...)
	}
	return Flux(objects)
}

func readObjects(src string, stdin io.Reader) ([]render.Object, error) {
	files, err := folder.Read(src, stdin)
	if err != nil {
		return nil, err
	}
	var objects []render.Object
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !render.IsManifestName(name) {
			continue
		}
		origin := filepath.Join(src, name)
		if len(files) == 1 {
			origin = src
		}
		found, err := render.Objects(origin, files[name])
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
