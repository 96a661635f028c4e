package install

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/source"
)

// address is a channel, or where reports go.
type address struct {
	URL string `yaml:"url"`
}

// mergeFleet applies the flags that make a site part of a fleet. forChannel says
// that --key and the registry flags belong to the channel, and have been applied.
func (d *draft) mergeFleet(doc *document, s Settings) (forChannel bool, err error) {
	if s.Report != "" {
		doc.Report = &address{s.Report}
	}
	if len(s.RootKeys) > 0 {
		if doc.RootKeys, err = d.copyKeys("--root-key", s.RootKeys); err != nil {
			return false, err
		}
	}
	switch {
	case doc.Site+doc.SiteFrom == "" && s.Channel+s.Report != "":
		return false, problem.WithHint(errors.New("--channel and --report need a site name"),
			"pass --site NAME or --site-from; "+
				"the host name is not used, because machines cloned from one disk image share it")
	case s.Channel != "" && s.URL+s.Name+s.Semver+s.Namespace != "":
		err := errors.New("--channel cannot be combined with --url, --name, --semver or --namespace")
		return false, problem.WithHint(err,
			"remove those flags; to add a bundle that is not in the channel, run `tender install --url` afterwards")
	case s.Channel != "":
		doc.Channels = []address{{s.Channel}}
	case len(doc.Channels) == 0 || len(doc.Bundles) > 0 || s.URL != "":
		return false, nil
	}
	ref, err := source.ParseRef(doc.Channels[0].URL)
	if err != nil {
		return true, fmt.Errorf("--channel: %w", err)
	}
	if len(s.Keys) > 0 {
		// The bundles that use the top-level keys keep the old ones.
		for i := range doc.Bundles {
			if doc.Bundles[i].Keys == nil {
				doc.Bundles[i].Keys = doc.Keys
			}
		}
		if doc.Keys, err = d.copyKeys("--key", s.Keys); err != nil {
			return true, err
		}
	}
	return true, d.mergeRegistry(doc, ref.Host, s.Registry)
}

// differsInFleet reports whether a config lacks what --channel and --report say.
func (s Settings) differsInFleet(c *config.Config) bool {
	var destination string
	if c.Report != nil {
		destination = c.Report.Destination()
	}
	hasChannel := slices.ContainsFunc(c.Channels, func(c config.Channel) bool { return c.URL() == s.Channel })
	return (s.Channel != "" && !hasChannel) || conflicts(s.Report, destination)
}
