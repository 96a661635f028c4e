package migration

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/render"
)

// ReadSpec decodes an object's spec. unknown has the path of each field that is set and that S lacks, such as
// "spec.install.crds", at any depth and in order. A field of S matches a key whatever its case, or by its json tag.
// Nothing below a json.RawMessage, an interface or a type with its own decoder is unknown.
// false, null, "", [] and {} count as not set. The error never quotes a value, which may be secret.
func ReadSpec[S any](o render.Object) (spec S, unknown []string, err error) {
	unknown, err = Decode(o.Object["spec"], "spec", &spec)
	if err != nil {
		err = fmt.Errorf("%s: %s/%s: %w", o.Origin, o.GetKind(), o.GetName(), err)
	}
	return spec, unknown, err
}

// Decode is ReadSpec for any JSON value. field is the value's path, and target is a pointer.
func Decode(value any, field string, target any) (unknown []string, _ error) {
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, target)
	}
	if err != nil {
		return nil, wrongType(field, err)
	}
	unknown = unknownFields(value, field, reflect.TypeOf(target))
	slices.Sort(unknown)
	return slices.Compact(unknown), nil
}

func unknownFields(value any, field string, target reflect.Type) (unknown []string) {
	for target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	if reflect.PointerTo(target).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	items, _ := value.([]any)
	fields, _ := value.(map[string]any)
	if target.Kind() == reflect.Slice || target.Kind() == reflect.Map {
		for _, item := range slices.AppendSeq(slices.Clone(items), maps.Values(fields)) {
			unknown = append(unknown, unknownFields(item, field, target.Elem())...)
		}
	}
	if target.Kind() != reflect.Struct {
		return unknown
	}
	for key, item := range fields {
		if inner := typeOfKey(target, key); inner != nil {
			unknown = append(unknown, unknownFields(item, field+"."+key, inner)...)
		} else if isSet(item) {
			unknown = append(unknown, field+"."+key)
		}
	}
	return unknown
}

// typeOfKey returns nil if the struct has no field for the key.
func typeOfKey(target reflect.Type, key string) reflect.Type {
	for _, field := range reflect.VisibleFields(target) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && !field.Anonymous {
			name = field.Name
		}
		if field.IsExported() && strings.EqualFold(name, key) {
			return field.Type
		}
	}
	return nil
}

func isSet(value any) bool {
	data, _ := json.Marshal(value) // the value has been encoded before
	return !slices.Contains([]string{"false", "null", "[]", "{}", `""`}, string(data))
}

// WrongTypeError is the error of Decode. It never has the value, which may be secret.
type WrongTypeError struct {
	Field string
	// Fix is empty if the types suggest none.
	Fix string
}

func (e *WrongTypeError) Error() string { return e.Field + " has a value of the wrong type" }

func wrongType(field string, cause error) error {
	e := &WrongTypeError{Field: field}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](cause); ok {
		for name := range strings.FieldsFuncSeq(wrong.Field, func(c rune) bool { return c == '.' }) {
			if name == "URL" {
				name = "url"
			}
			e.Field += "." + strings.ToLower(name[:1]) + name[1:]
		}
		switch {
		case wrong.Type.Kind() == reflect.String && (wrong.Value == "number" || wrong.Value == "bool"):
			e.Fix = "put quotes around the value, because the field must be a string"
		case wrong.Type.Kind() == reflect.Bool:
			e.Fix = "write true or false, without quotes"
		case wrong.Type.Kind() == reflect.Slice:
			e.Fix = "write the value as a list"
		}
	}
	return problem.WithHint(e, cmp.Or(e.Fix, "correct the value"))
}
