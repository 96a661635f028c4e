package argocd

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	yaml3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/sops"
)

// valuesWriter turns a source's Helm options into the values files of a chart folder.
type valuesWriter struct {
	*loader
	source source
	chart  *chart
}

// valuesFile is a file of a repository, or of a chart that is not downloaded yet.
type valuesFile struct {
	// url is empty for the source's own repository or chart.
	url, name string
}

// write keeps Argo CD's order: valueFiles, then values or valuesObject, then parameters.
func (w *valuesWriter) write(options *helmSpec) error {
	if err := w.addValueFiles(options); err != nil {
		return err
	}
	inline, err := inlineValues(options)
	if err != nil {
		return fmt.Errorf("%s.helm.values: %w", w.source.at, err)
	}
	if len(inline) > 0 {
		w.add("application.yaml", inline)
	}
	return w.addParameters(options)
}

// add puts a values file in the folder, under a name that hides no file of the chart. Only the first one can be
// values.yaml, and only if the chart's own values.yaml is not listed too.
func (w *valuesWriter) add(wish string, content []byte) {
	listed := w.chart.spec.ValuesFiles
	if w.source.Helm != nil {
		listed = slices.Concat(listed, w.source.Helm.ValueFiles)
	}
	name := "values/" + wish
	if len(listed) == 0 {
		name = chartfolder.ValuesFile
	}
	for n := 2; slices.Contains(listed, name); n++ {
		name = "values/" + strconv.Itoa(n) + "-" + wish
	}
	w.chart.files[name] = content
	w.chart.spec.ValuesFiles = append(w.chart.spec.ValuesFiles, name)
}

func (w *valuesWriter) addValueFiles(options *helmSpec) error {
	type entry struct {
		valuesFile
		files migration.Files
	}
	var entries []entry
	isNamed := map[valuesFile]bool{}
	for _, written := range options.ValueFiles {
		file, files, err := w.locate(written)
		if err != nil {
			return err
		}
		entries = append(entries, entry{file, files})
		isNamed[file] = true
	}
	isAdded := map[valuesFile]bool{}
	for _, e := range entries {
		if e.files == nil {
			if err := w.addFromRemoteChart(e.name, options); err != nil {
				return err
			}
			continue
		}
		names := matchingFiles(e.files, e.name)
		if len(names) == 0 && !options.IgnoreMissingValueFiles {
			return fmt.Errorf("the values file %s is missing", e.name)
		}
		for _, name := range names {
			file := valuesFile{e.url, name}
			// A file that is also named by itself takes that place, and not the pattern's.
			if !isAdded[file] && (file == e.valuesFile || !isNamed[file]) {
				isAdded[file] = true
				w.addFromRepository(file, e.files[name])
			}
		}
	}
	return nil
}

func matchingFiles(files migration.Files, pattern string) []string {
	if _, found := files[pattern]; found {
		return []string{pattern}
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return nil
	}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(files)), func(name string) bool {
		return !matchesGlob(pattern, name, "[^/]")
	})
	// A folder's own files come before those of its subfolders.
	key := func(name string) []string { return strings.Split(path.Dir(name)+"/\x00"+path.Base(name), "/") }
	slices.SortFunc(names, func(a, b string) int { return slices.Compare(key(a), key(b)) })
	return names
}

func (w *valuesWriter) addFromRemoteChart(name string, options *helmSpec) error {
	if strings.ContainsAny(name, "*?[") {
		return fmt.Errorf("the pattern %s is for files inside the chart; list the files instead", name)
	}
	if options.IgnoreMissingValueFiles && name != chartfolder.ValuesFile {
		w.result.note(settingNotConverted,
			"ignoreMissingValueFiles: if the chart has no "+name+", remove it from the bundle's valuesFiles")
	}
	w.chart.spec.ValuesFiles = append(w.chart.spec.ValuesFiles, name)
	return nil
}

func (w *valuesWriter) addFromRepository(file valuesFile, content []byte) {
	if _, isEncrypted := sops.Find(string(content)); isEncrypted {
		w.chart.isEncrypted = true
	}
	if file.url != "" || !migration.IsBelow(file.name, w.source.dir) {
		w.add(path.Base(file.name), content)
		return
	}
	inChart := path.Join(helmchart.Dir, strings.TrimPrefix(file.name, w.source.dir+"/"))
	w.chart.spec.ValuesFiles = append(w.chart.spec.ValuesFiles, inChart)
}

// helmSecrets matches what the plugin helm-secrets puts before the path of a file that SOPS has encrypted.
var helmSecrets = lazy.Regexp(`^secrets(://|\+(age|gpg)-import[a-z-]*://[^?]*\?)`)

// locate resolves an item of valueFiles or fileParameters. It returns no files for one inside a remote chart.
func (w *valuesWriter) locate(written string) (valuesFile, migration.Files, error) {
	s := w.source
	files, dir := s.files, s.dir
	var file valuesFile
	written = helmSecrets().ReplaceAllString(written, "")
	first, rest, _ := strings.Cut(written, "/")
	if at := slices.IndexFunc(w.sources, func(s source) bool { return s.Ref != "" && "$"+s.Ref == first }); at >= 0 {
		var err error
		if files, err = w.repositories.find(w.sources[at].sourceSpec, w.sources[at].revision, w.result); err != nil {
			return file, nil, err
		}
		file.url, dir, written = w.sources[at].RepoURL, ".", rest
	} else if strings.HasPrefix(first, "$") && !strings.Contains(first, "ARGOCD_APP_") {
		return file, nil, fmt.Errorf("no source has the ref of the values file %s", written)
	}
	written = w.expand(s, written)
	if strings.Contains(written, "://") {
		return file, nil, &failure{needsTool, "the values file " + migration.WithoutLogin(written)}
	}
	if strings.HasPrefix(written, "/") {
		dir = "."
	}
	file.name = path.Join(".", dir, written)
	if strings.HasPrefix(file.name, "../") {
		return file, nil, fmt.Errorf("the values file %s is outside the repository", written)
	}
	if t := token().FindString(file.name); t != "" {
		excluded, isRest := w.app.excluded[t]
		isExcluded := func(choice string) bool { return slices.Contains(excluded, choice) }
		needs := &needsValue{token: t, choices: slices.DeleteFunc(choicesIn(files, file.name), isExcluded)}
		needs.isOptional = files != nil && s.Helm.IgnoreMissingValueFiles
		if !isRest || !needs.isOptional || len(needs.choices) > 0 {
			return file, nil, needs
		}
	}
	return file, files, nil
}

// inlineValues returns valuesObject, or else values. Argo CD does not merge the two.
func inlineValues(options *helmSpec) ([]byte, error) {
	switch {
	case len(options.ValuesObject) > 0:
		return yaml.Marshal(options.ValuesObject)
	case options.ValuesObject != nil || strings.TrimSpace(options.Values) == "":
		return nil, nil
	}
	var root yaml3.Node
	var values map[string]any
	if yaml3.Unmarshal([]byte(options.Values), &root) != nil || yaml.Unmarshal([]byte(options.Values), &values) != nil {
		if err := requireValues(options.Values); err != nil {
			return nil, err
		}
		return nil, errors.New("the text is not a YAML mapping")
	}
	if !hasToken(options.Values) {
		return []byte(options.Values), nil
	}
	if err := markTypedTokens(&root); err != nil {
		return nil, err
	}
	return yaml3.Marshal(&root)
}

// markTypedTokens finds the tokens whose value YAML would give a type. It also turns flow style into
// block style, in which a placeholder needs no quotes.
func markTypedTokens(node *yaml3.Node) (err error) {
	node.Style &^= yaml3.FlowStyle
	if node.Kind == yaml3.ScalarNode && node.Style == 0 {
		node.Value, err = asTyped(node.Value)
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml3.MappingNode && i%2 == 0; !isKey && err == nil {
			err = markTypedTokens(child)
		}
	}
	return err
}
