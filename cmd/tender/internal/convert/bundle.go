package convert

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/render/variables"
)

type configFile struct {
	DecryptionKeys []string            `yaml:"decryptionKeys,omitempty"`
	Registries     map[string]registry `yaml:"registries,omitempty"`
	Defaults       struct {
		InventoryPolicy string `yaml:"inventoryPolicy"`
	} `yaml:"defaults"`
	Bundles []bundle `yaml:"bundles"`
}

type registry struct {
	PlainHTTP bool `yaml:"plainHTTP"`
}

type bundle struct {
	Name           string            `yaml:"name"`
	URL            string            `yaml:"url"`
	Ref            string            `yaml:"ref,omitempty"`
	Semver         string            `yaml:"semver,omitempty"`
	Keys           []string          `yaml:"keys,flow"`
	Interval       string            `yaml:"interval,omitempty"`
	Path           string            `yaml:"path,omitempty"`
	Namespace      string            `yaml:"namespace,omitempty"`
	ServiceAccount string            `yaml:"serviceAccount,omitempty"`
	DependsOn      []string          `yaml:"dependsOn,omitempty,flow"`
	Prune          bool              `yaml:"prune"`
	Wait           bool              `yaml:"wait"`
	Timeout        string            `yaml:"timeout,omitempty"`
	DryRun         string            `yaml:"dryRun,omitempty"`
	Substitute     string            `yaml:"substitute,omitempty"`
	Variables      map[string]string `yaml:"variables,omitempty"`
}

func (f configFile) encode(notes []Note) (string, error) {
	var out strings.Builder
	out.WriteString("# Converted from Flux. Stop Flux before tender applies this config.\n" +
		"# The steps are in docs/guides/move-from-flux.md.\n")
	for _, n := range notes {
		out.WriteString("# TODO " + term.Safe(n.String()) + "\n")
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(f); err != nil {
		return "", err
	}
	err := encoder.Close()
	return out.String(), err
}

func (spec kustomization) source(of ref) ref {
	return ref{spec.SourceRef.Kind, cmp.Or(spec.SourceRef.Namespace, of.namespace), spec.SourceRef.Name}
}

// assignName chooses the bundle name for a Kustomization, or notes why the Kustomization cannot be converted.
func (c *converter) assignName(r ref, spec kustomization) {
	_, found := c.objects[spec.source(r)]
	switch {
	case !isSource(spec.SourceRef.Kind):
		c.note(r, "spec.sourceRef",
			"this Kustomization was not converted, because its source is not an OCIRepository or a GitRepository; ",
			"publish the source's files with `tender push`, and add the bundle to the config manually")
		return
	case !found:
		c.note(r, "spec.sourceRef", "this Kustomization was not converted, because its source ",
			spec.source(r).String(), " is not in the input; add the source, and run `tender convert` again")
		return
	}
	name := c.taken.Take(r.name)
	c.names[r] = name
	if name != r.name {
		c.note(r, "metadata.name", "the bundle is named ", name,
			", because a bundle's name must be a unique DNS label")
	}
}

func (c *converter) addBundle(r ref, spec kustomization) error {
	b := bundle{
		Name:      c.names[r],
		Path:      path.Clean("./" + spec.Path),
		Namespace: spec.TargetNamespace,
		Prune:     spec.Prune,
		Wait:      spec.Wait || len(spec.HealthChecks) > 0,
		Timeout:   spec.Timeout,
	}
	if b.Path == "." {
		b.Path = ""
	}
	if spec.ServiceAccountName != "" {
		b.ServiceAccount = r.namespace + "/" + spec.ServiceAccountName
	}
	if spec.TargetNamespace != "" {
		c.incomplete[r] = true
		c.note(r, "spec.targetNamespace", "the bundle's namespace applies only to objects that have no namespace; ",
			"to override the namespace of all objects, set namespace in the bundle's kustomization.yaml")
	}
	if len(spec.HealthChecks) > 0 && !spec.Wait {
		c.note(r, "spec.healthChecks", "converted to wait: true, which checks the health of all objects ",
			"in the bundle, and of no object outside the bundle")
	}
	if spec.Decryption != nil {
		file := cmp.Or(spec.Decryption.SecretRef.Name, "sops") + ".agekey"
		c.note(r, "spec.decryption", "save the age private key as ", file,
			" in the config's folder; tender does not support PGP or KMS keys")
		if !slices.Contains(c.config.DecryptionKeys, file) {
			c.config.DecryptionKeys = append(c.config.DecryptionKeys, file)
		}
	}
	c.convertDependencies(&b, r, spec)
	c.convertVariables(&b, r, spec)
	from := spec.source(r)
	suspended, err := c.convertSource(&b, from)
	why := "the Kustomization or its source is suspended"
	isIncomplete := c.incomplete[r] || c.incomplete[from]
	if isIncomplete {
		why = "tender may render different objects than Flux did"
	}
	if suspended || spec.Suspend || isIncomplete {
		b.DryRun = "server"
		c.note(r, "", "the bundle has dryRun: server, because ", why,
			"; remove dryRun when `tender diff ", b.Name, "` shows only changes that you expect")
	}
	c.config.Bundles = append(c.config.Bundles, b)
	return err
}

func (c *converter) convertDependencies(b *bundle, r ref, spec kustomization) {
	for _, d := range spec.DependsOn {
		other := ref{"Kustomization", cmp.Or(d.Namespace, r.namespace), d.Name}
		if c.names[other] == "" {
			c.note(r, "spec.dependsOn", "the dependency on ", other.String(),
				" was dropped, because that Kustomization was not converted")
			continue
		}
		b.DependsOn = append(b.DependsOn, c.names[other])
		if d.ReadyExpr != "" {
			c.note(r, "spec.dependsOn",
				"readyExpr was not converted; tender waits until the dependency is Synced and healthy")
		}
	}
}

// convertVariables never reads a Secret, because its values would end up in the config.
func (c *converter) convertVariables(b *bundle, r ref, spec kustomization) {
	post := spec.PostBuild
	if len(post.Substitute)+len(post.SubstituteFrom) == 0 && post.SubstituteStrategy != "Always" {
		return
	}
	b.Substitute = "flux"
	b.Variables = map[string]string{}
	for _, from := range post.SubstituteFrom {
		holder := ref{from.Kind, r.namespace, from.Name}
		if o, found := c.objects[holder]; found && from.Kind == "ConfigMap" {
			if data, _, err := unstructured.NestedStringMap(o.Object, "data"); err == nil {
				maps.Copy(b.Variables, data)
				continue
			}
		}
		c.incomplete[r] = true
		c.note(r, "spec.postBuild.substituteFrom",
			"save the values of ", holder.String(), " in a file, and list that file under variableFiles in the config")
	}
	maps.Copy(b.Variables, post.Substitute)
	for name, value := range b.Variables {
		b.Variables[name] = variables.Escape(value)
	}
}
