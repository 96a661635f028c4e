package decode

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Scalar reads one value. parse gets the value as it was typed, so 0421 and 1.10 do not become numbers.
// parse returns "" for a good value, and otherwise says what it expected.
func Scalar(parse func(value string) (expected string)) Setter {
	return func(key string, value *yaml.Node) error {
		switch {
		case value.Kind != yaml.ScalarNode:
			return Refuse(value, key+" must be a single value, not a list or a mapping", "")
		case value.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(value.Tag, "!!"):
			// This is a mistake in syntax, which no value of a variable can fix. So the error has no Node.
			message := "the value of " + key + " starts with !, which YAML reads as a tag"
			return &Error{Line: value.Line, Message: message, Hint: "put quotes around the value"}
		case IsNull(value) || strings.TrimSpace(value.Value) == "":
			return NoValue(key, value)
		}
		if expected := parse(strings.TrimSpace(value.Value)); expected != "" {
			return Refuse(value, key+" cannot be "+QuoteValue(value), "use "+expected)
		}
		return nil
	}
}

// NoValue returns the error for a key with nothing after its colon.
func NoValue(key string, value *yaml.Node) error {
	return Refuse(value, key+" has no value", "add a value, or remove the line")
}

// String reads any text that is not empty.
func String(target *string) Setter {
	return Scalar(func(value string) string {
		*target = value
		return ""
	})
}

// Strings reads a list of texts, or one text.
func Strings(target *[]string) Setter {
	return func(key string, value *yaml.Node) error {
		items := Items(value)
		*target = make([]string, len(items))
		for i, item := range items {
			if err := String(&(*target)[i])(key, Resolve(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

// StringMap reads a mapping with any keys, whose values are texts.
func StringMap(target *map[string]string) Setter {
	return func(what string, node *yaml.Node) error {
		*target = map[string]string{}
		return Pairs(what, node, func(key, value *yaml.Node) error {
			var text string
			err := String(&text)(what+"."+key.Value, value)
			(*target)[key.Value] = text
			return err
		})
	}
}

// Matching reads a text that matches pattern. expected describes the pattern in errors.
func Matching(target *string, pattern *regexp.Regexp, expected string) Setter {
	return Scalar(func(value string) string {
		if !pattern.MatchString(value) {
			return expected
		}
		*target = value
		return ""
	})
}

// OneOf reads one of the keys of choices, in upper or lower case, and stores that key's value.
func OneOf[T any](target *T, choices map[string]T) Setter {
	return Scalar(func(value string) string {
		choice, isKnown := choices[strings.ToLower(value)]
		if !isKnown {
			return "one of " + strings.Join(slices.Sorted(maps.Keys(choices)), ", ")
		}
		*target = choice
		return ""
	})
}

// Bool reads true or false, and also yes, no, on and off as YAML 1.1 does.
func Bool(target *bool) Setter {
	return Scalar(func(value string) string {
		switch strings.ToLower(value) {
		case "true", "yes", "on":
			*target = true
		case "false", "no", "off":
			*target = false
		default:
			return "true or false"
		}
		return ""
	})
}

// OptionalBool is Bool for a key whose absence has a meaning of its own.
func OptionalBool(target **bool) Setter {
	return func(key string, value *yaml.Node) error {
		*target = new(bool)
		return Bool(*target)(key, value)
	}
}

// PositiveInt reads a whole number from 1 to 32767.
func PositiveInt(target *int) Setter {
	return Scalar(func(value string) string {
		n, err := strconv.ParseInt(value, 10, 16)
		if err != nil || n < 1 {
			return "a whole number from 1 to 32767"
		}
		*target = int(n)
		return ""
	})
}

// Duration reads a time of 100ms or more. Zero would make a loop spin, or a wait fail at once.
func Duration(target *time.Duration) Setter { return DurationAtLeast(target, 100*time.Millisecond) }

// DurationAtLeast reads a time of minimum or more.
func DurationAtLeast(target *time.Duration, minimum time.Duration) Setter {
	return Scalar(func(value string) string {
		duration, err := time.ParseDuration(value)
		if err != nil || duration < minimum {
			return fmt.Sprintf("a duration with a unit, such as 30s, 5m or 24h (the minimum is %s)", minimum)
		}
		*target = duration
		return ""
	})
}
