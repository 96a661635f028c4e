package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/trust/keys"
)

// The limits keep a wrong folder from filling the memory. maxTotalBytes is for all checkouts together.
const (
	maxFileBytes  = 32 << 20
	maxTotalBytes = 512 << 20
)

var fileSkipped = migration.Cause{
	Code:    "FileSkipped",
	Summary: "A file or a link that may contain manifests was not read.",
	NextStep: "If an app uses it, that app's bundle is incomplete. " +
		"Make it a regular file or folder with no private key, and convert again.",
}

// reader reads checkouts.
type reader struct {
	note    func(text string)
	size    int
	skipped []migration.Note
}

// read returns the files that Git tracks in a folder, or else all of its files. Flux and Argo CD never
// saw the other files of a checkout, and decrypted secrets are likely to be among those.
func (r *reader) read(ctx context.Context, dir string) (migration.Files, error) {
	top, err := realPath(dir)
	if err == nil && !IsFolder(top) {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the checkout: %w", err)
	}
	names := gitFiles(ctx, top, "--recurse-submodules")
	what := "Read %s that Git tracks in %s."
	if len(names) == 0 {
		names = r.walk(top)
		what = "Read %s in %s."
	}
	files, err := r.readAll(ctx, top, names)
	if err != nil {
		return nil, err
	}
	r.note(fmt.Sprintf(what, term.Plural(len(files), "file"), top))
	return files, nil
}

// walk lists everything except folders and .git. It follows no link.
func (r *reader) walk(top string) (names []string) {
	_ = fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error { // it never fails
		switch {
		case err != nil:
			r.skip(name, err)
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() != ".git" && !entry.IsDir():
			names = append(names, name)
		}
		return nil
	})
	return names
}

func (r *reader) readAll(ctx context.Context, top string, names []string) (migration.Files, error) {
	files := migration.Files{}
	var links []string
	for _, name := range names {
		content, err := readFile(filepath.Join(top, name))
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, errLink):
			links = append(links, name)
		case err != nil:
			r.skip(name, err)
		case isPrivateKey(content):
			r.skip(name, errors.New("the file has a private key that is not encrypted"))
		default:
			files[name] = content
		}
		if r.size += len(content); r.size > maxTotalBytes {
			err := fmt.Errorf("%s is too large: tender reads at most %d MiB", top, maxTotalBytes>>20)
			return nil, problem.WithHint(err,
				"convert a copy that has only the folders with manifests and charts, and pass that copy as --root")
		}
	}
	for _, name := range restoreEncrypted(ctx, top, files) {
		r.note("Using the encrypted " + name + " from Git, because the file on the disk is decrypted.")
	}
	linked := migration.Files{}
	for _, name := range links {
		if !follow(top, name, files, linked) {
			r.skip(name, errors.New("the link does not lead to files of the checkout"))
		}
	}
	maps.Copy(files, linked)
	return files, nil
}

var errLink = errors.New("the file is a symbolic link")

func readFile(name string) ([]byte, error) {
	info, err := os.Lstat(name)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, errLink
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileBytes>>20)
	default:
		return os.ReadFile(name)
	}
}

// follow adds to linked the files that a link leads to. It takes them from files, so it never leaves the checkout.
func follow(top, link string, files, linked migration.Files) (found bool) {
	target, err := filepath.EvalSymlinks(filepath.Join(top, link))
	if err == nil {
		target, err = filepath.Rel(top, target)
	}
	if err != nil {
		return false
	}
	for name, content := range files {
		if rest, ok := strings.CutPrefix(name+"/", filepath.ToSlash(target)+"/"); ok {
			linked[path.Join(link, rest)] = content
			found = true
		}
	}
	return found
}

// skip notes only what could be a manifest or a folder. A build fails by itself if it names any other missing file.
func (r *reader) skip(name string, cause error) {
	if inner, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = inner.Err
	}
	if render.IsManifestName(name) || path.Ext(name) == "" {
		r.skipped = append(r.skipped, migration.Note{Cause: fileSkipped, Object: name, Detail: cause.Error()})
	}
}

var ageIdentity = lazy.Regexp(`AGE-SECRET-KEY-(PQ-)?1[0-9A-Z]{58}`)

func isPrivateKey(content []byte) bool {
	return keys.IsSigningKey(bytes.TrimSpace(content)) || ageIdentity().Match(content)
}
