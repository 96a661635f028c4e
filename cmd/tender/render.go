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
		Long: `It renders plain manifests, a kustomization or a chart with the code that a site runs, and adds
tender's marks and the default namespace. Secrets come out decrypted. It needs no cluster.

The flags stand for a site's config; with --config they win over a real one. It exits with 1
for content that the site would refuse.`,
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
		"print only the digest that a site's provenance has for these manifests")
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
