package render

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/variables"
)

// valuesLoader finds a chart's values files, and decrypts and substitutes them.
type valuesLoader struct {
	site *siteRender
}

// ofFolder returns a chart folder's values files, and then the site's.
func (l valuesLoader) ofFolder(folder chartFolder, chart helm.Chart) ([][]byte, error) {
	var all [][]byte
	for _, name := range folder.OrderedValuesFiles(folder.file(chartfolder.ValuesFile) != nil) {
		syntax := l.site.Substitute
		raw, err := folder.listedFile("valuesFiles", name)
		if inChart := chart[path.Clean(name)]; err != nil && inChart != nil {
			raw, err = inChart, nil
			syntax = NoSyntax
			if folder.IsLocal() {
				syntax = l.chartSyntax()
			}
		}
		if err != nil {
			return nil, err
		}
		values, err := l.prepareValues(folder.path(name), raw, syntax)
		if err != nil {
			return nil, err
		}
		// Helm's own error for a broken file names neither the file nor the line.
		err = eachDocument(folder.path(name), values, newHelmNodeDecoder(), func(document) error { return nil })
		if err != nil {
			return nil, err
		}
		all = append(all, values)
	}
	ofSite, err := l.ofSite(chart)
	return append(all, ofSite...), err
}

// ofSite returns the site's values files and then its inline values, in the order in which Helm merges them.
func (l valuesLoader) ofSite(chart helm.Chart) ([][]byte, error) {
	var all [][]byte
	for _, file := range l.site.Helm.ValuesFiles {
		raw, err := l.findValuesFile(file, chart)
		if err != nil {
			return nil, err
		}
		values, err := l.prepareValues(cmp.Or(file.OnBox, file.InBundle), raw, l.site.Substitute)
		if err != nil {
			return nil, err
		}
		all = append(all, values)
	}
	if l.site.Helm.Values != nil {
		all = append(all, l.site.resolver.revealer.revealInJSON(l.site.Helm.Values))
	}
	return all, nil
}

// findValuesFile returns a file's content from the site or from the bundle. It refuses to choose between the two.
func (l valuesLoader) findValuesFile(file ValuesFile, chart helm.Chart) ([]byte, error) {
	refuse := func(where, hint string) error {
		message := fmt.Sprintf("the values file %q is %s", file.InBundle, where)
		return problem.New(problem.RenderFailed, message).WithHint(hint)
	}
	bundled := l.findInBundle(file.InBundle, chart)
	switch {
	case file.OnBox != "" && (bundled == nil || bytes.Equal(bundled, file.Content)):
		return file.Content, nil
	case file.OnBox != "":
		hint := "to use the file on this machine, write its name as ./" + file.InBundle +
			"; to use the file in the bundle, rename the file on this machine"
		return nil, refuse("both on this machine and in the bundle, with different content", hint)
	case bundled != nil:
		return bundled, nil
	}
	hint := "add the file to the chart or to the top folder of the bundle; " +
		"if the site's own config names the file, you can also put the file next to that config"
	if near := text.Nearest(file.InBundle, slices.Sorted(maps.Keys(chart))); near != "" && near != "values.yaml" {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return nil, refuse("missing", hint)
}

// findInBundle looks in the chart, below the site's path, and at the bundle's top. It returns nil for a missing file.
func (l valuesLoader) findInBundle(name string, chart helm.Chart) []byte {
	if name == "" {
		return nil
	}
	places := [][]byte{chart[name], l.site.Files[path.Join(l.site.Path, name)], l.site.Files[name]}
	if IsChartFolder(l.site.Files, l.site.Path) {
		// The folder's own file wins, so that a new version of the chart cannot take its place.
		places[0], places[1] = places[1], places[0]
	}
	for _, content := range places {
		if content != nil {
			return content
		}
	}
	return nil
}

var (
	defaultValuesFile = regexp.MustCompile(`^(charts/[^/]+/)*values\.yaml$`)
	packedSubchart    = regexp.MustCompile(`^(charts/[^/]+/)*charts/[^/]+\.tgz$`)
)

// chartSyntax is the syntax of the values files in the chart itself. Flux's does not apply to those, as in Flux.
func (l valuesLoader) chartSyntax() Substitution {
	if l.site.Substitute == FluxSyntax {
		return NoSyntax
	}
	return l.site.Substitute
}

// prepareDefaults decrypts and substitutes, in place, the values.yaml of a chart and of its subcharts.
func (l valuesLoader) prepareDefaults(root string, chart helm.Chart) error {
	for _, name := range slices.Sorted(maps.Keys(chart)) {
		var err error
		switch {
		case defaultValuesFile.MatchString(name):
			chart[name], err = l.prepareValues(path.Join(root, name), chart[name], l.chartSyntax())
		case packedSubchart.MatchString(name):
			chart[name], err = l.preparePacked(path.Join(root, name), chart[name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// preparePacked is prepareDefaults for a packed subchart. An archive with nothing to change is returned as it is.
func (l valuesLoader) preparePacked(name string, archive []byte) ([]byte, error) {
	original, _ := helm.Unpack(archive) // Helm reports a broken archive
	prepared := maps.Clone(original)
	if err := l.prepareDefaults(name, prepared); err != nil {
		return nil, err
	}
	if maps.EqualFunc(original, prepared, bytes.Equal) {
		return archive, nil
	}
	return prepared.Pack()
}

// prepareValues decrypts, decodes and substitutes a values file. It parses only a file that has placeholders.
func (l valuesLoader) prepareValues(name string, raw []byte, syntax Substitution) ([]byte, error) {
	content, err := l.site.decrypt(name, raw)
	if err != nil {
		return nil, err
	}
	content, err = decodeText(name, content)
	if err != nil {
		return nil, err
	}
	hasPlaceholders := (syntax == SiteSyntax && variables.In(string(content))) ||
		(syntax == FluxSyntax && bytes.Contains(content, []byte("$")))
	if !hasPlaceholders {
		return content, nil
	}
	return l.substituteValues(name, content, syntax)
}

func (l valuesLoader) substituteValues(name string, content []byte, syntax Substitution) ([]byte, error) {
	sub := l.site.newSubstituter()
	var out []byte
	err := eachDocument(name, content, newHelmNodeDecoder(), func(d document) error {
		data, err := yaml.Marshal(sub.inSyntax(d, syntax).fields)
		out = fmt.Appendf(out, "---\n%s", data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return out, sub.err()
}
