package argocd

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/cmd/tender/internal/migration"
	"github.com/tender-edge/tender/cmd/tender/internal/migration/helmchart"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/chartfolder"
	"github.com/tender-edge/tender/internal/render/variables"
)

// variable is a value that differs between sites.
type variable struct {
	token string
	// wishes are names for the variable, and name is the one that it has got.
	wishes []string
	name   string
	// values has the value of each site that has one. It is nil if the values are not known.
	values map[string]string
	// isLabel says that a selector can use the variable.
	isLabel bool
	// site is set for the address of one cluster.
	site string
}

// variableSet has the variables of all ApplicationSets.
type variableSet struct {
	all     []*variable
	byOwner map[string]*variable
	// bySite has the values of the variables that bundles use.
	bySite map[string]map[string]string
}

func newVariableSet() *variableSet {
	return &variableSet{byOwner: map[string]*variable{}, bySite: map[string]map[string]string{}}
}

// declare returns the variable that owner has declared before, or else v with a token.
func (vs *variableSet) declare(owner, mark string, v variable) *variable {
	if vs.byOwner[owner] == nil {
		v.token = "tendersite" + strconv.Itoa(len(vs.all)) + mark
		vs.all = append(vs.all, &v)
		vs.byOwner[owner] = &v
	}
	return vs.byOwner[owner]
}

// of returns nil for a text that is not one of the tokens.
func (vs *variableSet) of(text string) *variable {
	parts := token().FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	if i, err := strconv.Atoi(parts[1]); err == nil && i < len(vs.all) {
		return vs.all[i]
	}
	return nil
}

func (vs *variableSet) siteOfAddress(server string) string {
	if v := vs.of(server); v != nil {
		return v.site
	}
	return ""
}

var notInVariableName = lazy.Regexp(`^[^A-Za-z]+|[^A-Za-z0-9_]+`)

// nameOf gives a variable a name that is also valid in a selector.
func (vs *variableSet) nameOf(v *variable) string {
	for i := 0; v.name == ""; i++ {
		name := v.wishes[min(i, len(v.wishes)-1)]
		if i >= len(v.wishes) {
			name += "-" + strconv.Itoa(i)
		}
		name = notInVariableName().ReplaceAllString(name[max(0, len(name)-63):], "-")
		name = strings.Trim(name, "-_")
		isTaken := slices.ContainsFunc(vs.all, func(other *variable) bool { return other.name == name })
		if !isTaken && name != variables.SiteName {
			v.name = name
		}
	}
	return v.name
}

// use gives the sites their values of a variable. It returns a note if those values are not known.
func (vs *variableSet) use(v *variable, id string) []migration.Note {
	name := vs.nameOf(v)
	switch {
	case name == variables.SiteName:
		return nil
	case v.values == nil:
		return []migration.Note{{Cause: siteSetup, Object: id, Detail: "the variable " + name}}
	}
	for site, value := range v.values {
		if vs.bySite[site] != nil {
			vs.bySite[site][name] = value
		}
	}
	return nil
}

// withNames is for a text that people read.
func (vs *variableSet) withNames(text string) string {
	return token().ReplaceAllStringFunc(text, func(t string) string {
		if v := vs.of(t); v != nil {
			return "site." + vs.nameOf(v)
		}
		return t
	})
}

// fill replaces the tokens in a bundle by placeholders, and keeps any other text from being taken for one.
func (vs *variableSet) fill(d *draft) (notes []migration.Note) {
	for _, v := range d.place.uses {
		notes = append(notes, vs.use(v, d.id)...)
	}
	placeholders := func(text string) string {
		return token().ReplaceAllStringFunc(text, func(t string) string {
			v := vs.of(t)
			if v == nil {
				return t
			}
			notes = append(notes, vs.use(v, d.id)...)
			filter := ""
			if strings.HasSuffix(t, typedMark) && v.values != nil && d.place.members != nil {
				filter, _ = v.filterFor(d.place.members)
			} else if strings.HasSuffix(t, typedMark) && v.name != variables.SiteName {
				d.IsDryRun = true
				detail := "site." + v.name + " is text; for a number or a boolean, add | int or | bool to it"
				notes = append(notes, migration.Note{Cause: mayDiffer, Object: d.id, Detail: detail})
			}
			return "${{ site." + v.name + filter + " }}"
		})
	}
	d.Namespace = placeholders(d.Namespace)
	if d.Chart != nil && hasToken(d.Chart.ReleaseName) {
		d.ReleaseName = placeholders(d.Chart.ReleaseName)
		d.Chart.ReleaseName = ""
	}
	content := joined(d.Files)
	if d.Chart != nil {
		content = append(content, d.Chart.Format()...)
	}
	if !token().Match(content) {
		if variables.In(string(content)) {
			d.Substitute = render.NoSyntax
		}
		return notes
	}
	d.rewrite(func(text string) string { return placeholders(variables.Escape(text)) },
		func(name string) string { return strings.ReplaceAll(vs.withNames(name), "site.", "") })
	return notes
}

// rewrite changes the files in which a site fills in placeholders, and the names of files that have tokens.
func (d *draft) rewrite(content, rename func(string) string) {
	files := migration.Files{}
	for _, name := range slices.Sorted(maps.Keys(d.Files)) {
		file := d.Files[name]
		isTemplate := d.Chart != nil && migration.IsBelow(name, helmchart.Dir) &&
			path.Base(name) != chartfolder.ValuesFile && !slices.Contains(d.Chart.ValuesFiles, name)
		if !isTemplate {
			file = []byte(content(string(file)))
		}
		if hasToken(name) && d.Files[rename(name)] == nil && files[rename(name)] == nil {
			if d.Chart != nil && slices.Contains(d.Chart.Resources, name) {
				d.Chart.Resources[slices.Index(d.Chart.Resources, name)] = rename(name)
			}
			name = rename(name)
		}
		files[name] = file
	}
	d.Files = files
	if d.Chart != nil {
		for i, patch := range d.Chart.Patches {
			d.Chart.Patches[i].Patch = content(patch.Patch)
		}
	}
}

func joined(files migration.Files) []byte {
	var all [][]byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		all = append(all, files[name])
	}
	return bytes.Join(all, []byte("\n"))
}

// plainValue matches a value that reads the same in any YAML string, and in a parameter of Helm.
var plainValue = lazy.Regexp(`^[\pL\pN]([\pL\pN_./@-]|[: ][\pL\pN/])*$`)

// isPlainAt reports whether each of the sites has a value that a token can stand for.
func (v *variable) isPlainAt(sites []string) bool {
	return !slices.ContainsFunc(sites, func(site string) bool { return !plainValue().MatchString(v.values[site]) })
}

var smallNumber = lazy.Regexp(`^(0|[1-9]\d{0,5})$`)

// filterFor returns the filter that gives the sites' values the type that Helm would give them, if there is one.
func (v *variable) filterFor(sites []string) (filter string, isExact bool) {
	filters := map[string]bool{}
	for _, site := range sites {
		value := v.values[site]
		var asYAML any
		_ = yaml.Unmarshal([]byte(value), &asYAML) // A value that is not YAML stays nil.
		asParameter, _ := parseScalar(value, false)
		switch {
		case value == "true" || value == "false":
			filter = " | bool"
		case smallNumber().MatchString(value):
			filter = " | int"
		case asYAML == value && asParameter == value:
			filter = ""
		default:
			return "", false
		}
		filters[filter] = true
	}
	return filter, len(filters) == 1
}
