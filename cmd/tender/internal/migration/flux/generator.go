package flux

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/manifests"
	"github.com/tender-edge/tender/internal/base/lazy"
)

// readGenerated returns the files of an ExternalArtifact.
func (s *sources) readGenerated(a *app, r ref, depth int) artifact {
	url := "artifact://" + r.namespace + "/" + r.name
	if _, isGiven := s.cluster.in.Find(url); isGiven {
		return s.find(a, url, "")
	}
	for _, o := range s.cluster.ofKind("ArtifactGenerator") {
		spec, _, _ := migration.ReadSpec[generatorSpec](o.actual) // read reports the error
		for _, made := range spec.Artifacts {
			if made.Name == r.name && o.namespace == r.namespace {
				return s.generate(a, o, made.Copy, depth)
			}
		}
	}
	return s.find(a, url, "")
}

func (s *sources) generate(a *app, generator *object, rules []copyRule, depth int) artifact {
	spec, _ := read[generatorSpec](a, generator)
	made := artifact{files: migration.Files{}, key: encode(rules)}
	for _, rule := range rules {
		alias, pattern, _ := strings.Cut(strings.TrimPrefix(rule.From, "@"), "/")
		var from artifact
		for _, source := range spec.Sources {
			if source.Alias == alias {
				from = s.read(a, source.from(generator.ref), depth+1)
			}
		}
		made.key += from.key
		if err := rule.copy(made.files, from.files, pattern); err != nil {
			a.fail(invalidObject, fmt.Sprintf("%s: cannot copy %s: %s", generator.ref, rule.From, err))
		}
	}
	return made
}

// copy works like cp. As in Flux, ** in the pattern matches one name, and a folder that matches is copied whole.
func (rule copyRule) copy(to, from migration.Files, pattern string) error {
	if rule.Strategy != "" && rule.Strategy != "Overwrite" && rule.Strategy != "Merge" {
		return fmt.Errorf("the strategy %s is not supported", rule.Strategy)
	}
	pattern = manifests.Clean(pattern)
	target := manifests.Clean(strings.TrimPrefix(rule.To, "@artifact/"))
	_, isFile := from[pattern]
	isIntoFolder := strings.HasSuffix(rule.To, "/") || migration.HasFolder(to, target)
	hasMatch := false
	for _, name := range slices.Sorted(maps.Keys(from)) {
		match := matchingPart(pattern, name)
		hasMatch = hasMatch || match != ""
		if match == "" || rule.excludes(name, fixedPart(pattern)) {
			continue
		}
		place := target
		if !isFile || isIntoFolder {
			place = path.Join(target, strings.TrimPrefix(name, droppedPart(pattern)))
		}
		content := from[name]
		if old, exists := to[place]; exists && rule.Strategy == "Merge" && match == name {
			var first, second map[string]any
			if yaml.Unmarshal(old, &first) != nil || yaml.Unmarshal(content, &second) != nil {
				return fmt.Errorf("%s cannot be merged, because it is no YAML mapping", name)
			}
			content = format(mergeValues(first, second))
		}
		to[place] = content
	}
	if !hasMatch {
		return errors.New("no file matches")
	}
	return nil
}

// matchingPart returns the file's name, or the folder above it, that the pattern matches. It may be "".
func matchingPart(pattern, name string) string {
	if pattern == "." {
		return "."
	}
	parts := strings.Split(name, "/")
	part := path.Join(parts[:min(len(parts), strings.Count(pattern, "/")+1)]...)
	if matches, _ := path.Match(pattern, part); !matches {
		return ""
	}
	return part
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[]") }

// droppedPart returns the start of a file's path that its copy does not have.
func droppedPart(pattern string) string {
	switch {
	case !isGlob(pattern):
		return path.Dir(pattern) + "/"
	case strings.HasSuffix(pattern, "/**"):
		return strings.TrimSuffix(pattern, "**")
	default:
		return ""
	}
}

// fixedPart returns the pattern up to its first name with a wildcard.
func fixedPart(pattern string) string {
	for isGlob(pattern) {
		pattern = path.Dir(pattern)
	}
	return pattern
}

// excludes tries the file and each folder above it: by its whole path, its path below base, and its name.
func (rule copyRule) excludes(name, base string) bool {
	for _, pattern := range rule.Exclude {
		glob, err := regexp.Compile("^" + globToRegexp(pattern) + "$")
		for part := name; err == nil && part != "." && (part != base || part == name); part = path.Dir(part) {
			isByName := !strings.Contains(pattern, "/") && glob.MatchString(path.Base(part))
			if isByName || glob.MatchString(part) || glob.MatchString(strings.TrimPrefix(part, base+"/")) {
				return true
			}
		}
	}
	return false
}

var globPiece = lazy.Regexp(`\*\*/|/\*\*$|\*\*|\[[^]]+\]|.`)

func globToRegexp(pattern string) string {
	meanings := map[string]string{
		"**/": "(.*/)?", "/**": "(/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(", "}": ")",
	}
	if strings.Contains(pattern, "{") {
		meanings[","] = "|"
	}
	return globPiece().ReplaceAllStringFunc(pattern, func(piece string) string {
		if len(piece) > 2 && piece[0] == '[' {
			return strings.Replace(piece, "[!", "[^", 1)
		}
		return cmp.Or(meanings[piece], regexp.QuoteMeta(piece))
	})
}
