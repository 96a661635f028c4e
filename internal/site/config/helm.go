package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/decode"
)

// ReleaseName returns a bundle's name, cut to the length that Helm allows.
func ReleaseName(bundle string) string { return strings.TrimRight(fmt.Sprintf("%.53s", bundle), "-") }

func helmFields(h *render.Helm, valuesFiles decode.Setter) decode.Fields {
	return decode.Fields{
		"releaseName": setReleaseName(&h.ReleaseName),
		"values":      setHelmValues(&h.Values),
		"valuesFiles": valuesFiles,
	}
}

func setReleaseName(target *string) decode.Setter {
	return decode.Matching(target, chartfolder.ReleaseNamePattern(), chartfolder.ReleaseNameRule)
}

// setHelmValues stores JSON, so that neither a comment nor the order of keys makes a new release.
func setHelmValues(target *[]byte) decode.Setter {
	return func(key string, value *yaml.Node) error {
		*target = nil
		if decode.IsNull(value) {
			return nil
		}
		// With no fields, this checks only that the value is a mapping with no repeated key.
		if err := decode.Only("helm."+key, value, nil); err != nil {
			return err
		}
		written, err := yaml.Marshal(value)
		if err == nil {
			*target, err = kyaml.YAMLToJSON(written)
		}
		if err != nil {
			message := "helm." + key + " has a key or a value that cannot be converted to JSON"
			const hint = "put quotes around keys that are not text, and around values such as .inf and .nan"
			return decode.Refuse(value, message, hint)
		}
		return nil
	}
}

// setValuesFiles sets the values files of the config. A name that is not a local file names a file in the bundle.
// The render refuses a name that is in both places, so a bundle's file never silently replaces a lost local file.
func setValuesFiles(target *[]render.ValuesFile, files *fileReader) decode.Setter {
	return setEachValuesFile(target, func(name string, item *yaml.Node) (render.ValuesFile, error) {
		file := render.ValuesFile{InBundle: pathInBundle(name)}
		local := files.absolute(name)
		content, err := files.read(local)
		if errors.Is(err, fs.ErrNotExist) && file.InBundle != "" {
			return file, nil
		}
		if err != nil {
			message := "cannot read the values file " + local + ": " + withoutPath(err)
			return file, decode.Refuse(item, message, missingFileHint(files.position(item)))
		}
		file.OnBox = local
		file.Content = content
		return file, inFile(checkYAML(content), local, configFormat)
	})
}

// setValuesFilesInBundle sets the values files of a channel's entry, which may name no local file.
func setValuesFilesInBundle(target *[]render.ValuesFile) decode.Setter {
	return setEachValuesFile(target, func(name string, item *yaml.Node) (render.ValuesFile, error) {
		file := render.ValuesFile{InBundle: pathInBundle(name)}
		if !fs.ValidPath(file.InBundle) {
			const hint = "name a file in the bundle, with no ./ or / at the start; " +
				"leave out values.yaml, which Helm always reads"
			return file, decode.Refuse(item, "valuesFiles in a channel cannot name a file on a site's machine", hint)
		}
		return file, nil
	})
}

type valuesFileFinder func(name string, item *yaml.Node) (render.ValuesFile, error)

func setEachValuesFile(target *[]render.ValuesFile, find valuesFileFinder) decode.Setter {
	return func(key string, value *yaml.Node) error {
		var names []string
		if err := decode.Strings(&names)(key, value); err != nil {
			return err
		}
		*target = make([]render.ValuesFile, len(names))
		if found := encryptedIn(value); found != nil {
			return decode.Refuse(found, key+" cannot use a variable that is encrypted",
				"choose files with a variable that is not encrypted")
		}
		for i, item := range decode.Items(value) {
			file, err := find(names[i], item)
			if err != nil {
				return err
			}
			(*target)[i] = file
		}
		return nil
	}
}

// pathInBundle returns the path that a values file would have in the bundle, or "" if the name must be a local file.
// That is so for a name that starts like a local path, and for values.yaml, which every chart has.
func pathInBundle(name string) string {
	startsLikeLocal := strings.HasPrefix(name, "./") || strings.IndexAny(name, "/~$") == 0
	if startsLikeLocal || path.Clean(name) == "values.yaml" {
		return ""
	}
	return path.Clean(name)
}

// checkYAML checks the syntax of every document in a file.
func checkYAML(raw []byte) error {
	data, bad := text.DecodeWhole(raw)
	if bad != nil {
		return decode.FromText(bad)
	}
	next := text.Documents(data)
	for {
		if node, bad := next(); node == nil || bad != nil {
			return decode.FromText(bad)
		}
	}
}
