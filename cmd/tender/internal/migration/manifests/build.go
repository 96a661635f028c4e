// Package manifests reads the objects that Flux or Argo CD would apply from a folder, and writes
// objects as a bundle's files. It substitutes nothing, and decrypts nothing.
package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/kustomize"
	"github.com/tender-edge/tender/internal/render/sops"
)

// Object is an object of a checkout. A caller may change its fields before Write, and may make its own Objects.
type Object struct {
	render.Object
	// File is the object's file in the checkout, or the kustomization that generated the object. It may be empty.
	File        string
	IsGenerated bool

	source *source
	// index is the object's place in source.objects.
	index int
}

// source is one call of Build or Read.
type source struct {
	// files are those that were read.
	files migration.Files
	// dir is the folder of the kustomization. It is empty after Read.
	dir string
	// objects are as they were before the caller could change them.
	objects []Object
}

func (s *source) add(o Object) Object {
	o.source = s
	o.index = len(s.objects)
	unchanged := o
	unchanged.Unstructured = &unstructured.Unstructured{Object: asJSON(o.Object.Object)}
	s.objects = append(s.objects, unchanged)
	return o
}

// IsEncrypted reports whether a site needs a key to decrypt a part of the object.
func (o Object) IsEncrypted() bool {
	if o.GetAnnotations()["kustomize.toolkit.fluxcd.io/decrypt"] == "disabled" {
		return false
	}
	if _, hasSection := o.Object.Object["sops"]; hasSection {
		return hasCiphertext(o.Object.Object)
	}
	return o.GetKind() == "Secret" && hasCiphertext(o.Object.Object)
}

func hasCiphertext(value any) bool {
	switch value := value.(type) {
	case string:
		_, found := sops.Find(value)
		return found
	case []any:
		return slices.ContainsFunc(value, hasCiphertext)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasCiphertext)
	default:
		return false
	}
}

// HasKustomization reports whether a folder has a kustomization file.
func HasKustomization(files migration.Files, dir string) bool {
	return KustomizationIn(files, dir) != ""
}

// KustomizationIn returns the path of a folder's kustomization file, or "".
func KustomizationIn(files migration.Files, dir string) string {
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		if _, ok := files[path.Join(dir, name)]; ok {
			return path.Join(dir, name)
		}
	}
	return ""
}

// Clean returns a path of a spec, such as "./apps/", "/apps" or "", as a path in a checkout. The top is ".".
func Clean(name string) string { return path.Join(".", path.Clean("/"+name)) }

// List returns the YAML and JSON files in a folder, in order. With recurse, it includes all subfolders.
func List(files migration.Files, dir string, recurse bool) []string {
	var names []string
	for _, name := range below(files, Clean(dir)) {
		if render.IsManifestName(name) && (recurse || !strings.Contains(name, "/")) {
			names = append(names, path.Join(Clean(dir), name))
		}
	}
	return names
}

// below returns the files in a folder and its subfolders, relative to the folder and in order.
func below(files migration.Files, dir string) []string {
	return slices.Sorted(maps.Keys(migration.Below(files, dir)))
}

// Read returns the objects in files of plain manifests. It skips documents with no kind or no apiVersion.
func Read(files migration.Files, names []string) ([]Object, error) {
	from := &source{files: files}
	var objects []Object
	for _, name := range names {
		found, err := render.Objects(name, files[name])
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			if o.GetKind() != "" && o.GetAPIVersion() != "" {
				objects = append(objects, from.add(Object{Object: o, File: name}))
			}
		}
	}
	return objects, nil
}

// ErrNoFolder says that the checkout has no file in the folder.
var ErrNoFolder = errors.New("the folder does not exist, or is empty")

// Build builds a folder with kustomize. For a folder with no kustomization it makes one, as Flux does: of all YAML
// files in the folder and below it, and of the subfolders that have a kustomization. The overlay may be nil.
//
// While Build runs, the process has no PATH and no default HTTP transport. So nothing else may run meanwhile.
func Build(files migration.Files, dir string, overlay Overlay) ([]Object, error) {
	dir = Clean(dir)
	name, fields, err := rootKustomization(files, dir, overlay)
	if err != nil || isEmpty(fields) {
		return nil, err
	}
	from := &source{files: migration.Files{}, dir: dir}
	traced := maps.Clone(fields)
	asked, _ := fields["buildMetadata"].([]any)
	addsOrigins := !slices.Contains(asked, any("originAnnotations"))
	traced["buildMetadata"] = append(slices.Clone(asked), "originAnnotations")
	read := func(file string) ([]byte, error) {
		if file == name {
			from.files[file] = format(fields)
			return format(traced), nil
		}
		from.files[file] = files[file]
		return files[file], nil
	}
	names := append(slices.Collect(maps.Keys(files)), name)
	built, err := kustomize.Build(names, read, dir, func() bool { return addsOrigins })
	if err != nil {
		return nil, from.withoutSecrets(err)
	}
	objects := make([]Object, len(built))
	for i, b := range built {
		o := render.Object{Origin: b.File, Unstructured: &unstructured.Unstructured{}}
		if err := kjson.Unmarshal(b.JSON, &o.Object); err != nil {
			return nil, fmt.Errorf("%s: %w", b.File, err)
		}
		objects[i] = from.add(Object{Object: o, File: b.File, IsGenerated: b.Generated})
	}
	return objects, nil
}

// withoutSecrets returns kustomize's own text only if the build has read no Secret, which that text may quote.
func (s *source) withoutSecrets(err error) error {
	quoting, ok := errors.AsType[*mask.Error](err)
	if !ok {
		return err
	}
	for _, content := range s.files {
		if bytes.Contains(content, []byte("Secret")) || bytes.Contains(content, []byte("secretGenerator")) {
			return quoting.Summary
		}
	}
	return quoting.Full
}
