package render

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tender-edge/tender/internal/base/mask"
	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/sops"
	"github.com/tender-edge/tender/internal/render/variables"
)

// maxAddedBytes bounds what variables may add to a whole bundle.
const maxAddedBytes = 32 << 20

// substituter puts variables into parsed documents, so that no value is ever read as YAML.
// It collects errors and goes on, so that one run names every missing variable.
type substituter struct {
	lookup variables.Lookup
	opener *sops.Opener
	// hasStandIns says that several variables may have one stand-in, so that equal keys prove nothing.
	hasStandIns bool
	// origin and inSecret describe the current document, and path leads to its current field.
	origin   string
	inSecret bool
	path     []string

	errors     []fieldError
	addedBytes int
}

type fieldError struct {
	origin, field string
	*text.Error
}

func newSubstituter(lookup variables.Lookup, opener *sops.Opener) *substituter {
	return &substituter{lookup: lookup, opener: opener}
}

// mayBeDecrypted reports whether text may be a part of a decrypted value. A password can look like a placeholder.
func (s *substituter) mayBeDecrypted(text string) bool {
	return slices.ContainsFunc(s.opener.Secrets, func(secret string) bool {
		return strings.Contains(secret, "${") &&
			(strings.Contains(secret, text) || mask.Mentions(text, []string{secret}))
	})
}

// inDecryptedValue takes the place of an error that would quote a variable or a filter from a decrypted value.
// opening is how a placeholder starts in the bundle's syntax.
func inDecryptedValue(opening string) *text.Error {
	return &text.Error{
		Message: "an encrypted value has a placeholder that is malformed, or whose variable is missing or not valid",
		Hint: "fix the placeholder or set its variable; if the text is part of the secret, " +
			"write $" + opening + " instead of " + opening,
	}
}

// expandFunc is variables.Expand or variables.ExpandText.
type expandFunc func(template string, lookup variables.Lookup) (variables.Value, *text.Error)

// expand returns the template unchanged on an error, and once maxAddedBytes is exceeded.
func (s *substituter) expand(template string, expand expandFunc) variables.Value {
	if !variables.In(template) || s.addedBytes > maxAddedBytes {
		return variables.Value{Text: template}
	}
	filled, bad := expand(template, s.lookup)
	if bad != nil && s.mayBeDecrypted(template) {
		bad = inDecryptedValue("${{")
	}
	s.addedBytes += max(0, len(filled.Text)-len(template))
	if s.addedBytes > maxAddedBytes {
		bad = &text.Error{
			Message: fmt.Sprintf("the values of variables add more than %d MiB to the bundle", maxAddedBytes>>20),
			Hint:    "use shorter values, or use large values in fewer places",
		}
	}
	if bad != nil {
		s.fail(bad)
		return variables.Value{Text: template}
	}
	return filled
}

func (s *substituter) fail(bad *text.Error) {
	field := strings.TrimPrefix(strings.Join(s.path, ""), ".")
	if s.inSecret {
		field = mask.Path(field, mask.IsName)
	}
	s.errors = append(s.errors, fieldError{s.origin, field, bad})
}

// err returns the collected errors, or nil. An error that repeats is reported once, at its first place.
func (s *substituter) err() error {
	slices.SortStableFunc(s.errors, func(a, b fieldError) int {
		return cmp.Or(cmp.Compare(a.Message, b.Message), cmp.Compare(a.origin, b.origin), cmp.Compare(a.field, b.field))
	})
	s.errors = slices.CompactFunc(s.errors, func(a, b fieldError) bool { return a.Message == b.Message })
	var problems []*problem.Problem
	for _, e := range s.errors {
		message := mask.Join(e.origin, e.field, e.Message)
		problems = append(problems, problem.New(problem.InvalidVariable, message).WithHint(e.Hint))
	}
	return refusal(problems)
}

// inSyntax fills in a document's placeholders of one syntax.
func (s *substituter) inSyntax(d document, syntax Substitution) document {
	switch syntax {
	case FluxSyntax:
		data, _ := json.Marshal(d.fields) // JSON values always encode
		return s.flux(d, data)
	case SiteSyntax:
		return s.document(d)
	default:
		return d
	}
}

// document returns a substituted copy, since the next site needs the original.
func (s *substituter) document(d document) document {
	s.origin = d.origin
	s.inSecret = d.isSecret()
	data, _ := d.fields["data"].(map[string]any)
	if d.generated {
		d.fields = maps.Clone(d.fields)
		delete(d.fields, "data")
	}
	d.fields = s.mapping(d.fields)
	if d.generated && data != nil {
		d.fields["data"] = s.generatedData(data, d.isSecret())
	}
	return d
}

// generatedData substitutes in the data that a kustomize generator has made of files and literals.
// That data is always text. In a Secret it is encoded.
func (s *substituter) generatedData(data map[string]any, encoded bool) map[string]any {
	filled := make(map[string]any, len(data))
	for key, value := range data {
		s.path = []string{"data.", key}
		content, isText := value.(string)
		plain, err := base64.StdEncoding.DecodeString(content)
		switch {
		case isText && (!encoded || err != nil):
			value = s.text(content)
		case isText && variables.In(string(plain)):
			value = base64.StdEncoding.EncodeToString([]byte(s.text(string(plain))))
		}
		s.put(filled, key, value)
	}
	s.path = nil
	return filled
}

func (s *substituter) text(template string) string {
	return s.expand(template, variables.ExpandText).Text
}

// put sets a field under its substituted key. s.path ends in that key.
func (s *substituter) put(fields map[string]any, key string, value any) {
	key = s.text(key)
	if _, taken := fields[key]; taken && !s.hasStandIns {
		s.path = s.path[:len(s.path)-1]
		s.fail(&text.Error{
			Message: "two keys are the same after variables are filled in",
			Hint:    "change the variable's value, or rename one of the keys",
		})
		s.path = append(s.path, "")
	}
	fields[key] = value
}

func (s *substituter) mapping(fields map[string]any) map[string]any {
	filled := make(map[string]any, len(fields))
	for key, value := range fields {
		s.path = append(s.path, "."+key)
		s.put(filled, key, s.value(value))
		s.path = s.path[:len(s.path)-1]
	}
	return filled
}

func (s *substituter) value(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return s.mapping(value)
	case []any:
		filled := make([]any, len(value))
		for i, item := range value {
			s.path = append(s.path, "["+strconv.Itoa(i)+"]")
			filled[i] = s.value(item)
			s.path = s.path[:len(s.path)-1]
		}
		return filled
	case string:
		filled := s.expand(value, variables.Expand)
		if filled.IsJSON {
			return json.RawMessage(filled.Text)
		}
		return filled.Text
	default:
		return value
	}
}
