package install

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/kubeconfig"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/config"
	"github.com/tender-edge/tender/source"
)

// merge puts the flags into a config that nobody has edited.
func (d *draft) merge(doc *document, s Settings) error {
	if err := d.mergeSite(doc, s); err != nil {
		return err
	}
	return d.mergeSources(doc, s)
}

// mergeSite applies the flags that are about the site as a whole.
func (d *draft) mergeSite(doc *document, s Settings) error {
	if err := doc.mergeName(s); err != nil {
		return err
	}
	doc.Listen = cmp.Or(s.Listen, doc.Listen)
	if dir := absolute(s.StateDir); dir != "" && dir != cmp.Or(doc.StateDir, config.DefaultStateDir) {
		if len(doc.Bundles)+len(doc.Channels) > 0 {
			return problem.WithHint(errors.New("--state-dir cannot change the state folder of an existing site"),
				"run `tender uninstall`, move the folder, set stateDir in the config, and run `tender install`")
		}
		doc.StateDir = dir
	}
	doc.Kubeconfig = cmp.Or(absolute(s.Kubeconfig), doc.Kubeconfig)
	if doc.Kubeconfig == "" {
		if err := d.findKubeconfig(doc); err != nil {
			return err
		}
	}
	return d.mergeValues(doc, s)
}

// mergeSources applies the flags that are about the channel or a bundle.
func (d *draft) mergeSources(doc *document, s Settings) error {
	if forChannel, err := d.mergeFleet(doc, s); forChannel || err != nil {
		return err
	}
	target, err := d.mergeBundle(doc, s)
	if err != nil || target == nil {
		return err
	}
	trusted, err := d.copyKeys("--key", s.Keys)
	switch {
	case err != nil:
		return err
	case len(trusted) == 0:
	case len(doc.Bundles)+len(doc.Channels) == 1 || slices.Equal(trusted, doc.Keys):
		doc.Keys = trusted
		target.Keys = nil
	default:
		target.Keys = trusted // The other bundles keep their keys.
	}
	ref, err := source.ParseAddress(target.URL)
	if err != nil {
		return fmt.Errorf("--url: %w", err)
	}
	return d.mergeRegistry(doc, ref.Host, s.Registry)
}

func (d *draft) findKubeconfig(doc *document) error {
	place, err := kubeconfig.Choice{}.Find()
	switch {
	case err != nil || len(place.Paths) == 0:
		d.notes = append(d.notes, "Found no kubeconfig. The daemon keeps looking until Kubernetes creates one.")
	case len(place.Paths) > 1:
		return problem.WithHint(errors.New("$KUBECONFIG names several files"), "pass one file with --kubeconfig")
	default:
		doc.Kubeconfig = absolute(place.Paths[0])
		d.notes = append(d.notes, "Found the kubeconfig "+place.String())
	}
	return nil
}

// mergeBundle applies the flags to the bundle that they refer to, and returns it. It returns nil if there is none.
func (d *draft) mergeBundle(doc *document, s Settings) (*bundle, error) {
	b, err := d.selectBundle(doc, s)
	if err != nil || b == nil {
		return nil, err
	}
	if b.URL != "" && conflicts(s.Namespace, b.Namespace) {
		err := errors.New("changing --namespace would delete the objects of " + b.Name + " and create them again")
		return nil, problem.WithHint(err, "if you want that, change the bundle's namespace in the config")
	}
	b.Semver = cmp.Or(s.Semver, b.Semver)
	if s.URL != "" {
		b.URL = s.URL
		b.Semver = s.Semver
	}
	b.Namespace = cmp.Or(s.Namespace, b.Namespace)
	b.Create = b.Namespace != ""
	return b, nil
}

// selectBundle finds the bundle that the flags refer to. For a URL with a new name it adds a
// bundle, because pointing an existing bundle at that URL would prune all of the bundle's objects.
func (d *draft) selectBundle(doc *document, s Settings) (*bundle, error) {
	name := s.Name
	if s.URL != "" {
		ref, err := source.ParseAddress(s.URL)
		if err != nil {
			return nil, fmt.Errorf("--url: %w", err)
		}
		if name == "" {
			name = nameFor(doc.Bundles, ref)
		}
	}
	i := slices.IndexFunc(doc.Bundles, func(b bundle) bool {
		return b.Name == name || (name == "" && len(doc.Bundles) == 1)
	})
	switch {
	case i < 0 && s.URL != "":
		i = len(doc.Bundles)
		if i > 0 {
			d.notes = append(d.notes, "Added the bundle "+name+" to the config, and kept the other bundles.")
		}
		doc.Bundles = append(doc.Bundles, bundle{Name: name})
	case i < 0 && s.Name+s.Semver+s.Namespace == "" && len(s.Keys) == 0 && reflect.ValueOf(s.Registry).IsZero():
		return nil, nil
	case i < 0:
		return nil, problem.WithHint(errors.New("cannot determine which bundle in the config the flags are for"),
			"pass --name with the name of an existing bundle, or --url to add a bundle")
	case s.URL != "" && s.Name == "" && repository(doc.Bundles[i].URL) != repository(s.URL):
		err := fmt.Errorf("the config already has a bundle named %s, with the URL %s", name, doc.Bundles[i].URL)
		return nil, problem.WithHint(err, "to add a second bundle, pass a different --name; "+
			"to replace the existing bundle and its objects, pass --name "+name)
	}
	return &doc.Bundles[i], nil
}

func nameFor(bundles []bundle, ref source.Ref) string {
	for _, b := range bundles {
		if repository(b.URL) == ref.Repository {
			return b.Name
		}
	}
	return strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(path.Base(ref.Repository)))
}

// repository returns the path of a URL without the host, because the same path on another host is a mirror.
func repository(url string) string {
	ref, _ := source.ParseAddress(url) // An invalid URL is refused elsewhere.
	return ref.Repository
}
