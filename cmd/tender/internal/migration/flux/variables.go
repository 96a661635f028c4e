package flux

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/tender-edge/tender/internal/base/lazy"
)

// scope has the variables of one Kustomization.
type scope struct {
	variables map[string]variable
	// unread is the last ConfigMap or Secret under substituteFrom that the input lacks. It may set any variable.
	unread ref
}

type variable struct {
	value  string
	origin origin
	// holder is the object that has the value.
	holder ref
	// unread is an object that the input lacks, and that may have another value.
	unread ref
	// hasDefault says that each placeholder of a variable that is not set has a default.
	hasDefault bool
}

type origin int

const (
	notSet origin = iota
	inline
	fromConfigMap
	fromSecret
)

// unknown returns the text that stands for a variable's secret value. It is a plain scalar in YAML.
func unknown(name string) string { return "tender0unknown(" + name + ")" }

// unknownText allows any case, because a placeholder can change the case of a value.
var unknownText = lazy.Regexp(`(?i)tender0unknown\(([^()]*)\)`)

func hasUnknown(text string) bool { return unknownText().MatchString(text) }

func replaceUnknown(text string, placeholder func(name string) string) string {
	return unknownText().ReplaceAllStringFunc(text, func(match string) string {
		return placeholder(unknownText().FindStringSubmatch(match)[1])
	})
}

func fluxPlaceholder(name string) string { return "${" + name + "}" }

// newScope returns nil if Flux substitutes nothing, which is so when there is no variable.
func newScope(c *cluster, of ref, post postBuild) *scope {
	s := &scope{variables: map[string]variable{}}
	set := func(name string, v variable) {
		v.value = strings.ReplaceAll(v.value, "\n", "")
		if v.origin == fromSecret || isHidden(v.value) {
			v = variable{value: unknown(name), origin: fromSecret, holder: v.holder}
		}
		s.variables[name] = v
	}
	for _, from := range post.SubstituteFrom {
		r := ref{from.Kind, of.namespace, from.Name}
		holder, isAbsent := c.holder(r)
		switch {
		case holder != nil:
			for name, value := range dataOf(holder.actual) {
				v := variable{value: value, origin: fromConfigMap, holder: r}
				if r.kind == kindSecret || holder.mayHoldSecrets {
					v.origin = fromSecret
				}
				set(name, v)
			}
		case !isAbsent || !from.Optional:
			s.addUnread(r)
		}
	}
	for name, value := range post.Substitute {
		set(name, variable{value: value, origin: inline, holder: of})
	}
	if len(s.variables) == 0 && s.unread == (ref{}) && post.SubstituteStrategy != "Always" {
		return nil
	}
	return s
}

func (s *scope) addUnread(r ref) {
	s.unread = r
	for name, v := range s.variables {
		v.unread = r
		s.variables[name] = v
	}
}

// errSubstitution quotes nothing, because the object may be a Secret.
var errSubstitution = errors.New("a ${…} placeholder is malformed, or its value makes the YAML invalid")

// fill substitutes in the YAML text of a value, as both Flux and tender do. It adds the variables to uses.
func (s *scope) fill(value any, uses map[string]variable) (any, error) {
	if !strings.Contains(encode(value), "$") {
		return value, nil
	}
	for {
		// The library asks for a variable in the same way whether its placeholder has a default or not.
		// It fails right after it has asked for one that has none.
		var missing string
		filled, err := envsubst.Eval(string(format(value)), func(name string) (string, bool) {
			v := s.lookup(name, uses)
			missing = ""
			if v.hasDefault {
				missing = name
			}
			return v.value, !v.hasDefault
		})
		switch {
		case err == nil:
			return parse(filled)
		case missing == "":
			return nil, errSubstitution
		case s.unread == ref{}:
			uses[missing] = variable{}
		default:
			uses[missing] = variable{value: unknown(missing), unread: s.unread}
		}
	}
}

// lookup assumes that a variable that is not set has a default, until fill learns otherwise.
func (s *scope) lookup(name string, uses map[string]variable) variable {
	v, isKnown := uses[name]
	if !isKnown {
		if v, isKnown = s.variables[name]; !isKnown {
			v = variable{unread: s.unread, hasDefault: true}
		}
		uses[name] = v
	}
	return v
}

func format(value any) []byte {
	text, _ := yaml.Marshal(value) // JSON values always encode
	return text
}

func parse(text string) (value any, _ error) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || kjson.Unmarshal(data, &value) != nil {
		return nil, errSubstitution
	}
	return value, nil
}

// noteVariables says which values the user has to give to the sites.
func (a *app) noteVariables(uses map[string]variable) {
	missing := map[ref][]string{}
	unread := map[ref][]string{}
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		switch v := uses[name]; {
		case v.origin == fromSecret:
			missing[v.holder] = append(missing[v.holder], name)
		case v.isGuessed():
			unread[v.unread] = append(unread[v.unread], name)
		case v.unread != ref{}:
			missing[v.unread] = append(missing[v.unread], name)
		}
	}
	for _, r := range sortedRefs(missing) {
		a.note(variablesMissing, strings.Join(missing[r], ", ")+" from "+r.String())
	}
	for _, r := range sortedRefs(unread) {
		a.doubt(variablesUnread, strings.Join(unread[r], ", ")+" from "+r.String())
	}
}

// placeVariables sets each bundle's own variables, and returns the site's.
//
// A site has one value for a name, and Flux has one for each Kustomization. So a ConfigMap's value is the site's
// only if no other bundle takes another value from the site. A bundle's own value overrides the site's.
func (apps appSet) placeVariables() map[string]string {
	bundles := apps.bundles()
	site := map[string]string{}
	conflicts := map[string]bool{}
	for _, b := range bundles {
		for name, v := range b.uses {
			if v.origin == fromConfigMap || v.isUpToTheUser() {
				other, isTaken := site[name]
				conflicts[name] = conflicts[name] || v.isUpToTheUser() || (isTaken && other != v.value)
				site[name] = v.value
			}
		}
	}
	for _, b := range bundles {
		for name, v := range b.uses {
			_, siteHasIt := site[name]
			// Flux's syntax takes an empty value for one that is not set.
			isOwn := v.origin == inline || (v.origin == fromConfigMap && conflicts[name]) ||
				(v.origin == notSet && !v.isUpToTheUser() && (siteHasIt || !v.hasDefault))
			if isOwn {
				b.setVariable(name, v.value)
			}
		}
	}
	maps.DeleteFunc(site, func(name, _ string) bool { return conflicts[name] })
	return site
}

// noteSharedVariables notes each name that the user must give a value, and that two bundles took from different places.
// A site's own value for that name would reach both bundles.
func (apps appSet) noteSharedVariables() {
	type use struct {
		variable
		app *app
	}
	uses := map[string][]use{}
	for _, a := range apps.sorted() {
		for _, b := range a.bundles() {
			for name, v := range b.uses {
				uses[name] = append(uses[name], use{v, a})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		all := uses[name]
		given := slices.IndexFunc(all, func(u use) bool { return u.isUpToTheUser() })
		if given < 0 {
			continue
		}
		if other := slices.IndexFunc(all, func(u use) bool { return u.place() != all[given].place() }); other >= 0 {
			all[given].app.note(sharedVariable, name+" is also used by "+all[other].app.String())
		}
	}
}

// place returns the object that has the value, or that may have it.
func (v variable) place() ref { return cmp.Or(v.holder, v.unread) }

// isGuessed reports whether a site would take a value or a default that Flux may not have taken.
func (v variable) isGuessed() bool { return v.unread != ref{} && !hasUnknown(v.value) }

// isUpToTheUser reports whether the user gives the value to the site.
func (v variable) isUpToTheUser() bool {
	return v.origin == fromSecret || (v.origin == notSet && v.unread != ref{})
}

func (b *bundle) setVariable(name, value string) {
	if b.Variables == nil {
		b.Variables = map[string]string{}
	}
	b.Variables[name] = value
}
