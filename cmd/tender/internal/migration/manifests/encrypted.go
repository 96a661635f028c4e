package manifests

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/kustomize"
	"github.com/tender-edge/tender/internal/render/sops"
)

// ErrEncrypted says that objects cannot be written so that a site decrypts them to what they are now.
var ErrEncrypted = errors.New("the encrypted content cannot be carried over as it is")

// needsItsFile reports whether the object can be decrypted only as a part of the file that SOPS wrote.
func (o Object) needsItsFile() bool { return o.Object.Object["sops"] != nil && o.IsEncrypted() }

// needsSourceTree reports whether an object has encrypted content from a generator or a patch. Flux decrypts
// those files before the build. So only a build at the site gives the same values, and the same hash in a name.
func needsSourceTree(o Object) bool {
	if o.source == nil || o.source.dir == "" {
		return false
	}
	if o.IsGenerated {
		return o.IsEncrypted() && anyFile(o.source.files, sops.Mark)
	}
	_, inFile := o.readFile()
	return o.needsItsFile() && writtenAs(o, inFile) < 0
}

// writtenAs returns the place of the object in its file, or -1 if no object there has all of its encrypted values.
func writtenAs(o Object, inFile []render.Object) int {
	isSame := func(written render.Object) bool {
		isEncrypted := func(operation map[string]any) bool { return hasCiphertext(operation) }
		return written.GetKind() == o.GetKind() &&
			!slices.ContainsFunc(changes("", written.Object, o.Object.Object), isEncrypted)
	}
	return slices.IndexFunc(inFile, isSame)
}

// addEncrypted adds a folder with the object's file, and a kustomization that makes the object of that file.
func (w *writer) addEncrypted(o Object) error {
	content, inFile := o.readFile()
	place := writtenAs(o, inFile)
	if place < 0 {
		return fmt.Errorf("%s/%s: %w", o.GetKind(), o.GetName(), ErrEncrypted)
	}
	var patches []patch
	for _, other := range slices.Delete(slices.Clone(inFile), place, place+1) {
		patches = append(patches, deletion(other, other.GetName()))
	}
	patches = append(patches, change(inFile[place], inFile[place].GetName(), o.Object)...)
	dir := w.take(o.GetKind()+"-"+o.GetName(), "")
	name := (&writer{}).take(path.Base(o.File), extensionOf(o.File))
	w.files[path.Join(dir, name)] = content
	w.addKustomization(dir, name, patches)
	return nil
}

// addSourceTree adds all files of a build, and a kustomization that leaves only the given objects of that build.
func (w *writer) addSourceTree(objects []Object) {
	from := objects[0].source
	dir := w.take("source", "")
	for name, content := range from.files {
		w.files[path.Join(dir, "files", name)] = content
	}
	var deletions, changed []patch
	for i, built := range from.objects {
		// kustomize adds the hash to a generated name only after all patches.
		name := built.GetName()
		if parts := kustomize.Hashed().FindStringSubmatch(name); parts != nil && built.IsGenerated {
			name = parts[1]
		}
		if kept := slices.IndexFunc(objects, func(o Object) bool { return o.index == i }); kept >= 0 {
			changed = append(changed, change(built.Object, name, objects[kept].Object)...)
		} else {
			deletions = append(deletions, deletion(built.Object, name))
		}
	}
	w.addKustomization(dir, path.Join("files", from.dir), append(deletions, changed...))
}

func (w *writer) addKustomization(dir, resource string, patches []patch) {
	fields := newKustomization([]string{resource})
	if patches != nil {
		fields["patches"] = patches
	}
	w.files[path.Join(dir, kustomizationFile)] = format(fields)
	w.needsKustomization = true
}

// verify builds the files, since a patch or a name reference can reach another object than the one it was meant for.
func verify(files migration.Files, objects []Object) error {
	built, err := Build(files, ".", nil)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrEncrypted, err)
	}
	got := sortedJSON(plain(built))
	for _, o := range objects {
		if !slices.Contains(got, string(encode(o.Object.Object))) || len(built) != len(objects) {
			return fmt.Errorf("%s/%s: %w", o.GetKind(), o.GetName(), ErrEncrypted)
		}
	}
	return nil
}

// patch is an item of patches in a kustomization.
type patch struct {
	Target target `json:"target"`
	Patch  string `json:"patch"`
}

type target struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

func targetOf(o render.Object, name string) target {
	return target{Kind: o.GetKind(), Name: regexp.QuoteMeta(name), Namespace: regexp.QuoteMeta(o.GetNamespace())}
}

func deletion(o render.Object, name string) patch {
	return patch{targetOf(o, name), string(format(map[string]any{
		"apiVersion": o.GetAPIVersion(),
		"kind":       o.GetKind(),
		"metadata":   map[string]any{"name": name},
		"$patch":     "delete",
	}))}
}

// change returns no patch for equal objects.
func change(from render.Object, name string, to render.Object) []patch {
	operations := changes("", from.Object, to.Object)
	if operations == nil {
		return nil
	}
	text, _ := yaml.Marshal(operations) // JSON values always encode
	return []patch{{targetOf(from, name), string(text)}}
}

// changes returns the operations of a JSON patch. pointer leads to the two mappings.
func changes(pointer string, from, to map[string]any) []map[string]any {
	var operations []map[string]any
	escape := strings.NewReplacer("~", "~0", "/", "~1").Replace
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, isKept := to[key]; !isKept {
			operations = append(operations, map[string]any{"op": "remove", "path": pointer + "/" + escape(key)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(to)) {
		field := pointer + "/" + escape(key)
		old, wasMapping := from[key].(map[string]any)
		now, isMapping := to[key].(map[string]any)
		if wasMapping && isMapping {
			operations = append(operations, changes(field, old, now)...)
		} else if string(encode(from[key])) != string(encode(to[key])) {
			operations = append(operations, map[string]any{"op": "add", "path": field, "value": to[key]})
		}
	}
	return operations
}
