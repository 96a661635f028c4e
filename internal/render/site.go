package render

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// placeholder matches a site variable, such as ${{ site.region }}.
var placeholder = regexp.MustCompile(`\$\{\{\s*site\..*?\}\}`)

// forSite refuses what would reach the cluster with the wrong meaning.
func forSite(d document) (document, error) {
	switch {
	case isEncrypted(d):
		return d, invalid(d.origin+": the document is encrypted with SOPS, which this release cannot decrypt", "leave the file out of the bundle")
	case hasPlaceholder(d.fields):
		return d, invalid(d.origin+": the document has a ${{ site.… }} variable, which this release cannot fill in", "put the value in before pushing")
	default:
		return d, nil
	}
}

// forAnySite reduces a document that differs by site to its identity. Equal
// placeholders give equal identities, so a duplicate is still found.
func forAnySite(d document) (document, error) {
	if !isEncrypted(d) && !hasPlaceholder(d.fields) {
		return d, nil
	}
	return document{d.origin, map[string]any{
		"apiVersion": standIn(d.text("apiVersion")),
		"kind":       standIn(d.text("kind")),
		"metadata":   map[string]any{"name": standIn(d.metadata("name")), "namespace": standIn(d.metadata("namespace"))},
	}}, nil
}

func standIn(value string) string {
	if !placeholder.MatchString(value) && !strings.HasPrefix(value, "ENC[") {
		return value
	}
	return fmt.Sprintf("site-%.6x", sha256.Sum256([]byte(value)))
}

func isEncrypted(d document) bool {
	sops, _ := d.fields["sops"].(map[string]any)
	return sops["mac"] != nil
}

func hasPlaceholder(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, "${{") && placeholder.MatchString(value)
	case []any:
		return slices.ContainsFunc(value, hasPlaceholder)
	case map[string]any:
		for key, item := range value {
			if hasPlaceholder(key) || hasPlaceholder(item) {
				return true
			}
		}
	}
	return false
}
