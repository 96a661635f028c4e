// Package plan decides what manifests and annotations mean. It is pure, and
// the only reader of annotations.
package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/apply/internal/kube"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
)

// Object is a manifest that is ready to send.
type Object struct {
	// Ref lacks its Resource, and may have the wrong Namespace, until Resolve.
	kube.Ref
	Options
	Origin string
	// Body bears our marks and no namespace, which the address supplies.
	Body []byte
	// Content is a hash of Body without the marks, so a new name for the site or
	// the bundle runs no Job again.
	Content string
	// HasStatus is set by Resolve for a kind on which a controller should report.
	HasStatus bool

	// RunOnce is a Job that deletes itself when done, and must not come back.
	RunOnce bool
	// Defines is set for a CRD.
	Defines *Definition
	// Gate is set for a kind of the stage Gates.
	Gate *Gate
	// HasReplicas says that it sets spec.replicas.
	HasReplicas bool
	// Scales is the workload of an autoscaler.
	Scales *kube.ScaleTarget
	// ListBlanks has a hash of each blank in the lists of a custom resource.
	ListBlanks string
	// Twin is a hook of an ordinary object's own name, which stands in for it until its turn.
	Twin *Object
	// Claims are the ports, addresses and hosts that only one object can have.
	Claims []string

	hasBlanks bool
	secrets   []string
}

// Definition is the kind that a CRD adds.
type Definition struct {
	GroupKind schema.GroupKind
	Kind      kube.Kind
}

// ParseOptions is what, beside the manifest, decides the objects that it gives.
type ParseOptions struct {
	Owner Owner
	// Event chooses among Helm's hooks.
	Event Event
	// Run names generated hooks, so that a restart finds them again.
	Run string
	// Secrets are the decrypted values. Nothing is quoted of an object that holds one.
	Secrets []string
}

// Manifest mirrors apply.Manifest, which explains it.
type Manifest struct {
	Origin      string
	JSON        []byte
	IsFromChart bool
}

// Parse reads one manifest. It gives no object for local config, and one for
// each phase of a hook.
func Parse(manifest Manifest, occasion ParseOptions) ([]*Object, *problem.Problem) {
	origin := manifest.Origin
	var fields map[string]any
	if kjson.Unmarshal(manifest.JSON, &fields) != nil || fields == nil {
		return nil, problem.New(problem.InvalidManifest, origin+": not a JSON object")
	}
	u := &unstructured.Unstructured{Object: fields}
	o := &Object{Origin: origin, Options: Options{IsFromChart: manifest.IsFromChart}, secrets: occasion.Secrets}
	objects, err := o.read(u, occasion)
	if err == nil {
		return objects, nil
	}
	p := problem.From(err, problem.InvalidManifest)
	if contentOf(o.ID, fields, occasion.Secrets).isSecret {
		p.Message = mask.Quotes(p.Message)
	}
	p.Message = origin + ": " + p.Message
	if o.Name != "" {
		p.Object = o.String()
	}
	return nil, p
}

func (o *Object) read(u *unstructured.Unstructured, occasion ParseOptions) ([]*Object, error) {
	if err := o.identify(u); err != nil {
		return nil, err
	}
	labels, err := textMap(u, "metadata", "labels")
	if err != nil {
		return nil, err
	}
	annotations, err := textMap(u, "metadata", "annotations")
	if err != nil {
		return nil, err
	}
	m := marks{labels, annotations}
	if m.annotations["config.kubernetes.io/local-config"] == "true" {
		return nil, nil
	}
	phases, err := o.readHook(m, occasion.Event)
	if err := cmp.Or(err, o.readOptions(m), o.checkName(u), o.normalise(u)); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encode(u))
	o.Content = hex.EncodeToString(sum[:16])
	labels[BundleLabel] = occasion.Owner.Bundle
	annotations[OwnerAnnotation] = occasion.Owner.String()
	u.SetLabels(labels)
	u.SetAnnotations(annotations)
	if o.hasBlanks = hasBlanks(u.Object); o.hasBlanks && !isBuiltIn(o.Group) {
		o.ListBlanks = hashListBlanks(u.Object)
	}
	o.Body = escapeForYAML(encode(u))
	if o.Hook == nil {
		return []*Object{o}, nil
	}
	return o.perPhase(u, phases, occasion.Run), nil
}

var apiVersionPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/)?[a-z0-9][a-z0-9-]*$`)

func (o *Object) identify(u *unstructured.Unstructured) error {
	if !apiVersionPattern.MatchString(u.GetAPIVersion()) || u.GetKind() == "" {
		return invalid("apiVersion or kind is missing or malformed", "write them as in `apiVersion: apps/v1` and `kind: Deployment`")
	}
	gvk := u.GroupVersionKind()
	o.Group = gvk.Group
	o.Version = gvk.Version
	o.Kind = gvk.Kind
	var err error
	if o.Namespace, err = pathSegment(u, "namespace"); err != nil {
		return err
	}
	o.Name, err = pathSegment(u, "name")
	return err
}

func (o *Object) checkName(u *unstructured.Unstructured) error {
	prefix, err := pathSegment(u, "generateName")
	switch {
	case o.Name != "":
		return nil
	case err != nil:
		return err
	case prefix == "":
		return invalid("the "+o.Kind+" has no metadata.name", "check its spelling and indentation")
	case o.Hook == nil:
		return invalid("the "+o.Kind+" has metadata.generateName and no name", "only a hook can do without a fixed name")
	default:
		return nil
	}
}

// pathSegment reads a metadata field that becomes part of an address.
func pathSegment(u *unstructured.Unstructured, field string) (string, error) {
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", field)
	text, ok := value.(string)
	switch {
	case !ok && value != nil:
		return "", invalid("metadata."+field+" is not text", "put quotes around it")
	case text == "." || text == ".." || strings.ContainsAny(text, "/%"):
		return "", invalid(fmt.Sprintf("metadata.%s %q is not a legal name", field, text), "it may not be . or .., nor hold / or %")
	default:
		return text, nil
	}
}

// textMap reads a mapping of strings. Its errors never quote a value.
func textMap(u *unstructured.Unstructured, path ...string) (map[string]string, error) {
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
	fields, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, invalid(strings.Join(path, ".")+" is not a mapping", "write it as key: value lines")
	}
	texts := make(map[string]string, len(fields)+1)
	for key, value := range fields {
		texts[key], ok = value.(string)
		if ok || value == nil {
			continue
		}
		if u.GetKind() == "Secret" {
			key = mask.Name(key)
		}
		return nil, invalid(strings.Join(path, ".")+"."+key+" is not text", "put quotes around the value")
	}
	return texts, nil
}

// escapeForYAML escapes the characters that JSON allows raw and YAML does not,
// since the server reads an apply's body as YAML.
func escapeForYAML(body []byte) []byte {
	safe := make([]byte, 0, len(body))
	for _, r := range string(body) {
		if (r >= 0x7f && r <= 0x9f) || r == 0xfeff || r == 0xfffe || r == 0xffff {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

func invalid(message, hint string) error {
	return problem.New(problem.InvalidManifest, message).WithHint(hint)
}
