package layout

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tender-edge/tender/internal/artifact/ociname"
	"github.com/tender-edge/tender/internal/artifact/registry"
)

// Kind is what an entry is there for.
type Kind string

// The kinds.
const (
	Bundle  Kind = "bundle"
	Channel Kind = "channel"
	// Part is a bundle that is there because a channel names it, and is for no other use.
	Part      Kind = "part"
	Keys      Kind = "keys"
	Signature Kind = "signature"
	Image     Kind = "image"
)

// Entry is one manifest of an index.
type Entry struct {
	registry.Descriptor
	Manifest registry.Manifest
	Kind     Kind
	// Name is where it came from. Other tools leave only the tag, or nothing.
	Name ociname.Name
}

func newEntry(d registry.Descriptor, manifest registry.Manifest) Entry {
	e := Entry{Descriptor: d, Manifest: manifest, Kind: KindOf(manifest)}
	written := cmp.Or(d.Annotations[containerdAnnotation], d.Annotations[nameAnnotation])
	if name, err := ociname.Parse(written); err == nil {
		e.Name = name
	} else {
		e.Name.Tag = written
	}
	annotated := Kind(d.Annotations[kindAnnotation])
	cosignKind := d.Annotations["kind"]
	isCosignMetadata := strings.HasPrefix(cosignKind, "dev.cosignproject.") && !strings.Contains(cosignKind, "/image")
	switch {
	case strings.HasPrefix(e.Name.Tag, "sha256-"), isCosignMetadata:
		e.Kind = Signature
	case e.Kind == Bundle && (annotated == Image || annotated == Part):
		e.Kind = annotated
	}
	return e
}

// KindOf judges by a manifest alone. It returns Bundle for a single image, which looks like a bundle from crane.
func KindOf(m registry.Manifest) Kind {
	switch {
	case m.Subject.Digest != "", m.HasSignatures():
		return Signature
	case m.Annotations[registry.NoteAnnotation] != "":
		return Keys
	case m.Annotations["tender/name"] == "tender/channel":
		return Channel
	case len(m.Manifests) > 0:
		return Image
	default:
		return Bundle
	}
}

// MayBeImage reports whether containerd could import the entry.
func (e Entry) MayBeImage() bool {
	config := e.Manifest.Config.MediaType
	hasImageConfig := config == "application/vnd.oci.image.config.v1+json" ||
		config == "application/vnd.docker.container.image.v1+json"
	return e.Kind == Image || (e.Kind == Bundle && hasImageConfig)
}

// Title returns the entry's name for messages.
func (e Entry) Title() string {
	if e.Name.Repository != "" {
		return e.Name.String()
	}
	name := cmp.Or(e.Manifest.Annotations["tender/name"], e.Name.Tag)
	return strings.TrimSpace(fmt.Sprintf("%.100s %.19s", name, e.Digest))
}
