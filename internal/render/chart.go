package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/helm"
	"github.com/tender-edge/tender/internal/render/variables"
)

// readChart substitutes the site's variables in the chart's values, and never in Helm's output.
// The output may hold encoded values, and text that a lookup has read from the cluster.
func (s *siteRender) readChart(ctx context.Context) (*template, helm.Stage, error) {
	s.resolver.markUsed(helmUse)
	release, err := chartLoader{site: s}.release()
	if err != nil {
		return nil, helm.Stage{}, err
	}
	renderer, err := helm.NewRenderer(release, s.Target, s.Limits)
	if err != nil {
		return nil, helm.Stage{}, err
	}
	defer renderer.Close()

	c := &chartRender{renderer: renderer, live: renderer.Live(), target: s.Target, namespace: s.Namespace}
	documents, stage, err := c.run(ctx)
	if err != nil {
		return nil, stage, err
	}
	t := &template{syntax: NoSyntax, opener: s.opener, hasStandIns: s.hasStandIns()}
	for _, d := range documents {
		if err := t.add(d); err != nil {
			return nil, stage, err
		}
	}
	return t, stage, nil
}

// chartLoader prepares Helm's input: a chart and its values files, decrypted and substituted.
type chartLoader struct {
	site *siteRender
}

func (l chartLoader) release() (helm.Release, error) {
	chart, err := l.chart()
	if err != nil {
		return helm.Release{}, err
	}
	if l.site.Purpose == toPublish {
		return helm.Release{}, errNeedsSite
	}
	values, err := l.siteValues(chart)
	if err != nil {
		return helm.Release{}, err
	}
	// `helm package` has already applied .helmignore, and may have added a subchart's files that match it.
	if _, isPacked := l.site.Files[l.site.Path]; !isPacked {
		chart = chart.WithoutIgnored()
	}
	maps.Copy(l.site.inputs, chart)
	if err := l.prepareDefaults(l.site.Path, chart); err != nil {
		return helm.Release{}, err
	}
	return helm.Release{Chart: chart, Name: l.site.Helm.ReleaseName, Namespace: l.site.Namespace, Values: values}, nil
}

// chart returns the files of the folder or the archive at the site's path.
func (l chartLoader) chart() (helm.Chart, error) {
	root := l.site.Path
	if archive, isPacked := l.site.Files[root]; isPacked {
		chart, err := helm.Unpack(archive)
		if err != nil || chart[helm.ChartFile] == nil {
			return nil, invalid(root+": the file is not a packaged Helm chart", "create the file with `helm package`")
		}
		return chart, nil
	}
	chart := helm.Chart{}
	for name, content := range l.site.Files {
		if inner, inside := strings.CutPrefix(name, root+"/"); inside || root == "." {
			chart[inner] = content
		}
	}
	return chart, nil
}

// siteValues returns the site's values files and then its inline values, in the order in which Helm merges them.
func (l chartLoader) siteValues(chart helm.Chart) ([][]byte, error) {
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
func (l chartLoader) findValuesFile(file ValuesFile, chart helm.Chart) ([]byte, error) {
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
func (l chartLoader) findInBundle(name string, chart helm.Chart) []byte {
	if name == "" {
		return nil
	}
	for _, content := range [][]byte{chart[name], l.site.Files[path.Join(l.site.Path, name)], l.site.Files[name]} {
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

// prepareDefaults decrypts and substitutes, in place, the values.yaml of a chart and of its subcharts.
// Flux's syntax does not apply to those files, as in Flux.
func (l chartLoader) prepareDefaults(root string, chart helm.Chart) error {
	syntax := l.site.Substitute
	if syntax == FluxSyntax {
		syntax = NoSyntax
	}
	for _, name := range slices.Sorted(maps.Keys(chart)) {
		var err error
		switch {
		case defaultValuesFile.MatchString(name):
			chart[name], err = l.prepareValues(path.Join(root, name), chart[name], syntax)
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
func (l chartLoader) preparePacked(name string, archive []byte) ([]byte, error) {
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
func (l chartLoader) prepareValues(name string, raw []byte, syntax Substitution) ([]byte, error) {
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

func (l chartLoader) substituteValues(name string, content []byte, syntax Substitution) ([]byte, error) {
	sub := newSubstituter(l.site.resolver.lookup, l.site.opener)
	var out []byte
	err := eachDocument(name, content, newHelmNodeDecoder(), func(d document) error {
		if syntax == FluxSyntax {
			data, _ := json.Marshal(d.fields) // JSON values always encode
			d = sub.flux(d, data)
		} else {
			d = sub.document(d)
		}
		data, err := yaml.Marshal(d.fields)
		out = fmt.Appendf(out, "---\n%s", data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return out, sub.err()
}
