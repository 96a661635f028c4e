package render

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/variables"
)

// Two stand-ins for a variable's value. Both pass every filter.
const (
	firstStandIn  = "1"
	secondStandIn = "0"
)

// resolver looks up one site's variables, and records which of them a render depends on.
type resolver struct {
	syntax   Substitution
	values   variables.Set
	declared map[string]variables.Declaration
	revealer *revealer
	// used has the names that were looked up, whether they were set or not.
	used map[string]bool
	// standIn, if set, is the value of each variable that has no value.
	standIn string
	// acceptsUnknown makes each variable that has no value variables.Unknown.
	acceptsUnknown bool
	// hasGuessed says that standIn or variables.Unknown has been the value of a variable.
	hasGuessed bool
}

func newResolver(settings Settings, revealer *revealer) *resolver {
	return &resolver{
		syntax: settings.Substitute, values: settings.values(), revealer: revealer, used: map[string]bool{},
	}
}

func (r *resolver) uses() Uses { return Uses(strings.Join(slices.Sorted(maps.Keys(r.used)), ",")) }

func (r *resolver) markUsed(uses Uses) {
	for name := range strings.SplitSeq(string(uses), ",") {
		if name != "" {
			r.used[name] = true
		}
	}
}

// readDeclarations reads the declaration files from root up to the bundle's top. The file nearest to root wins.
func (r *resolver) readDeclarations(files map[string][]byte, root string) error {
	r.declared = map[string]variables.Declaration{}
	for dir := root; ; dir = path.Dir(dir) {
		file := path.Join(dir, variables.DeclarationFile)
		found, bad := variables.Declare(file, files[file])
		if bad != nil {
			return invalidIn(file, bad)
		}
		for name, declaration := range found {
			if _, hasNearer := r.declared[name]; !hasNearer {
				r.declared[name] = declaration
			}
		}
		if dir == path.Dir(dir) {
			return nil
		}
	}
}

// checkAllowed refuses each value that its declaration does not allow.
func (r *resolver) checkAllowed() error {
	var problems []*problem.Problem
	for _, name := range slices.Sorted(maps.Keys(r.declared)) {
		declaration := r.declared[name]
		if declaration.Allowed == nil {
			continue
		}
		r.used[name] = true
		value, isSet := r.values[name]
		value = r.revealer.reveal("site."+name, value)
		if isSet && !declaration.Allows(value) && !containsStandIn([]byte(value)) {
			message := fmt.Sprintf("%s: site.%s has a value that is not allowed", declaration.File, name)
			hint := "set the variable to one of: " + strings.Join(declaration.Allowed, ", ")
			problems = append(problems, problem.New(problem.InvalidVariable, message).WithHint(hint))
		}
	}
	return refusal(problems)
}

// lookup implements variables.Lookup.
func (r *resolver) lookup(name string) (string, *text.Error) {
	r.used[name] = true
	if value, isSet := r.values[name]; isSet {
		return r.revealer.reveal("site."+name, value), nil
	}
	if fallback := r.declared[name].Default; fallback != nil {
		return *fallback, nil
	}
	if r.standIn != "" || r.acceptsUnknown {
		r.hasGuessed = true
		return cmp.Or(r.standIn, variables.Unknown), nil
	}
	return "", r.missingError(name)
}

// missingError spells the variable as the bundle's syntax does.
func (r *resolver) missingError(name string) *text.Error {
	bad := r.values.MissingError(name)
	if r.syntax == FluxSyntax {
		bad = r.values.MissingFluxError(name)
	}
	if description := r.declared[name].Description; description != "" {
		bad.Message += fmt.Sprintf(" (%.200s)", description)
	}
	return bad
}
