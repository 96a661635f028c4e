package overview

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/registry"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
)

// Source holds reports, each under its site's tag.
type Source interface {
	Tags(context.Context) ([]string, error)
	// Read returns nil if the tag holds no envelope, and errNoTag if the tag does not exist.
	Read(ctx context.Context, tag string) ([]byte, error)
}

var errNoTag = errors.New("there is no such tag")

// Repository is the Source of a registry.
type Repository struct{ *registry.Repository }

// Tags implements Source. The repository does not exist until the first site reports, which is no error.
func (r Repository) Tags(ctx context.Context) ([]string, error) {
	tags, err := r.ManyTags(ctx)
	if problem.Is(err, problem.SourceNotFound) {
		return nil, nil
	}
	return slices.DeleteFunc(tags, registry.IsAuxiliaryTag), err
}

// Read implements Source. An invalid manifest is no error, so that one site cannot block the reading of the others.
func (r Repository) Read(ctx context.Context, tag string) ([]byte, error) {
	envelope, _, err := r.readWithDigest(ctx, tag)
	return envelope, err
}

func (r Repository) readWithDigest(ctx context.Context, tag string) (envelope []byte, digest string, _ error) {
	manifest, raw, err := r.Manifest(ctx, tag)
	switch {
	case problem.Is(err, problem.SourceNotFound):
		return nil, "", errNoTag
	case problem.Is(err, problem.InvalidArtifact):
		return nil, "", nil
	}
	return []byte(manifest.Annotations[registry.NoteAnnotation]), registry.Digest(raw), err
}

// Folder is the Source in which a webhook has put each site's last body, as SITE.json.
type Folder string

// Tags implements Source.
func (f Folder) Tags(context.Context) (tags []string, _ error) {
	files, err := os.ReadDir(string(f))
	for _, file := range files {
		name, ok := strings.CutSuffix(file.Name(), ".json")
		if ok && config.IsSiteName(name) && file.Name() != seenFileName {
			tags = append(tags, name)
		}
	}
	return tags, err
}

// Read implements Source.
func (f Folder) Read(_ context.Context, tag string) ([]byte, error) {
	envelope, err := os.ReadFile(filepath.Join(string(f), tag+".json"))
	if errors.Is(err, fs.ErrNotExist) || tag+".json" == seenFileName {
		return nil, errNoTag
	}
	return envelope, err
}
