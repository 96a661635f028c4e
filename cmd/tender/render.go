package main

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/preview"
	"github.com/tender-edge/tender/internal/base/term"
)

type renderOptions struct {
	preview previewFlags
	output  format
	digest  bool
}

func newRenderCommand(c *console) *cobra.Command {
	var o renderOptions
	cmd := &cobra.Command{
		Use:   "render DIR|FILE|-|oci://REF",
		Short: "Print the objects that a site would apply",
		Long: `Use this command to see what a bundle produces before you publish it. It renders plain manifests, a
kustomization or a Helm chart in the same way as a site, and needs no cluster. The output includes
the ownership marks and the default namespace. Encrypted Secrets are printed decrypted.

Give the site's settings with flags, or read them from a site's config with --config. Flags override
the config. --config reads only the bundles that the config itself lists, not the bundles of a
channel.`,
		Annotations: exitCodes{
			"0": "The objects were printed.",
			"1": "A site would refuse the bundle, or the bundle could not be read.",
			"2": "The command line or the config is invalid.",
		},
		Example: lines(
			"tender render ./manifests --var-file sites/shop-0421.yaml",
			"tender render oci://registry.example.com/apps/pos:1.8.0 --key cosign.pub --path overlays/north",
			"tender render ./chart --name pos -n shop -f values-prod.yaml",
		),
		Args: argCount(1, 1),
		RunE: c.action(o.run),
	}
	o.preview.addFlags(cmd)
	o.output.addFlag(cmd)
	cmd.Flags().BoolVar(&o.digest, "digest", false,
		"print only the digest of the rendered manifests, to compare with a site's provenance record")
	return cmd
}

// objectList is the JSON form in which kubectl accepts several objects.
type objectList struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

func (o *renderOptions) run(ctx context.Context, c *console, args []string) error {
	rendered, err := preview.Render(ctx, o.preview.options(c), args[0])
	if err != nil {
		return c.printAllButLast(err)
	}
	if unread := rendered.Output.Unread; unread > 0 {
		c.note("The output has a stand-in for " + term.Plural(unread, "encrypted value") + " that no key can decrypt.")
	}
	if o.digest {
		c.out.Line(rendered.Output.Digest())
		return nil
	}
	list := objectList{APIVersion: "v1", Kind: "List"}
	for _, object := range rendered.Objects {
		data, _ := json.Marshal(object.Object) // The object was decoded from JSON, so it encodes.
		list.Items = append(list.Items, data)
	}
	return show(c, o.output, list, func(p term.Printer, list objectList) {
		for i, item := range list.Items {
			document, _ := yaml.JSONToYAML(item) // Valid JSON always converts.
			p.Line("---\n# Source: ", term.Safe(rendered.Objects[i].Origin))
			_, _ = p.Write(document) // A closed pipe ends the process with SIGPIPE.
		}
	})
}
