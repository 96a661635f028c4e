package argocd

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

type generator struct {
	List *struct {
		Elements     []map[string]any
		ElementsYaml string
		Template     map[string]any
	}
	Clusters *clusterGenerator
	Git      *gitGenerator
	Matrix   *struct {
		Generators []generator
		Template   map[string]any
	}
	Selector *metav1.LabelSelector
}

type clusterGenerator struct {
	Selector metav1.LabelSelector
	Values   map[string]string
	Template map[string]any
}

type gitGenerator struct {
	RepoURL, Revision, PathParamPrefix string
	Directories                        []struct {
		Path    string
		Exclude bool
	}
	Values              map[string]string
	Template            map[string]any
	RequeueAfterSeconds unused
}

// template returns the generator's own template, whose fields win over those of the ApplicationSet.
func (g generator) template() map[string]any {
	switch {
	case g.List != nil:
		return g.List.Template
	case g.Clusters != nil:
		return g.Clusters.Template
	case g.Git != nil:
		return g.Git.Template
	case g.Matrix != nil:
		return g.Matrix.Template
	default:
		return nil
	}
}

// row is the parameters for one Application, by their keys.
type row map[string]string

// A row has a key with one of these suffixes for a mapping or a list, and for a false or a 0.
const (
	compositeSuffix = "\x00composite"
	emptySuffix     = "\x00empty"
)

func (r row) lookup(key string) (string, bool) {
	value, found := r[key]
	return value, found
}

// add adds a JSON value, and the values in it.
func (r row) add(key string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		r[key+compositeSuffix] = ""
		for inner, item := range value {
			r.add(strings.TrimPrefix(key+"."+inner, "."), item)
		}
	case []any:
		r[key+compositeSuffix] = ""
		for i, item := range value {
			r.add(key+"."+strconv.Itoa(i), item)
		}
	default:
		r[key] = fmt.Sprint(value)
		if value == false || value == 0.0 {
			r[key+emptySuffix] = ""
		}
	}
}

// generate returns a generator's rows. With a cluster generator, each row is combined with each of its clusters.
func (e *expansion) generate(g generator) (rows []row, clusters *clusterGenerator, err error) {
	switch {
	case g.List != nil:
		var more []map[string]any
		if yaml.Unmarshal([]byte(g.List.ElementsYaml), &more) != nil {
			return nil, nil, &failure{notExpanded, "elementsYaml is not a plain list"}
		}
		for _, element := range slices.Concat(g.List.Elements, more) {
			rows = append(rows, row{})
			rows[len(rows)-1].add("", element)
		}
	case g.Clusters != nil:
		rows, clusters = []row{{}}, g.Clusters
	case g.Git != nil:
		rows, err = e.directories(g.Git)
	case g.Matrix != nil && len(g.Matrix.Generators) == 2:
		rows, clusters, err = e.matrix(g.Matrix.Generators[0], g.Matrix.Generators[1])
	default:
		err = &failure{notExpanded, "a generator is empty or incomplete"}
	}
	if err != nil || g.Selector == nil {
		return rows, clusters, err
	}
	selector, err := metav1.LabelSelectorAsSelector(g.Selector)
	if err != nil || clusters != nil {
		return nil, nil, &failure{notExpanded, "the selector next to a generator"}
	}
	return slices.DeleteFunc(rows, func(r row) bool { return !selector.Matches(labels.Set(r)) }), nil, nil
}

func (e *expansion) matrix(first, second generator) (rows []row, _ *clusterGenerator, _ error) {
	outer, outerClusters, err := e.generate(first)
	if err != nil {
		return nil, nil, err
	}
	inner, clusters, err := e.generate(second)
	if err != nil {
		return nil, nil, err
	}
	text, _ := yaml.Marshal([]any{second.List, second.Git}) // They were decoded from JSON, so they encode.
	if (clusters != nil && outerClusters != nil) || strings.Contains(string(text), "{{") {
		return nil, nil, &failure{notExpanded, "a matrix whose second generator depends on the first"}
	}
	for _, a := range outer {
		for _, b := range inner {
			both := maps.Clone(b)
			maps.Copy(both, a)
			rows = append(rows, both)
		}
	}
	if clusters == nil {
		clusters = outerClusters
	}
	return rows, clusters, nil
}

// directories has a row for each folder that a Git generator selects. Argo CD skips hidden folders.
func (e *expansion) directories(g *gitGenerator) (rows []row, _ error) {
	s := sourceSpec{RepoURL: g.RepoURL, TargetRevision: g.Revision}
	files, err := e.tree.repositories.find(s, "", e.shared)
	if err != nil {
		return nil, err
	}
	folders := map[string]bool{}
	for name := range files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		if !g.selects(dir) || strings.Contains("/"+dir, "/.") {
			continue
		}
		key := strings.TrimPrefix(g.PathParamPrefix+".path", ".")
		r := row{key + ".basename": path.Base(dir), key + ".basenameNormalized": normalize(path.Base(dir))}
		whole, segment := key, key+"[%d]"
		if e.spec.GoTemplate {
			whole, segment = key+".path", key+".segments.%d"
		}
		r[whole] = dir
		for i, name := range strings.Split(dir, "/") {
			r[fmt.Sprintf(segment, i)] = name
		}
		own := templater{e.spec.GoTemplate, maps.Clone(r).lookup}
		for name, template := range g.Values {
			if r["values."+name], err = own.text(template); err != nil {
				return nil, err
			}
		}
		rows = append(rows, r)
	}
	return rows, nil
}

func (g *gitGenerator) selects(dir string) (isSelected bool) {
	for _, entry := range g.Directories {
		if matches, _ := path.Match(entry.Path, dir); matches && entry.Exclude {
			return false
		} else if matches {
			isSelected = true
		}
	}
	return isSelected
}
