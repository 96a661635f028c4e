// Package convert turns Flux's Kustomizations and their sources into a config,
// and lists everything in them that it has not carried over.
// ToFolder converts a whole cluster instead, with the packages below migration.
package convert

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/internal/render"
)

// Result is a config, and notes on what the user has to do by hand.
type Result struct {
	Config string `json:"config"`
	Notes  []Note `json:"notes"`
	// Bundles is the number of bundles in the config.
	Bundles int `json:"bundles"`
}

// Note is one thing that was not carried over as it was.
type Note struct {
	Object  string `json:"object"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (n Note) String() string {
	return strings.TrimSuffix(n.Object+": "+n.Field, ": ") + ": " + n.Message
}

// ref names an object.
type ref struct{ kind, namespace, name string }

func (r ref) String() string { return r.kind + "/" + r.namespace + "/" + r.name }

func refOf(o render.Object) ref {
	return ref{o.GetKind(), cmp.Or(o.GetNamespace(), "default"), o.GetName()}
}

type converter struct {
	objects map[ref]render.Object
	// names has the bundle name of each Kustomization that is converted, and used has the sources of those.
	names map[ref]string
	used  map[ref]bool
	taken migration.Names
	// incomplete marks each object with a dropped setting that may change what is applied.
	incomplete map[ref]bool
	config     configFile
	notes      []Note
}

// Flux converts the objects. ConfigMaps among them give the values of substituteFrom.
func Flux(objects []render.Object) (Result, error) {
	c := &converter{
		objects:    map[ref]render.Object{},
		names:      map[ref]string{},
		used:       map[ref]bool{},
		taken:      migration.Names{},
		incomplete: map[ref]bool{},
		notes:      []Note{},
	}
	c.config.Defaults.InventoryPolicy = "adopt_all"
	c.config.Registries = map[string]registry{}
	for _, o := range objects {
		if group := o.GroupVersionKind().Group; group == "" || strings.HasSuffix(group, ".toolkit.fluxcd.io") {
			c.objects[refOf(o)] = o
		}
	}
	refs := slices.SortedFunc(maps.Keys(c.objects), func(a, b ref) int {
		return cmp.Compare(a.String(), b.String())
	})
	specs := map[ref]kustomization{}
	for _, r := range refs {
		if r.kind == "Kustomization" {
			spec, err := readSpec[kustomization](c, r)
			if err != nil {
				return Result{}, err
			}
			specs[r] = spec
			c.assignName(r, spec)
		}
	}
	for _, r := range refs {
		if c.names[r] != "" {
			if err := c.addBundle(r, specs[r]); err != nil {
				return Result{}, err
			}
		}
	}
	for _, r := range refs {
		c.noteIfUnconverted(r)
	}
	slices.SortStableFunc(c.notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Field, b.Field))
	})
	text, err := c.config.encode(c.notes)
	return Result{Config: text, Notes: c.notes, Bundles: len(c.config.Bundles)}, err
}

func (c *converter) note(r ref, field string, words ...string) {
	if n := (Note{r.String(), field, strings.Join(words, "")}); !slices.Contains(c.notes, n) {
		c.notes = append(c.notes, n)
	}
}

func (c *converter) noteIfUnconverted(r ref) {
	switch {
	case r.kind == "Kustomization", c.used[r], c.objects[r].GroupVersionKind().Group == "":
	case isSource(r.kind):
		c.note(r, "", "not converted, because no Kustomization in the input uses this source")
	case r.kind == "HelmRelease":
		c.note(r, "", "not converted; to convert a HelmRelease, run `tender convert` with --out DIR")
	default:
		c.note(r, "", "not converted; without --out, ",
			"tender converts only OCIRepository, GitRepository and Kustomization objects")
	}
}
