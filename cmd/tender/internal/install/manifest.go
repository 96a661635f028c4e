package install

import (
	_ "embed" // for the template
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/version"
)

//go:embed pod.yaml
var template []byte

// manifest is the pod as YAML nodes, so that the user's edits and comments are kept.
type manifest struct {
	root, spec, container *yaml.Node
}

// readManifest reads the first of paths that exists, or else the template.
func readManifest(paths ...string) (*manifest, error) {
	path := paths[max(slices.IndexFunc(paths, exists), 0)]
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = template
	} else if err != nil {
		return nil, err
	}
	m := &manifest{root: &yaml.Node{}}
	if yaml.Unmarshal(text, m.root) == nil && len(m.root.Content) == 1 {
		m.spec = child(m.root.Content[0], "spec")
		m.container = named(child(m.spec, "containers"), "tender")
	}
	if m.container == nil {
		return nil, problem.WithHint(fmt.Errorf("%s is not a pod with a container named tender", path),
			"fix the file, or move it to another folder so that `tender install` writes a new manifest")
	}
	return m, nil
}

func (m *manifest) encode() ([]byte, error) { return encodeYAML(m.root) }

func (m *manifest) image() string { return text(m.container, "image") }

// setImage sets the pod's image. If image is empty, it updates
// tender's own image to this release, and keeps an image that the user chose.
func (m *manifest) setImage(image string) {
	old := m.image()
	repository, _, _ := strings.Cut(old, ":")
	hadHelm := repository == version.HelmImageRepository
	canUpdate := (hadHelm || repository == version.ImageRepository) && version.String() != "devel"
	if image == "" && old != "" && !canUpdate {
		return
	}
	policy := "IfNotPresent"
	if image == "" {
		image = version.Image(hadHelm)
	}
	if strings.HasPrefix(image, "localhost/") {
		policy = "Never"
	}
	set(m.container, "image", scalar(image))
	set(m.container, "imagePullPolicy", scalar(policy))
	if limits := child(child(m.container, "resources"), "limits"); text(limits, "memory") == memoryLimit(old) {
		set(limits, "memory", scalar(memoryLimit(image)))
	}
}

const (
	plainLimit = "384Mi"
	// helmLimit has room for the daemon and for two renders at once, each with a helm at the default renderMemory.
	// With cgroup v2, the kernel kills the whole container at the limit, and not only helm.
	helmLimit = "768Mi"
)

// memoryLimit returns the pod's default limit with an image. Any other limit is the user's own.
func memoryLimit(image string) string {
	if version.IsHelmImage(image) {
		return helmLimit
	}
	return plainLimit
}

func (m *manifest) hasEnv(name string) bool {
	return named(child(m.container, "env"), name) != nil
}

func (m *manifest) setEnv(name, value string) {
	if old := named(child(m.container, "env"), name); old != nil {
		set(old, "value", scalar(value))
	} else {
		appendTo(m.container, "env", mapping("name", name, "value", value))
	}
}

// hasMount reports whether the pod has a host path mounted at the same path, and writable unless readOnly is set.
func (m *manifest) hasMount(path string, readOnly bool) bool {
	mounts := child(m.container, "volumeMounts")
	return mounts != nil && slices.ContainsFunc(mounts.Content, func(mount *yaml.Node) bool {
		return within(path, text(mount, "mountPath")) && (readOnly || text(mount, "readOnly") != "true")
	})
}

func (m *manifest) mount(path string, readOnly bool) {
	if m.hasMount(path, readOnly) {
		return
	}
	name := "host-1"
	for n := 2; named(child(m.spec, "volumes"), name) != nil; n++ {
		name = fmt.Sprint("host-", n)
	}
	kind := "DirectoryOrCreate"
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		kind = "File"
	}
	volume := mapping("name", name)
	mount := mapping("name", name, "mountPath", path)
	set(volume, "hostPath", mapping("path", path, "type", kind))
	if readOnly {
		set(mount, "readOnly", &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	}
	appendTo(m.spec, "volumes", volume)
	appendTo(m.container, "volumeMounts", mount)
}

// mountWithPropagation mounts a folder so that the pod sees later mounts and unmounts below it.
func (m *manifest) mountWithPropagation(path string) {
	m.mount(path, true)
	for _, mount := range child(m.container, "volumeMounts").Content {
		if within(path, text(mount, "mountPath")) && text(mount, "mountPropagation") == "" {
			set(mount, "mountPropagation", scalar("HostToContainer"))
		}
	}
}

func scalar(value string) *yaml.Node {
	node := &yaml.Node{}
	node.SetString(value)
	return node
}

func mapping(keysAndValues ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for _, value := range keysAndValues {
		node.Content = append(node.Content, scalar(value))
	}
	return node
}

// child returns a mapping's value, or nil.
func child(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

func text(node *yaml.Node, key string) string {
	if value := child(node, key); value != nil {
		return value.Value
	}
	return ""
}

// named returns the item of a list that has the name, or nil.
func named(list *yaml.Node, name string) *yaml.Node {
	for i := 0; list != nil && i < len(list.Content); i++ {
		if text(list.Content[i], "name") == name {
			return list.Content[i]
		}
	}
	return nil
}

func set(node *yaml.Node, key string, value *yaml.Node) {
	if old := child(node, key); old == nil {
		node.Content = append(node.Content, scalar(key), value)
	} else if old.Value != value.Value || old.Kind != value.Kind {
		*old = *value
	}
}

func appendTo(node *yaml.Node, key string, item *yaml.Node) {
	if list := child(node, key); list == nil || list.Kind != yaml.SequenceNode {
		set(node, key, &yaml.Node{Kind: yaml.SequenceNode})
	}
	list := child(node, key)
	list.Content = append(list.Content, item)
}
