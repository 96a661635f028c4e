// Package input reads what the user has pointed `tender convert --out` to: a folder of a checkout, or a dump.
package input

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/problem"
)

// Options say where the files are.
type Options struct {
	// Root is the top folder of the checkout. If it is empty, Read finds that folder.
	Root string
	// Checkouts are URL=DIR pairs.
	Checkouts []string
	Stdin     io.Reader
	// Note receives messages for the user.
	Note func(text string)
}

// Read reads a folder, a file, or stdin for "-". The notes are about files that it has left out.
func Read(ctx context.Context, o Options, source string) (migration.Input, []migration.Note, error) {
	var in migration.Input
	r := &reader{note: o.Note}
	for _, pair := range o.Checkouts {
		url, dir, _ := strings.Cut(pair, "=")
		if url == "" || dir == "" {
			return in, nil, problem.Usage("a --checkout flag is not in the form URL=DIR",
				"write it like --checkout https://git.example.com/shop/apps=../apps")
		}
		files, err := r.read(ctx, dir)
		if err != nil {
			return in, nil, err
		}
		in.Checkouts = append(in.Checkouts,
			migration.Checkout{URL: folder.WithoutCredentials(url), Files: files, Revisions: revisionsOf(ctx, dir)})
	}
	root := o.Root
	var err error
	if IsFolder(source) {
		root, in.Path, err = locate(source, root)
	} else if in.Objects, err = readDump(source, o.Stdin); err == nil && root == "" {
		root = gitTop(".")
	}
	if err == nil && root != "" {
		in.Home.URL = remoteOf(ctx, root)
		in.Home.Revisions = revisionsOf(ctx, root)
		in.Home.Files, err = r.read(ctx, root)
	}
	if err == nil && in.Objects == nil && !migration.HasFolder(in.Home.Files, in.Path) {
		err = problem.WithHint(fmt.Errorf("%s has no file that Git tracks, or is empty", source),
			"pass the cluster's folder; if its files are new, run `git add` on them")
	}
	return in, r.skipped, err
}

// IsFolder reports whether a source is a folder, and not a dump.
func IsFolder(source string) bool {
	info, err := os.Stat(source)
	return source != "-" && err == nil && info.IsDir()
}

// locate returns the checkout's top, and the source's path in the checkout. root may be empty.
func locate(source, root string) (top, inside string, err error) {
	dir, err := realPath(source)
	switch {
	case err != nil:
	case root != "":
		top, err = realPath(root)
	case gitTop(dir) != "":
		top = gitTop(dir)
	default:
		top = guessTop(dir)
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot read the checkout: %w", err)
	}
	if inside, err = filepath.Rel(top, dir); err != nil || !filepath.IsLocal(inside) {
		return "", "", problem.Usage(fmt.Sprintf("%s is not inside --root %s", source, root),
			"set --root to the top folder of the repository that contains the cluster's folder")
	}
	return top, filepath.ToSlash(inside), nil
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
