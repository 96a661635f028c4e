package flux

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
)

// sources finds the files of Flux's sources among the checkouts.
type sources struct {
	cluster *cluster
	// cache has checkouts without their ignored files.
	cache map[string]migration.Files
}

// artifact is the content of a source.
type artifact struct {
	files migration.Files
	// key is equal for equal content.
	key string
}

// maxSourceDepth ends a cycle of sources that include one another.
const maxSourceDepth = 8

// read returns a source's files, or fails the app.
func (s *sources) read(a *app, r ref, depth int) artifact {
	o := s.cluster.objects[r]
	switch {
	case depth > maxSourceDepth:
		a.fail(invalidObject, r.String()+" includes itself")
	case r.kind == kindArtifact:
		return s.readGenerated(a, r, depth)
	case s.isHome(r) && (o == nil || r.kind == "Bucket"):
		return s.withoutIgnored("home", s.cluster.in.Home.Files, "")
	case o == nil:
		a.fail(objectMissing, r.String())
	case r.kind == "Bucket":
		fields := o.actual.Object
		url := "s3://" + path.Join(textAt(fields, "spec", "endpoint"), textAt(fields, "spec", "bucketName"))
		return s.find(a, url, textAt(fields, "spec", "ignore"))
	default:
		return s.readRepository(a, o, depth)
	}
	return artifact{}
}

func (s *sources) find(a *app, url, ignore string) artifact {
	files, found := s.cluster.in.Find(url)
	if !found {
		a.fail(sourceMissing, migration.WithoutLogin(url))
		return artifact{}
	}
	return s.withoutIgnored(url, files, ignore)
}

func (s *sources) readRepository(a *app, o *object, depth int) artifact {
	spec, _ := read[sourceSpec](a, o)
	if spec.Suspend {
		a.doubt(suspended, o.String())
	}
	checkout, key := s.checkoutOf(a, o, spec)
	found := s.withoutIgnored(key, checkout, spec.Ignore)
	if len(spec.SparseCheckout)+len(spec.Include) == 0 {
		return found
	}
	files := migration.Files{}
	if len(spec.SparseCheckout) == 0 {
		maps.Copy(files, found.files)
	}
	for _, dir := range spec.SparseCheckout {
		copyFolder(files, dir, found.files, dir)
	}
	key = found.key + encode(spec)
	for _, include := range spec.Include {
		other := s.read(a, ref{kindGit, o.namespace, include.Repository.Name}, depth+1)
		copyFolder(files, cmp.Or(include.ToPath, include.Repository.Name), other.files, include.FromPath)
		key += other.key
	}
	return artifact{files, key}
}

// withoutIgnored leaves out what Flux does: the files that .sourceignore files and spec.ignore list,
// or a default list if they list nothing.
func (s *sources) withoutIgnored(checkoutKey string, files migration.Files, ignore string) artifact {
	key := encode([]string{checkoutKey, ignore})
	if kept, isCached := s.cache[key]; isCached {
		return artifact{kept, key}
	}
	lists := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool {
		return path.Base(name) != sourceignore.IgnoreFile
	})
	slices.SortStableFunc(lists, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	patterns := sourceignore.VCSPatterns(nil)
	builtIn := len(patterns)
	for _, name := range lists {
		parts := strings.Split(name, "/")
		patterns = append(patterns, sourceignore.ReadPatterns(bytes.NewReader(files[name]), parts[:len(parts)-1])...)
	}
	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), nil)...)
	matcher := sourceignore.NewMatcher(patterns)
	if len(patterns) == builtIn {
		matcher = sourceignore.NewDefaultMatcher(nil, nil)
	}
	kept := maps.Clone(files)
	maps.DeleteFunc(kept, func(name string, _ []byte) bool { return matcher.Match(strings.Split(name, "/"), false) })
	s.cache[key] = kept
	return artifact{kept, key}
}

// copyFolder copies a folder's content, or one file.
func copyFolder(to migration.Files, toDir string, from migration.Files, fromDir string) {
	if content, isFile := from[manifests.Clean(fromDir)]; isFile {
		to[manifests.Clean(toDir)] = content
	}
	for name, content := range migration.Below(from, manifests.Clean(fromDir)) {
		to[path.Join(manifests.Clean(toDir), name)] = content
	}
}
