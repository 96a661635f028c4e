// Package folder reads a bundle's files from the disk.
package folder

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render"
)

// streamName is the file name given to content that has no usable one.
const streamName = "manifests.yaml"

// Read returns the files of a folder, one file, a packaged chart, or stdin for "-", by their
// slash-separated paths in the bundle.
func Read(source string, stdin io.Reader) (map[string][]byte, error) {
	if source == "-" {
		content, err := io.ReadAll(stdin)
		if err != nil {
			return nil, err
		}
		return oneFile("the standard input", streamName, content)
	}
	info, err := os.Stat(source)
	if err != nil {
		return nil, fmt.Errorf("cannot read the bundle: %w", err)
	}
	if !info.IsDir() {
		name := filepath.Base(source)
		if !render.IsManifestName(name) || strings.HasPrefix(name, ".") {
			name = streamName
		}
		content, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		return oneFile(source, name, content)
	}
	root, err := realPath(source)
	if err != nil {
		return nil, err
	}
	w := &walker{root: root, files: map[string][]byte{}}
	err = w.walk(root, nil, nil, nil)
	return w.files, err
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

type walker struct {
	root  string
	files map[string][]byte
}

// walk reads dir. parts is its path in the bundle, and above lists the folders that lead to it, to detect a cycle.
func (w *walker) walk(dir string, parts []string, ignored []gitignore.Pattern, above []string) error {
	if slices.Contains(above, dir) {
		err := fmt.Errorf("%s is a symbolic link to a folder that contains it, which makes a loop", path.Join(parts...))
		return problem.WithHint(err, "remove the link, or list it in .sourceignore")
	}
	ignored, err := withIgnoreFile(ignored, dir, parts)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	matcher := sourceignore.NewMatcher(ignored)
	for _, entry := range entries {
		inner := append(slices.Clone(parts), entry.Name())
		target := filepath.Join(dir, entry.Name())
		info, err := os.Stat(target)
		if entry.Name() == ".git" || matcher.Match(inner, err == nil && info.IsDir()) {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 {
			target, err = w.resolveLink(target, path.Join(inner...))
		}
		switch {
		case err != nil:
		case info.IsDir():
			err = w.walk(target, inner, ignored, append(slices.Clone(above), dir))
		case info.Mode().IsRegular():
			w.files[path.Join(inner...)], err = os.ReadFile(target)
		default:
			err = problem.WithHint(fmt.Errorf("%s is neither a regular file nor a folder", path.Join(inner...)),
				"remove it from the bundle's folder, or list it in .sourceignore")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resolveLink fails for a link that is broken or leaves the folder. Skipping such a link would
// prune its objects at every site, and following it could publish any file of this machine.
func (w *walker) resolveLink(link, name string) (string, error) {
	target, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", problem.WithHint(fmt.Errorf("%s is a broken symbolic link", name),
			"fix the link, or list it in .sourceignore")
	}
	if relative, err := filepath.Rel(w.root, target); err != nil || !filepath.IsLocal(relative) {
		return "", problem.WithHint(fmt.Errorf("%s is a symbolic link to outside the bundle's folder", name),
			"replace the link with a copy of its target, use a parent folder that contains both, "+
				"or list the link in .sourceignore")
	}
	return target, nil
}

func withIgnoreFile(ignored []gitignore.Pattern, dir string, parts []string) ([]gitignore.Pattern, error) {
	name := filepath.Join(dir, sourceignore.IgnoreFile)
	raw, err := os.ReadFile(name)
	if os.IsNotExist(err) {
		return ignored, nil
	}
	if err != nil {
		return nil, err
	}
	content, bad := text.Decode(raw)
	if bad != nil {
		return nil, problem.WithHint(fmt.Errorf("%s", bad.In(name)), bad.Hint)
	}
	return slices.Concat(ignored, sourceignore.ReadPatterns(strings.NewReader(string(content)), parts)), nil
}
