package kustomize

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
)

var (
	accumulation = lazy.Regexp(`accumulating (resources|components)( from '[^']*')?: |accumulation err='|` +
		`recursed accumulation of path '[^']*': |must resolve to a file': `)
	resourceName = lazy.Regexp(`accumulating resources from '([^']*)'`)
)

// explain returns the error for a build that has failed. It is a *mask.Error where it quotes kustomize.
func (f *fileSystem) explain(root, message string, fetched bool) error {
	message = strings.ReplaceAll(message, mount+"/", "")
	refuse := func(what, name, hint string) error {
		refusal := func(what string) *problem.Problem {
			message := fmt.Sprintf("the kustomization at %q %s; tender does not allow this, "+
				"because the bundle's signature does not cover the result", root, what)
			return problem.New(problem.RenderFailed, message).WithHint(hint)
		}
		return &mask.Error{Full: refusal(what + name), Summary: refusal(what)}
	}
	var name string
	if names := resourceName().FindAllStringSubmatch(message, -1); names != nil {
		address, _, _ := strings.Cut(names[len(names)-1][1], "?") // a query may hold a token
		name = fmt.Sprintf(" (%.200s)", address)
	}
	switch {
	case fetched || strings.Contains(message, "'git' program"):
		return refuse("has a remote base or file", name, "copy the remote files into the bundle with "+
			"`kustomize localize`, or push the built manifests: kustomize build DIR | tender push - oci://…")
	case strings.Contains(message, "--enable-helm"):
		return refuse("runs Helm", "",
			"put the chart and its patches in a chart folder with `tender vendor`, or "+
				"push the built manifests: kustomize build --enable-helm DIR | tender push - oci://…")
	case strings.Contains(message, "external plugins disabled"):
		return refuse("runs a plugin", "", "push the built manifests: "+
			"kustomize build --enable-alpha-plugins --enable-exec DIR | tender push - oci://…")
	case f.escaped:
		return refuse("uses a path outside the bundle", name,
			"push a parent folder that contains every file that the kustomization uses, "+
				"and set path to the kustomization's folder")
	}
	// kustomize tries a path as a file and as a folder, and reports both errors. The second adds nothing.
	message, _, _ = strings.Cut(message, "': must build at directory")
	full := strings.ReplaceAll(accumulation().ReplaceAllString(message, ""), mount, ".")
	command := "kustomize build " + root
	return &mask.Error{
		Full: failed(strings.Join(strings.Fields(full), " ")).
			WithHint("fix the kustomization; for the full error, run `" + command + "` in the folder that you pushed"),
		Summary: failed(f.summarize(root, message) + mask.Withheld(command, "in the folder that you pushed")).
			WithHint("fix the kustomization, and push a new revision"),
	}
}

func failed(message string) *problem.Problem {
	return problem.New(problem.RenderFailed, "kustomize: "+message)
}

var errorKinds = mask.Kinds{
	{Signs: []string{"file does not exist"}, Words: "a listed file is not in the bundle"},
	{Signs: []string{"unable to find one of"}, Words: "a listed folder has no kustomization.yaml"},
	{Signs: []string{"cycle detected"}, Words: "two kustomizations list each other"},
	{Signs: []string{"unknown field"}, Words: "a field is unknown"},
	{Signs: []string{"invalid Kustomization"}, Words: "a field of the kustomization has the wrong type"},
	{Signs: []string{"kustomization.yaml is empty"}, Words: "the kustomization is empty"},
	{Signs: []string{"invalid literal source"}, Words: "literals: an item of a generator is not KEY=value"},
	{Signs: []string{"illegally repeats the key"}, Words: "a generator has the same key twice"},
	{Signs: []string{"env source files"}, Words: "envs: a file must contain KEY=value lines in UTF-8"},
	{Signs: []string{"file sources"}, Words: "files: an item of a generator is not FILE or KEY=FILE"},
	{Signs: []string{"cannot merge or replace"},
		Words: "a generator's behavior field is merge or replace, but no base has the same object"},
	{Signs: []string{"behavior must be merge or replace"},
		Words: "a generator's behavior field must be merge or replace, because a base has the same object"},
	{Signs: []string{"already registered id", "ID conflict"}, Words: "an object is defined twice"},
	{Signs: []string{"missing metadata.name", "must have a name"}, Words: "an object has no metadata.name"},
	{Signs: []string{"missing kind", "missing Resource metadata"}, Words: "an object has no kind"},
	{Signs: []string{"is out of bounds"}, Words: "replacements: options.index is out of range"},
	{Signs: []string{"nothing selected by"}, Words: "replacements: the source selects no object"},
	{Signs: []string{"multiple matches for selector"}, Words: "replacements: the source selects several objects"},
	{Signs: []string{"replacement source"}, Words: "replacements: the source has no such field"},
	{Signs: []string{"replacement target"}, Words: "replacements: a target has no such field"},
	{Signs: []string{"replacement", "delimiter"}, Words: "replacements: an item is not valid"},
	{Signs: []string{"no matches for Id", "no resource matches"}, Words: "patches: a patch matches no object"},
	{Signs: []string{"unable to parse SM or JSON patch"},
		Words: "patches: a patch is neither a strategic merge patch nor a JSON patch"},
	{Signs: []string{"nonexistent key", "doc is missing"},
		Words: "patches: a JSON patch does not apply, because the object lacks a field in its path"},
	{Signs: []string{"operation does not apply", "testing value"}, Words: "patches: a JSON patch does not apply"},
	{Signs: []string{"must specify a target"}, Words: "patches: a JSON patch has no target"},
	{Signs: []string{"does not match a config with"}, Words: "replicas: a name matches no workload"},
	{Signs: []string{"already defined"}, Words: "a key is repeated"},
	{Signs: []string{"yaml: ", "MalformedYAMLError"}, Words: "the YAML is not valid"},
	{Signs: []string{"Patch", "patch"}, Words: "patches: a patch cannot be applied"},
	{Signs: []string{"wrong node kind", "expected sequence or mapping"}, Words: "a field has the wrong type"},
}

var (
	namedField = lazy.Regexp("(?:unknown field|unable to find field|fieldPath|considering field) " +
		"[\"`']([^\"`']+)")
	objectID = lazy.Regexp(`\b([A-Z][A-Za-z]+)\.(?:v\w+|\[noVer\])\.[\w.\[\]]+/([a-z0-9-]+)\.`)
	yamlLine = lazy.Regexp(`yaml: (?:unmarshal errors:\s+)?(line \d{1,6}):`)
	fileName = lazy.Regexp(`^[\w./+ -]+\.(ya?ml|json|env)$`)
)

// summarize says where and of what kind kustomize's error is, and quotes only names.
func (f *fileSystem) summarize(root, message string) string {
	var object, missing string
	if id := objectID().FindStringSubmatch(message); id != nil {
		object = id[1] + "/" + id[2]
	}
	// A literal under files, or a patch that does not parse, is looked up as a file too.
	mayBeValue := strings.Contains(message, "file sources") && path.Ext(f.missing) == ""
	if strings.Contains(message, "file does not exist") && (fileName().MatchString(f.missing) ||
		mask.IsName(f.missing) && !mayBeValue) {
		missing = f.missing
	}
	return mask.Join(
		cmp.Or(f.lastNamedFile(message), f.lastKustomization(root, message)),
		mask.Submatch(yamlLine(), message), object,
		cmp.Or(errorKinds.First(message), "the build failed"),
		mask.Path(mask.Submatch(namedField(), message), mask.IsName), missing,
	)
}

// lastNamedFile returns the most recently read file whose name is in the message.
func (f *fileSystem) lastNamedFile(message string) string {
	for _, name := range slices.Backward(f.opened) {
		if !IsKustomization(name) && strings.Contains(message, path.Base(name)) {
			return name
		}
	}
	return ""
}

var enteredFolder = lazy.Regexp(`recursed accumulation of path '([^']*)'`)

// lastKustomization returns the innermost kustomization that the build was in.
func (f *fileSystem) lastKustomization(root, message string) string {
	folder := root
	if entered := enteredFolder().FindAllStringSubmatch(message, -1); entered != nil {
		folder = entered[len(entered)-1][1]
	}
	for _, name := range f.opened {
		if IsKustomization(name) && path.Dir(name) == folder {
			return name
		}
	}
	return ""
}
