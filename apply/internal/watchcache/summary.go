package watchcache

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unique"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// spareTemplates is how many more templates than objects a set may have, before it drops the index of templates.
const spareTemplates = 16

// objectKey identifies an object within its kind.
type objectKey struct {
	namespace unique.Handle[string]
	name      string
}

func keyOf(id kube.ID) objectKey { return objectKey{unique.Make(id.Namespace), id.Name} }

// objectSet holds the objects of one stream in little memory: about 150 bytes each.
type objectSet struct {
	summaries map[objectKey]summary
	// templates has the summaries' templates by the hash of their content, so that equal templates are stored once.
	templates map[[sha256.Size]byte]*kube.Live
}

// summary is one object. It has the fields that differ between objects, and points to a template for the rest.
type summary struct {
	// packed is the UID, the resourceVersion and Live.Fields, separated by spaces. One string takes less than three.
	packed                string
	generation, appliedAt int64
	stamp                 uint64
	// template is the same for most objects of one kind and one bundle.
	template *kube.Live
}

func (s summary) unpack() (uid, resourceVersion, fields string) {
	uid, rest, _ := strings.Cut(s.packed, " ")
	resourceVersion, fields, _ = strings.Cut(rest, " ")
	return uid, resourceVersion, fields
}

func (s summary) resourceVersion() string {
	_, resourceVersion, _ := s.unpack()
	return resourceVersion
}

func newObjectSet() *objectSet {
	return &objectSet{summaries: map[objectKey]summary{}, templates: map[[sha256.Size]byte]*kube.Live{}}
}

// get returns nil if the set does not have the object.
func (o *objectSet) get(key objectKey) *kube.Live {
	s, found := o.summaries[key]
	if !found {
		return nil
	}
	live := *s.template
	live.ID.Namespace = key.namespace.Value()
	live.ID.Name = key.name
	live.UID, live.ResourceVersion, live.Fields = s.unpack()
	live.Generation = s.generation
	live.AppliedAt = s.appliedAt
	live.Stamp = s.stamp
	return &live
}

func (o *objectSet) put(live *kube.Live) {
	o.summaries[keyOf(live.ID)] = summary{
		packed:     live.UID + " " + live.ResourceVersion + " " + live.Fields,
		generation: live.Generation,
		appliedAt:  live.AppliedAt,
		stamp:      live.Stamp,
		template:   o.intern(templateOf(live)),
	}
}

func (o *objectSet) delete(key objectKey) { delete(o.summaries, key) }

// intern returns an equal template that is in use already, or else its argument.
func (o *objectSet) intern(template *kube.Live) *kube.Live {
	// A status that keeps changing makes a new template each time, and those must not pile up.
	if len(o.templates) > len(o.summaries)+spareTemplates {
		clear(o.templates)
	}
	hash := hashTemplate(*template)
	if o.templates[hash] == nil {
		o.templates[hash] = template
	}
	return o.templates[hash]
}

// templateOf returns an object without the fields that its key and its summary hold.
func templateOf(live *kube.Live) *kube.Live {
	template := live.Trimmed()
	template.ID.Namespace = ""
	template.ID.Name = ""
	template.UID = ""
	template.ResourceVersion = ""
	template.Fields = ""
	template.Generation = 0
	template.AppliedAt = 0
	template.Stamp = 0
	template.Labels = onlyMarks(live.Labels)
	template.Annotations = onlyMarks(live.Annotations)
	return template
}

func hashTemplate(template kube.Live) [sha256.Size]byte {
	// %#v would print the pointer's address instead of its value.
	replicas := ""
	if template.Replicas != nil {
		replicas = fmt.Sprint(*template.Replicas)
		template.Replicas = nil
	}
	return sha256.Sum256(fmt.Appendf(nil, "%#v%s", template, replicas))
}

func onlyMarks(all map[string]string) map[string]string {
	marks := map[string]string{}
	for key, value := range all {
		if plan.IsMark(key) {
			marks[key] = value
		}
	}
	return marks
}
