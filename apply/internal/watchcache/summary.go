package watchcache

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/apply/internal/plan"
)

// summary is what is kept of an object: about 150 bytes of its own, and the
// rest in a shape that most objects of a kind and a bundle have in common.
type summary struct {
	// own is the UID, the resourceVersion and the hash of fields, with spaces between.
	own                   string
	generation, appliedAt int64
	stamp                 uint64
	shape                 *kube.Live
}

// shapes has each by the hash of its text.
type shapes map[[sha256.Size]byte]*kube.Live

func marks(all map[string]string) map[string]string {
	kept := map[string]string{}
	for key, value := range all {
		if plan.IsMark(key) {
			kept[key] = value
		}
	}
	return kept
}

// summarise keeps only the marks among the labels and annotations.
func (t shapes) summarise(live *kube.Live) summary {
	shape := live.Trimmed()
	shape.ID.Namespace = ""
	shape.ID.Name = ""
	shape.UID = ""
	shape.ResourceVersion = ""
	shape.Fields = ""
	shape.Generation = 0
	shape.AppliedAt = 0
	shape.Labels = marks(live.Labels)
	shape.Annotations = marks(live.Annotations)
	shape.Replicas = nil
	shape.Stamp = 0
	text := fmt.Sprintf("%#v", *shape)
	shape.Replicas = live.Replicas
	if live.Replicas != nil {
		text += fmt.Sprint(*live.Replicas)
	}
	key := sha256.Sum256([]byte(text))
	if t[key] == nil {
		t[key] = shape
	}
	return summary{live.UID + " " + live.ResourceVersion + " " + live.Fields, live.Generation, live.AppliedAt, live.Stamp, t[key]}
}

func (s summary) version() string {
	_, rest, _ := strings.Cut(s.own, " ")
	version, _, _ := strings.Cut(rest, " ")
	return version
}

// expand returns nil for the zero summary.
func (s summary) expand(n name) *kube.Live {
	if s.shape == nil {
		return nil
	}
	live := *s.shape
	live.ID.Namespace = n.namespace.Value()
	live.ID.Name = n.name
	live.Generation = s.generation
	live.AppliedAt = s.appliedAt
	live.Stamp = s.stamp
	var rest string
	live.UID, rest, _ = strings.Cut(s.own, " ")
	live.ResourceVersion, live.Fields, _ = strings.Cut(rest, " ")
	return &live
}

// drifts reports whether two states of an object differ in more than their status, and other people's fields.
func drifts(a, b *kube.Live) bool {
	return a.UID != b.UID || a.Fields != b.Fields || a.Generation != b.Generation || a.Terminating != b.Terminating ||
		(b.HidesChanges() && a.ResourceVersion != b.ResourceVersion) || !slices.EqualFunc(a.ManualFields, b.ManualFields, slices.Equal) ||
		!maps.Equal(a.Labels, b.Labels) || !maps.Equal(a.Annotations, b.Annotations)
}
