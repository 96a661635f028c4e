// Package preview renders a bundle away from the site, for `tender render`, `check`, `diff`, `channel plan` and
// `export --images`.
package preview

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tender-edge/tender/cmd/tender/internal/folder"
	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/sitelist"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/source"
)

// Options are the flags that stand in for a site's config.
type Options struct {
	// Vars are name=value pairs.
	Vars, VarFiles []string
	Site           string
	// Name is the bundle's name.
	Name       string
	ConfigFile string
	Target     helm.Target
	Kubeconfig string
	config.Overrides
	Connection Connection

	Stdin io.Reader
	// Note receives messages for the user.
	Note func(text string)
}

// preview is Options with the variables read and the defaults filled in.
type preview struct {
	Options
	// A site's own values override fileValues, and flagValues override both.
	fileValues, flagValues variables.Set
	// encryptedFiles are those of VarFiles that SOPS has encrypted.
	encryptedFiles []render.VariableFile
	// hasNotedUnverified keeps a command that pulls two revisions from saying the same twice.
	hasNotedUnverified bool
}

// newPreview takes the bundle's folder, file or address, which gives the default name.
func newPreview(o Options, src string) (*preview, error) {
	p := &preview{Options: o}
	if err := p.readVariables(); err != nil {
		return nil, err
	}
	identityFile := os.Getenv("SOPS_AGE_KEY_FILE")
	if identityFile != "" && p.DecryptionKeys == nil && p.ConfigFile == "" {
		p.DecryptionKeys = []string{identityFile}
	}
	if p.Kubeconfig != "" {
		p.Target.Cluster = &helm.Cluster{Kubeconfig: kubeconfig.Choice{Path: p.Kubeconfig}}
	}
	if p.Name == "" && p.ConfigFile == "" {
		p.Name = defaultName(src)
	}
	return p, nil
}

func (p *preview) readVariables() error {
	p.flagValues = variables.Set{}
	for _, pair := range p.Vars {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || variables.CheckName(name, 0) != nil {
			return problem.Usage("a --var flag is not in the form name=value, or has an invalid name",
				`use only letters, digits, _ and - in the name, without the prefix "site.", as in --var region=north`)
		}
		p.flagValues[name] = value
	}
	for _, file := range p.VarFiles {
		values, err := sitelist.ReadVariables(file)
		if err != nil {
			return err
		}
		p.fileValues = p.fileValues.With(values)
		p.encryptedFiles = append(p.encryptedFiles, encryptedFileAt(file)...)
	}
	return nil
}

// encryptedFileAt returns the variable file at path if SOPS has encrypted it, and otherwise nothing.
func encryptedFileAt(path string) []render.VariableFile {
	raw, _ := os.ReadFile(path) // Without the file, its values get stand-ins.
	if !variables.IsSOPSFile(raw) {
		return nil
	}
	return []render.VariableFile{{Path: path, Content: raw}}
}

func defaultName(src string) string {
	if ref, err := source.ParseAddress(src); err == nil {
		return config.BundleName(ref.Repository)
	}
	absolute, _ := filepath.Abs(src) // An empty path gives the fallback name.
	return config.BundleName(packedChartEnding().ReplaceAllString(absolute, ""))
}

// packedChartEnding is what `helm package` adds to a chart's name.
var packedChartEnding = lazy.Regexp(`(-v?\d+\.\d+\.\d+[^/]*)?\.tgz$`)

// settings returns the config of one site. Its values may be nil. fallbackName applies if nothing else names the site.
func (p *preview) settings(siteValues variables.Set, fallbackName string) (*config.Config, *config.Bundle, error) {
	values := p.fileValues.With(siteValues, p.flagValues)
	standIn := &config.StandIn{
		Name:       cmp.Or(p.Site, values[variables.SiteName], fallbackName),
		Values:     values,
		KeepsFiles: siteValues == nil && p.VarFiles == nil,

		EncryptedFiles: p.encryptedFiles,
	}
	return config.Preview(p.ConfigFile, p.Name, standIn, p.Overrides)
}

// job reads the bundle's files. It uses only settings that are the same for all sites.
func (p *preview) job(ctx context.Context, src string, cfg *config.Config, b *config.Bundle) (render.Job, error) {
	job, _, err := p.read(ctx, src, cfg, b)
	return job, err
}

// read is job with the revision's metadata, which is zero for a folder or a file.
func (p *preview) read(
	ctx context.Context, src string, cfg *config.Config, b *config.Bundle,
) (job render.Job, metadata source.Metadata, _ error) {
	identities, err := b.Identities()
	if err != nil {
		return job, metadata, err
	}
	job = render.Job{Target: p.Target, Limits: b.RenderLimits, Identities: identities, AcceptsUnread: true}
	if strings.Contains(src, "://") {
		job.Files, metadata, err = p.pull(ctx, src, cfg, b)
	} else {
		job.Files, err = folder.Read(src, p.Stdin)
	}
	return job, metadata, err
}
