package argocd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render/variables"
)

// fleet is a template, and the sites that it is filled in for. It becomes one bundle with placeholders. Where a
// placeholder cannot do what a value does, the sites are split by that value, and each group gets a bundle.
type fleet struct {
	*expansion
	template map[string]any
	// constants are the parameters that all sites share, and values are those of a cluster generator.
	constants row
	values    map[string]string
	// variable returns nil for a key that is not a parameter.
	variable func(key string) *variable
	// isClosed says that no site can join later.
	isClosed bool
}

func (f *fleet) convert(ctx context.Context, g group) []*result {
	if g.place.members != nil && len(g.place.members) == 0 {
		// Argo CD deploys nothing yet. The bundle is for later sites, so there is no harm if it cannot be made.
		g.place.members = nil
		return slices.DeleteFunc(f.convert(ctx, g), func(r *result) bool { return r.hasFailed })
	}
	r := f.convertGroup(ctx, g)
	if r.needs == nil {
		return []*result{r}
	}
	groups := f.split(g, r.needs)
	if groups == nil {
		return []*result{r}
	}
	var results []*result
	for _, part := range groups {
		results = append(results, f.convert(ctx, part)...)
	}
	return results
}

func (f *fleet) convertGroup(ctx context.Context, g group) *result {
	parameters, err := f.parameters(g)
	var app application
	if err == nil {
		app, err = f.instantiate(f.template, parameters)
	}
	if err == nil {
		err = f.checkTokens(g, "", app.object.Object)
	}
	if err == nil {
		app.fleet, err = f.placeOf(g)
	}
	if err != nil {
		return (&result{id: f.shared.id}).fail(err)
	}
	app.excluded = g.excluded
	app.wishes = f.wishes(g, app.object.GetName())
	r := f.tree.convertApp(ctx, app)
	if err := f.checkResult(g, r); err != nil {
		return r.fail(err)
	}
	return r
}

// checkResult fails if the bundles cannot be the same for all sites of the group.
func (f *fleet) checkResult(g group, r *result) error {
	if r.place.isFleet && slices.ContainsFunc(r.argoObjects, isApp) {
		return &needsValue{token: f.siteName().token} // Each site has children of its own.
	}
	for _, d := range r.bundles {
		for _, t := range token().FindAllString(string(joined(d.Files)), -1) {
			v := f.tree.sites.variables.of(t)
			if v == nil || v.values == nil || !strings.HasSuffix(t, typedMark) || g.place.members == nil {
				continue
			}
			if _, isExact := v.filterFor(g.place.members); !isExact {
				return &needsValue{token: t}
			}
		}
	}
	return nil
}

// siteName returns the built-in variable. To split by it gives each site a group of its own.
func (f *fleet) siteName() *variable {
	vs := f.tree.sites.variables
	return vs.declare("site", textMark, variable{name: variables.SiteName})
}

// parameters gives a token for each parameter that differs between a group's sites.
func (f *fleet) parameters(g group) (lookup, error) {
	known := maps.Clone(f.constants)
	find := func(key string) (string, bool) {
		if value, found := known[key]; found {
			return value, true
		}
		v := f.variable(key)
		if v == nil {
			return "", false
		}
		return f.valueOf(g, v)
	}
	values := row{}
	for _, name := range slices.Sorted(maps.Keys(f.values)) {
		var err error
		if values["values."+name], err = (templater{f.spec.GoTemplate, find}).text(f.values[name]); err != nil {
			return nil, err
		}
	}
	maps.Copy(values, known)
	known = values
	return find, nil
}

func (f *fleet) valueOf(g group, v *variable) (value string, found bool) {
	members := g.place.members
	_, isOneSite := g.fixed[f.siteName()]
	if fixed, isFixed := g.fixed[v]; isFixed {
		return *cmp.Or(fixed, new("")), fixed != nil
	}
	switch {
	case isOneSite && v.name == variables.SiteName:
		return *g.fixed[f.siteName()], true
	case isOneSite && members != nil && strings.HasSuffix(v.token, addressMark):
		return f.tree.sites.addressOf(members[0]), true
	case v.values != nil && (isOneSite || f.isClosed) && len(v.groupsOf(members)) == 1:
		return row(v.values).lookup(members[0])
	default:
		return v.token, true
	}
}

// groupsOf returns the sites with each value, in the order of the sites. Those with no value are a group too.
func (v *variable) groupsOf(sites []string) [][]string {
	var groups [][]string
	for _, site := range sites {
		value, found := v.values[site]
		at := slices.IndexFunc(groups, func(group []string) bool {
			other, hasOne := v.values[group[0]]
			return other == value && hasOne == found
		})
		if at < 0 {
			at = len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], site)
	}
	return groups
}

var (
	// unwrittenField matches the fields of an Application that reach no bundle.
	unwrittenField = lazy.Regexp(
		`^\.(metadata\.(labels|annotations|finalizers)|spec\.(destination\.(server|name)|info)|status)(\.|$)`)
	// openField matches the fields in which a placeholder does what its value would.
	// A path is checked where it is read.
	openField = lazy.Regexp(`^\.(metadata\.name|spec\.(project|destination\.namespace|` +
		`syncPolicy\.managedNamespaceMetadata\..*|sources?\.(path|` +
		`helm\.(releaseName|values|valuesObject\..*|parameters\.value|valueFiles|fileParameters\.path)|` +
		`kustomize\.(images|commonLabels\..*|commonAnnotations\..*))))$`)
	// beforeTag matches an image with a token in its name, which decides what the override matches.
	beforeTag = lazy.Regexp(`^[^:]*tendersite|tendersite.*[=/:@]`)
)

// checkTokens fails for the first token in JSON values that cannot become a placeholder.
func (f *fleet) checkTokens(g group, at string, value any) error {
	if unwrittenField().MatchString(at) {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := f.checkTokens(g, at, item); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := cmp.Or(requireValues(key), f.checkTokens(g, at+"."+key, value[key])); err != nil {
				return err
			}
		}
	case string:
		isImageName := strings.HasSuffix(at, ".kustomize.images") && beforeTag().MatchString(value)
		if !openField().MatchString(at) || isImageName {
			return requireValues(value)
		}
		for _, t := range token().FindAllString(value, -1) {
			if v := f.tree.sites.variables.of(t); v != nil && v.values != nil && !v.isPlainAt(g.place.members) {
				return &needsValue{token: t}
			}
		}
	}
	return nil
}

// placeOf returns nil for a template whose destination is not the generator's cluster.
func (f *fleet) placeOf(g group) (*place, error) {
	spec, _ := f.template["spec"].(map[string]any)
	destination, _ := spec["destination"].(map[string]any)
	server, _ := destination["server"].(string)
	name, _ := destination["name"].(string)
	_, isOneSite := g.fixed[f.siteName()]
	switch isTheCluster := f.isClosed || ownAddress().MatchString(server+name); {
	case isOneSite && g.place.members != nil && isTheCluster:
		return &place{server: f.tree.sites.addressOf(g.place.members[0])}, nil
	case isTheCluster:
		return &g.place, nil
	case isOneSite && g.place.members != nil:
		return nil, nil
	default:
		return nil, &needsValue{token: f.siteName().token}
	}
}

var ownAddress = lazy.Regexp(`^\{\{-?\s*\.?(server|name)\s*-?\}\}$`)

// wishes names the bundle after its Applications, without the parts that differ between them.
func (f *fleet) wishes(g group, name string) []string {
	set := f.node.object.GetName()
	name = cmp.Or(strings.Trim(token().ReplaceAllString(name, ""), "-."), set)
	for _, part := range strings.Fields(g.suffix) {
		if !strings.Contains("-"+name+"-", "-"+part+"-") {
			name += "-" + part
		}
	}
	return []string{name, set + "-" + name}
}
