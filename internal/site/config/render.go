package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render"
)

// Rendering returns what the site brings to the bundle's files.
func (b *Bundle) Rendering() render.Settings {
	return render.Settings{Site: b.site, Path: b.Path, Namespace: b.Namespace, Substitute: b.Substitute, Variables: b.Variables, Helm: b.Helm}
}

// ReleaseName is a bundle's name, cut to what Helm takes.
func ReleaseName(bundle string) string { return strings.TrimRight(fmt.Sprintf("%.53s", bundle), "-") }

var releasePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?$`)

func (d *decoder) helm(place *render.Helm) setter {
	return func(key string, value *yaml.Node) error { return d.mapping(key, value, d.helmFields(place)) }
}

func (d *decoder) helmFields(h *render.Helm) fields {
	return fields{
		"releaseName": d.matching(&h.ReleaseName, releasePattern, "up to 53 lower-case letters, digits, dots and dashes"),
		"values":      d.helmValues(&h.Values),
		"valuesFiles": d.valuesFiles(&h.ValuesFiles),
	}
}

// helmValues keeps JSON, so that neither a comment nor the order of keys makes a new release.
func (d *decoder) helmValues(place *[]byte) setter {
	return func(key string, value *yaml.Node) error {
		*place = nil
		if isNull(value) {
			return nil
		}
		if err := d.only("helm."+key, value, nil); err != nil {
			return err
		}
		written, err := yaml.Marshal(value)
		if err == nil {
			*place, err = kyaml.YAMLToJSON(written)
		}
		if err != nil {
			return d.fail(value, "helm."+key+" has a key or a value that JSON cannot hold", "put quotes around it")
		}
		return nil
	}
}

// mayBeInBundle is false for a path that starts like one on the box, and for the name that every chart has.
func mayBeInBundle(name string) bool {
	return path.Clean(name) != "values.yaml" && !strings.HasPrefix(name, "./") && strings.IndexAny(name, "/~$") != 0
}

// valuesFiles takes a name that is not on the box for one in the bundle. The render refuses
// a name that is in both, so a file that goes missing never gives way to another.
func (d *decoder) valuesFiles(place *[]render.ValuesFile) setter {
	return func(key string, value *yaml.Node) error {
		var names []string
		if err := d.texts(&names)(key, value); err != nil {
			return err
		}
		*place = make([]render.ValuesFile, len(names))
		for i, name := range names {
			file, local := &(*place)[i], d.absolute(name)
			if mayBeInBundle(name) {
				file.InBundle = path.Clean(name)
			}
			if d.remote {
				if file.InBundle == "" || !fs.ValidPath(file.InBundle) {
					return d.fail(items(value)[i], "a channel cannot name a file on the box", "name one in the bundle, with no ./ or / before it")
				}
				continue
			}
			content, err := d.read(local)
			switch {
			case errors.Is(err, fs.ErrNotExist) && file.InBundle != "":
				continue
			case err != nil:
				return d.fail(items(value)[i], "cannot read the values file "+local+": "+cause(err), missingHint)
			}
			if err := checkYAML(local, content); err != nil {
				return err
			}
			file.OnBox, file.Content = local, content
		}
		return nil
	}
}

func checkYAML(file string, raw []byte) error {
	data, bad := text.DecodeWhole(raw)
	for next := text.Documents(data); bad == nil; {
		var node *yaml.Node
		if node, bad = next(); node == nil {
			break
		}
	}
	return (&decoder{file: file}).wrap(bad)
}

var sizePattern = regexp.MustCompile(`^([0-9]{1,6}) ?([MG]i?)B?$`)

// leastMemory is what Helm takes to start.
const leastMemory = 32e6

func (d *decoder) size(place *int64) setter {
	return d.scalar(func(value string) string {
		*place = 0
		if sizePattern.MatchString(value) {
			parts := sizePattern.FindStringSubmatch(value)
			number, _ := strconv.ParseInt(parts[1], 10, 64)
			*place = number * int64(prefixes[strings.ToUpper(parts[2])])
		}
		if *place < leastMemory {
			return "a size such as 512MiB or 1GiB, of 32MiB or more"
		}
		return ""
	})
}
