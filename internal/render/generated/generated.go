// Package generated keeps the values that a chart generates at random, such as passwords and certificates,
// when the chart is rendered again for objects that already exist.
//
// It compares several renders of an object. The parts of a string that differ between renders are random spans,
// and the rest is the chart's fixed text. Only the spans are taken from the live object, so a new release can still
// change the text around them. If a live value may belong to another account, the render is refused.
package generated

// Manifest is one parsed Kubernetes object.
type Manifest struct {
	// Origin is the file and the line, for errors.
	Origin string
	Fields map[string]any
}

// Object is several renders of one object, and its state in the cluster.
type Object struct {
	// Renders has at least two entries. The first is the one that is applied.
	Renders []Manifest
	// Live has no fields if the object does not exist.
	Live Manifest
}

// HasGeneratedValues reports whether the renders differ in a field that Keep would take from the cluster.
func (o Object) HasGeneratedValues() bool { return len(o.values()) > 0 }

func (m Manifest) isSecret() bool {
	return m.Fields["kind"] == "Secret" && m.Fields["apiVersion"] == "v1"
}

// kindAndName returns "Kind/name".
func (m Manifest) kindAndName() string {
	kind, _ := m.Fields["kind"].(string)
	metadata, _ := m.Fields["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	return kind + "/" + name
}
