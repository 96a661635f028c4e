package preview

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tender-edge/tender/internal/fleet/channel"
	"github.com/tender-edge/tender/internal/fleet/export"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/variables"
	"github.com/tender-edge/tender/internal/site/config"
)

// ForImages returns the ways in which an export renders each bundle to find its images.
func ForImages(o Options) (*export.Images, error) {
	p, err := newPreview(o, "bundle")
	if err != nil {
		return nil, err
	}
	ofBundle := func(signedName string, content files) ([]export.Site, error) {
		named := *p
		if o.Name == "" && o.ConfigFile == "" {
			named.Name = config.BundleName(signedName)
		}
		return named.sitesOfBundle(content)
	}
	job := render.Job{Target: p.Target, AcceptsUnread: true}
	return &export.Images{Job: job, OfBundle: ofBundle, OfEntry: p.sitesOfEntry}, nil
}

// sitesOfBundle returns a site for each path that could be configured, unless the flags or the config give the path.
func (p *preview) sitesOfBundle(content files) ([]export.Site, error) {
	_, b, err := p.settings(nil, "")
	if err != nil || p.Path != "" || p.ConfigFile != "" {
		return []export.Site{b}, err
	}
	var sites []export.Site
	for _, root := range render.Roots(content) {
		site := *b
		site.Path = root
		sites = append(sites, &site)
	}
	return sites, nil
}

// sitesOfEntry returns a site for each set of values that a channel can give. It fails only if none of them is valid.
func (p *preview) sitesOfEntry(document *channel.Document, entry channel.Entry) ([]export.Site, error) {
	var sites []export.Site
	var firstErr error
	local := p.fileValues.With(p.flagValues)
	add := func(name string, values variables.Set) {
		site, err := config.PreviewEntry(cmp.Or(name, "site"), entry, values, local)
		if err == nil {
			sites = append(sites, site)
		} else if firstErr == nil {
			firstErr = err
		}
	}
	add(p.Site, document.Values(p.Site, local))
	if p.Site == "" {
		for _, group := range document.Groups {
			add("", document.Variables.With(group.Variables))
		}
		for _, name := range slices.Sorted(maps.Keys(document.Sites)) {
			add(name, document.Values(name, local))
		}
	}
	if sites == nil {
		return nil, firstErr
	}
	return sites, nil
}
