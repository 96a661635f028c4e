package manifests

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render"
)

// Write returns the files of a bundle that has exactly these objects, at its top folder.
// isEncrypted says that a site needs a key for them.
//
// A file whose objects are all there and unchanged is copied, with its comments. Any other object gets a file of
// its own. An encrypted file is always copied, because a site checks its MAC. If kustomize or the caller has changed
// such a file's objects, the result has a kustomization.yaml that repeats the change. Otherwise it has only
// manifests. Like Build, Write must run alone.
func Write(objects []Object) (files migration.Files, isEncrypted bool, err error) {
	w := &writer{files: migration.Files{}}
	for _, group := range groupBy(objects, func(o Object) *source { return o.source }) {
		if slices.ContainsFunc(group, needsSourceTree) {
			w.addSourceTree(group)
			continue
		}
		for _, ofFile := range groupBy(group, func(o Object) string { return o.File }) {
			if err := w.addFile(ofFile); err != nil {
				return nil, false, err
			}
		}
	}
	if w.needsKustomization {
		w.files[kustomizationFile] = format(newKustomization(w.resources))
		err = verify(w.files, objects)
	}
	return w.files, slices.ContainsFunc(objects, Object.IsEncrypted), err
}

// groupBy keeps the order of the objects.
func groupBy[K comparable](objects []Object, key func(Object) K) [][]Object {
	var groups [][]Object
	places := map[K]int{}
	for _, o := range objects {
		if _, seen := places[key(o)]; !seen {
			places[key(o)] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[key(o)]] = append(groups[places[key(o)]], o)
	}
	return groups
}

type writer struct {
	files migration.Files
	// resources are the files and folders at the top.
	resources          []string
	needsKustomization bool
}

// addFile adds objects that come from the same file.
func (w *writer) addFile(objects []Object) error {
	content, inFile := objects[0].readFile()
	if slices.Equal(sortedJSON(inFile), sortedJSON(plain(objects))) {
		w.files[w.take(path.Base(objects[0].File), extensionOf(objects[0].File))] = content
		return nil
	}
	for _, o := range objects {
		if o.needsItsFile() {
			if err := w.addEncrypted(o); err != nil {
				return err
			}
			continue
		}
		w.files[w.take(o.GetKind()+"-"+o.GetName(), ".yaml")] = format(o.Object.Object)
	}
	return nil
}

// readFile returns the object's file, and the objects as they are written there.
func (o Object) readFile() ([]byte, []render.Object) {
	if o.source == nil || o.IsGenerated {
		return nil, nil
	}
	content := o.source.files[o.File]
	objects, err := render.Objects(o.File, content)
	if err != nil {
		return nil, nil
	}
	return content, objects
}

func plain(objects []Object) []render.Object {
	all := make([]render.Object, len(objects))
	for i, o := range objects {
		all[i] = o.Object
	}
	return all
}

func sortedJSON(objects []render.Object) []string {
	all := make([]string, len(objects))
	for i, o := range objects {
		all[i] = string(encode(o.Object))
	}
	slices.Sort(all)
	return all
}

func extensionOf(name string) string {
	if render.IsManifestName(name) {
		return strings.ToLower(path.Ext(name))
	}
	return ".yaml"
}

var (
	notInFileName = lazy.Regexp(`[^a-z0-9._]+`)
	// reserved matches the names of files that mean something else to tender.
	reserved = lazy.Regexp(`^(|kustomization|chart|values|variables|vendor|tender-.*)$`)
)

// take returns a free name at the top, and lists it as a resource. A folder has no extension.
func (w *writer) take(wish, extension string) string {
	wish = notInFileName().ReplaceAllString(strings.TrimSuffix(strings.ToLower(wish), extension), "-")
	wish = strings.Trim(wish[:min(len(wish), 100)], "-.")
	if reserved().MatchString(wish) {
		wish = strings.TrimSuffix("manifest-"+wish, "-")
	}
	name := wish + extension
	for n := 2; slices.Contains(w.resources, name); n++ {
		name = strconv.Itoa(n) + "-" + wish + extension
	}
	w.resources = append(w.resources, name)
	return name
}

// anyFile reports whether one of the files has the text.
func anyFile(files migration.Files, text string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(files)), func(content []byte) bool {
		return bytes.Contains(content, []byte(text))
	})
}
