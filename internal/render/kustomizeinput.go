package render

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/render/kustomize"
	"github.com/tender-edge/tender/internal/render/sops"
)

// readFile gives kustomize a file of the bundle: decrypted, decoded, and with tokens for its placeholders.
func (b *kustomizeBuild) readFile(name string) ([]byte, error) {
	content, err := b.site.decrypt(name, b.site.Files[name])
	if err != nil {
		return nil, err
	}
	listed := func(key string) bool { return slices.Contains(b.listedUnder[name], key) }
	switch {
	case kustomize.IsKustomization(name) && !listed("files"):
		return b.prepareKustomization(name, content)
	case listed("resources"), listed("bases"):
		if err := b.checkResources(name, content); err != nil {
			return nil, err
		}
	case listed("files"), !listed("envs") && !IsManifestName(name):
		return content, nil // a generator uses the bytes as they are
	}
	content, err = decodeText(name, content)
	if err != nil || listed("envs") {
		return content, err
	}
	var replacements any
	if listed("path") && yaml.Unmarshal(content, &replacements) == nil {
		b.delimitedSources = append(b.delimitedSources, delimitedSourcesIn(name, replacements)...)
	}
	return b.tokenize(content), nil
}

// checkResources parses a file before kustomize does, because kustomize silently drops
// the object after a "..." line, and expands aliases without a limit.
func (b *kustomizeBuild) checkResources(name string, content []byte) error {
	return eachDocument(name, content, newNodeDecoder(), func(d document) error {
		if strings.HasPrefix(d.text("kind"), sops.StandIn) || strings.HasPrefix(d.metadata("name"), sops.StandIn) {
			b.hasEncryptedNames = true
		}
		return nil
	})
}

func (b *kustomizeBuild) tokenize(content []byte) []byte {
	if b.site.Substitute != SiteSyntax {
		return content
	}
	return b.tokens.tokenize(content)
}

// prepareKustomization returns a kustomization file as kustomize is to see it.
func (b *kustomizeBuild) prepareKustomization(name string, raw []byte) ([]byte, error) {
	content, err := decodeText(name, raw)
	if err != nil {
		return nil, err
	}
	fields, err := parseKustomization(name, b.tokenize(content))
	if err != nil || fields == nil {
		return bytes.TrimSpace(content), err
	}
	b.delimitedSources = append(b.delimitedSources, delimitedSourcesIn(name, fields["replacements"])...)
	b.targets = append(b.targets, targetsIn(name, fields)...)
	if err := b.resolveBuildKeys(name, fields); err != nil {
		return nil, err
	}
	asked, _ := fields["buildMetadata"].([]any)
	if b.wantsOrigins && path.Dir(name) == b.site.Path && !slices.Contains(asked, any("originAnnotations")) {
		fields["buildMetadata"] = append(asked, "originAnnotations")
		b.addedOrigins = true
	}
	return yaml.Marshal(fields)
}

// parseKustomization returns nil for a file with no document.
func parseKustomization(name string, content []byte) (map[string]any, error) {
	var fields map[string]any
	err := eachDocument(name, content, newNodeDecoder(), func(d document) error {
		if fields != nil {
			return invalid(d.origin+": a second YAML document starts here, but kustomize reads only the first",
				"remove the --- line, and merge the two documents")
		}
		fields = d.fields
		return nil
	})
	return fields, err
}

// buildKeys are the keys whose values kustomize needs during the build: names of files, and a replica count.
var buildKeys = []string{
	"resources", "bases", "components", "crds", "configurations", "path", "files", "envs", "env", "count",
}

// resolveBuildKeys substitutes the values of buildKeys in place, and records the files that they name.
func (b *kustomizeBuild) resolveBuildKeys(name string, fields map[string]any) error {
	sub := newSubstituter(b.site.resolver.lookupClear, b.site.opener)
	sub.origin = name
	eachBuildKey(fields, func(mapping map[string]any, key string) {
		if b.site.Substitute == SiteSyntax {
			value := mapping[key]
			tokenized, _ := json.Marshal(value) // JSON values always encode
			_ = kjson.Unmarshal(b.tokens.restoreInJSON(tokenized), &value)
			sub.path = []string{key}
			mapping[key] = sub.value(value)
		}
		b.recordFiles(path.Dir(name), key, mapping[key])
	})
	if sub.errors != nil && b.site.Purpose == toPublish {
		return errNeedsSite
	}
	return sub.err()
}

// eachBuildKey calls fn for each of buildKeys at the top of a kustomization, and in the items of its other lists.
func eachBuildKey(fields map[string]any, fn func(mapping map[string]any, key string)) {
	for key, value := range fields {
		if slices.Contains(buildKeys, key) {
			fn(fields, key)
			continue
		}
		items, _ := value.([]any)
		for _, item := range items {
			mapping, _ := item.(map[string]any)
			for key := range mapping {
				if slices.Contains(buildKeys, key) {
					fn(mapping, key)
				}
			}
		}
	}
}

func (b *kustomizeBuild) recordFiles(dir, key string, entries any) {
	eachText(entries, func(entry string) {
		if _, file, hasKey := strings.Cut(entry, "="); hasKey && key == "files" {
			entry = file
		}
		name := path.Join(dir, entry)
		b.listedUnder[name] = append(b.listedUnder[name], key)
	})
}
