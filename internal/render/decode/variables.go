package decode

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/render/variables"
)

// Variables reads a mapping of variables, and adds them to those that target already has.
func Variables(target *variables.Set) Setter {
	return func(_ string, value *yaml.Node) error {
		set, bad := variables.FromNode(value)
		*target = target.With(set)
		return FromText(bad)
	}
}

// Substituting returns a Setter that first replaces the ${{ site.… }} placeholders in its value.
func (set Setter) Substituting(values variables.Set) Setter {
	return func(key string, value *yaml.Node) error {
		filled, bad := variables.Fill(value, values.Lookup)
		if bad != nil {
			return &Error{Line: bad.Line, Message: key + ": " + bad.Message, Hint: bad.Hint}
		}
		// Only a render decrypts, and the status shows most settings.
		if key != "helm" && key != "variables" && Find(filled, variables.IsEncrypted) != nil {
			return &Error{
				Line: value.Line, Message: key + " cannot use a variable that is encrypted",
				Hint: "use the variable only in the bundle's files or in helm.values, or do not encrypt it",
			}
		}
		return set(key, filled)
	}
}

// Find returns the first node at or below node whose text passes a test, or nil. It does not follow aliases.
func Find(node *yaml.Node, test func(text string) bool) *yaml.Node {
	if test(node.Value) {
		return node
	}
	for _, child := range node.Content {
		if found := Find(child, test); found != nil {
			return found
		}
	}
	return nil
}

// Substituting returns Fields that replace placeholders, except in the values of the given keys.
func (f Fields) Substituting(values variables.Set, except ...string) Fields {
	substituting := make(Fields, len(f))
	for key, set := range f {
		if !slices.Contains(except, key) {
			set = set.Substituting(values)
		}
		substituting[key] = set
	}
	return substituting
}
