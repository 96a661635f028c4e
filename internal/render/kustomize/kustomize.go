// Package kustomize builds a kustomization from files in memory, and from nothing else.
package kustomize

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/hasher"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/utils"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/tender-edge/tender/internal/base/lazy"
)

// IsKustomization reports whether a file's name makes its folder a kustomization.
func IsKustomization(name string) bool {
	return slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, path.Base(name))
}

// Object is one object that kustomize has built.
type Object struct {
	JSON []byte
	// File is the object's resource file, or the kustomization that generated the object. It may be empty.
	File      string
	Generated bool
}

// MentionsOrigin reports whether the key of the origin annotation occurs anywhere in the object.
func (o Object) MentionsOrigin() bool {
	return bytes.Contains(o.JSON, []byte("config.kubernetes.io/origin"))
}

// ReadFunc returns the content of one of the bundle's files. Its error ends the build.
type ReadFunc = func(name string) ([]byte, error)

// Build builds the kustomization in the folder root. names lists all files of the bundle.
// dropOrigins is called after the build, and reports whether read has added originAnnotations
// to the root's buildMetadata. Those annotations are then removed from the objects.
//
// kustomize has no switch for its HTTP client and for git, so Build takes both from
// the whole process while it runs. Only a process that does nothing else may call it.
func Build(names []string, read ReadFunc, root string, dropOrigins func() bool) ([]Object, error) {
	network := &noNetwork{}
	restore := isolateProcess(network)
	defer restore()

	options := krusty.MakeDefaultOptions()
	// As in Flux, any file of the bundle may be read.
	options.LoadRestrictions = types.LoadRestrictionsNone
	options.Reorder = krusty.ReorderOptionUnspecified
	files := newFileSystem(names, read)
	built, err := krusty.MakeKustomizer(options).Run(files, path.Join(mount, root))
	if files.readErr != nil {
		return nil, files.readErr
	}
	if err != nil || network.wasUsed {
		return nil, files.explain(root, fmt.Sprint(err), network.wasUsed)
	}
	var objects []Object
	for _, r := range built.Resources() {
		o, err := toObject(r, root, dropOrigins())
		if err != nil {
			return nil, failed(fmt.Sprintf("%s/%s cannot be converted to JSON", r.GetKind(), r.GetName())).WithHint(
				"look for a repeated key, a key that is not text, or a replacement that puts text where a number was")
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// isolateProcess empties the PATH, so that kustomize finds no git, and replaces the default HTTP transport.
// It also takes standard error, where kustomize warns of old fields without naming a file.
func isolateProcess(transport http.RoundTripper) (restore func()) {
	oldPath := os.Getenv("PATH")
	oldTransport := http.DefaultTransport
	oldStderr := os.Stderr
	os.Stderr = nil           // a write to a nil file only returns an error
	_ = os.Setenv("PATH", "") // Setenv fails only for an invalid name or value
	http.DefaultTransport = transport
	return func() {
		_ = os.Setenv("PATH", oldPath)
		http.DefaultTransport = oldTransport
		os.Stderr = oldStderr
	}
}

func toObject(r *resource.Resource, root string, dropOrigin bool) (o Object, err error) {
	if origin, _ := r.GetOrigin(); origin != nil { // a patch may have removed the annotation
		o.File = path.Join(root, origin.Path+origin.ConfiguredIn)
		o.Generated = origin.ConfiguredIn != ""
	}
	if dropOrigin {
		err = r.SetOrigin(nil)
	}
	if err == nil {
		o.JSON, err = r.MarshalJSON()
	}
	return o, err
}

type noNetwork struct{ wasUsed bool }

func (n *noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	n.wasUsed = true
	return nil, errors.New("no network")
}

// Hashed matches a name to which a generator has added the hash of its content.
var Hashed = lazy.Regexp(`^(.+)-[bcdfghkmt2456789]{10}$`)

// Hash returns the suffix that a generator would give a ConfigMap or a Secret.
func Hash(object map[string]any) (string, error) {
	node, err := yaml.FromMap(object)
	if err != nil {
		return "", err
	}
	return (&hasher.Hasher{}).Hash(node)
}

// IsNamespaced reports whether a built-in kind has a namespace. It is false for a kind that kustomize does not know.
func IsNamespaced(apiVersion, kind string) bool {
	namespaced, _ := openapi.IsNamespaceScoped(yaml.TypeMeta{APIVersion: apiVersion, Kind: kind})
	return namespaced
}

// IsClusterScoped reports whether a built-in kind has no namespace. It is false for any other kind.
func IsClusterScoped(apiVersion, kind string) bool {
	return openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: apiVersion, Kind: kind})
}

// Field returns the text at the fieldPath of a replacement, or "".
func Field(object map[string]any, fieldPath string) string {
	node, err := yaml.FromMap(object)
	if err == nil {
		steps := utils.SmarterPathSplitter(cmp.Or(fieldPath, types.DefaultReplacementFieldPath), ".")
		node, err = node.Pipe(yaml.Lookup(steps...))
	}
	if err != nil || node == nil {
		return ""
	}
	return yaml.GetValue(node)
}
