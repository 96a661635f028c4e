package argocd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tender-edge/tender/apply"
)

// ignoredFields converts ignoreDifferences. unknown names what it could not convert.
func ignoredFields(rules []ignoreRule) (converted []apply.FieldRule, unknown []string) {
	for i, rule := range rules {
		at := fmt.Sprintf("spec.ignoreDifferences[%d]", i)
		group, kind := anyIfStar(rule.Group), anyIfStar(rule.Kind)
		if strings.ContainsAny(group+kind, "*?[{") {
			unknown = append(unknown, at+", which has a pattern as its group or kind")
			continue
		}
		paths := slices.Clone(rule.JSONPointers)
		for _, pointer := range rule.JSONPointers {
			if !strings.HasPrefix(pointer, "/") || pointer == "/" {
				unknown = append(unknown, at+".jsonPointers: "+pointer)
				paths = slices.DeleteFunc(paths, func(path string) bool { return path == pointer })
			}
		}
		for _, expression := range rule.JQPathExpressions {
			if path := dottedPath(expression); path != "" {
				paths = append(paths, path)
			} else {
				unknown = append(unknown, at+".jqPathExpressions: "+expression)
			}
		}
		if len(paths) > 0 {
			converted = append(converted,
				apply.FieldRule{Group: group, Kind: kind, Namespace: rule.Namespace, Name: rule.Name, Paths: paths})
		}
	}
	return converted, unknown
}

func anyIfStar(pattern string) string {
	if pattern == "*" {
		return ""
	}
	return pattern
}

// jqSteps are the parts of a jq path, each with its form in a dotted path.
var jqSteps = []struct{ pattern, dotted string }{
	{`\.?\[\]\??\s*\|\s*select\(\s*\.(\w+)\s*==\s*"([^"\\\[\]]+)"\s*\)`, `[$1=$2]`},
	{`\.?\[\]`, `[*]`},
	{`\.?\[(\d+)\]`, `[$1]`},
	{`\.?\[\s*"([^"\\]+)"\s*\]`, `["$1"]`},
	{`\."([^"\\]+)"`, `["$1"]`},
	{`\.([A-Za-z_]\w*)`, `.$1`},
	{`\?|\s*\|\s*`, ``},
}

// dottedPath returns a jq expression as a path for ignoreFields, or "" if it has no such form.
func dottedPath(expression string) string {
	var path []byte
	for rest := strings.TrimSpace(expression); rest != ""; {
		before := rest
		for _, step := range jqSteps {
			pattern := regexp.MustCompile(`^(?:` + step.pattern + `)`)
			if match := pattern.FindStringSubmatchIndex(rest); match != nil {
				path = pattern.ExpandString(path, step.dotted, rest, match)
				rest = rest[match[1]:]
				break
			}
		}
		if rest == before {
			return ""
		}
	}
	dotted, startsWithKey := strings.CutPrefix(string(path), ".")
	if !startsWithKey {
		return ""
	}
	return dotted
}
