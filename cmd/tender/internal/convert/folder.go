package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/argocd"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/flux"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/input"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/output"
	"github.com/tender-edge/tender/cmd/tender/internal/vendoring"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/trust/keylist"
	"github.com/tender-edge/tender/source"
)

// FolderOptions are the options of `tender convert --out`.
type FolderOptions struct {
	Input input.Options
	// Out is the folder to write. Registry and Site may be empty.
	Out, Registry, Site string
	NoDownload          bool
	// Connection is for the charts' repositories.
	Connection source.Registry
	// Progress receives what is being done at present.
	Progress func(text string)
}

// ToFolder converts a cluster's folder or a dump, and writes the result to o.Out.
// If no app can be converted, it fails, and the report has only the causes.
func ToFolder(ctx context.Context, o FolderOptions, src string) (output.Report, error) {
	registry := strings.TrimSuffix(cmp.Or(o.Registry, output.NoRegistry), "/")
	if err := cmp.Or(checkRegistry(registry), checkSite(o.Site), output.CheckEmpty(o.Out)); err != nil {
		return output.Report{}, err
	}
	in, skipped, err := input.Read(ctx, o.Input, src)
	if err != nil {
		return output.Report{}, err
	}
	o.Progress("converting")
	m, err := convertAll(ctx, in)
	if err != nil {
		return output.Report{}, err
	}
	m.Notes = append(m.Notes, skipped...)
	if len(m.Bundles) == 0 {
		return output.Report{Causes: output.Grouped(m.Notes)}, nothingConverted(m)
	}
	to := output.Options{Dir: o.Out, Registry: registry, Cluster: cmp.Or(o.Site, nameOf(in)), Progress: o.Progress}
	if !o.NoDownload {
		to.Download = (&vendoring.Downloader{Registry: o.Connection, Note: o.Input.Note}).Newest
	}
	return output.Write(ctx, to, m)
}

func checkRegistry(registry string) error {
	ref, err := source.ParseRef(registry + "/" + output.ChannelName)
	if err != nil || ref.Tag != "" || ref.Digest != "" || !strings.HasPrefix(registry, "oci://") {
		return problem.Usage("--registry is not in the form oci://HOST/PREFIX",
			"pass a URL with no login and no tag, such as oci://registry.example.com/shop")
	}
	return nil
}

var dnsLabel = lazy.Regexp(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// checkSite is stricter than a config, because the name is also the tag of the bundles and the channel.
func checkSite(name string) error {
	if name != "" && (!dnsLabel().MatchString(name) || name == keylist.DefaultTag) {
		return problem.Usage(fmt.Sprintf("--site cannot be %.80q", name),
			"use up to 63 lower-case letters, digits and dashes, but not the word "+keylist.DefaultTag)
	}
	return nil
}

// nameOf names the cluster after its folder.
func nameOf(in migration.Input) string {
	return migration.Names{"": true, keylist.DefaultTag: true}.Take(path.Base(in.Path), "cluster")
}

// convertAll runs both converters, since a cluster may have both tools.
func convertAll(ctx context.Context, in migration.Input) (migration.Migration, error) {
	names := migration.Names{output.ChannelName: true}
	all := migration.Migration{Variables: map[string]string{}, Sites: map[string]map[string]string{}}
	type converter func(context.Context, migration.Input, migration.Names) (migration.Migration, error)
	for _, convert := range []converter{flux.Convert, argocd.Convert} {
		m, err := convert(ctx, in, names)
		if err != nil {
			return all, err
		}
		all.Bundles = append(all.Bundles, m.Bundles...)
		all.Apps = append(all.Apps, m.Apps...)
		all.Notes = append(all.Notes, m.Notes...)
		maps.Copy(all.Variables, m.Variables)
		maps.Copy(all.Sites, m.Sites)
	}
	return all, nil
}

func nothingConverted(m migration.Migration) error {
	if len(m.Apps) > 0 {
		return problem.WithHint(errors.New("nothing was written, because no app gives a bundle"),
			"follow the next steps above, and run the command again")
	}
	return problem.WithHint(errors.New("the source has no Kustomization, HelmRelease, Application or ApplicationSet"),
		"pass the folder that Flux or Argo CD applies to the cluster, or a dump; `tender help convert` has examples")
}
