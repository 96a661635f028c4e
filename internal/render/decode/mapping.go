// Package decode reads YAML nodes into Go values. It walks the nodes itself, so that every mistake has its line
// and every value stays as it was typed. It knows no file: the caller adds the file's name to an Error.
package decode

import (
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Setter checks the value of a key and stores it. It uses the key only in errors.
type Setter func(key string, value *yaml.Node) error

// Fields has a Setter for each key of one mapping.
type Fields map[string]Setter

// maxMergeDepth ends the recursion for a mapping that merges itself.
const maxMergeDepth = 8

// Mapping reads a mapping, and refuses a key that fields does not have. what names the mapping in errors.
func Mapping(what string, node *yaml.Node, fields Fields) error {
	return Pairs(what, node, func(key, value *yaml.Node) error {
		set, isKnown := fields[key.Value]
		if isKnown {
			return set(key.Value, value)
		}
		return &Error{
			Line:      key.Line,
			Message:   "unknown key " + quoteKey(key) + " in " + what,
			Node:      key,
			KnownKeys: slices.Sorted(maps.Keys(fields)),
		}
	})
}

// Only reads the keys that fields has, and ignores the other keys of the mapping.
func Only(what string, node *yaml.Node, fields Fields) error {
	return Pairs(what, node, func(key, value *yaml.Node) error {
		if set, isWanted := fields[key.Value]; isWanted {
			return set(key.Value, value)
		}
		return nil
	})
}

// Nested reads a value that is itself a mapping.
func Nested(fields Fields) Setter {
	return func(key string, value *yaml.Node) error { return Mapping(key, value, fields) }
}

// Node stores a value unread, for a key whose meaning depends on other keys.
func Node(target **yaml.Node) Setter {
	return func(_ string, value *yaml.Node) error {
		*target = value
		return nil
	}
}

// Skip is the Setter of a key that an earlier call of Only has read.
func Skip(string, *yaml.Node) error { return nil }

// Pairs calls visit for each key of a mapping. A nil or null node is an empty mapping.
// Keys that are merged with << come first, so that the mapping's own keys win.
func Pairs(what string, node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	return visitPairs(what, node, 0, visit)
}

func visitPairs(what string, node *yaml.Node, depth int, visit func(key, value *yaml.Node) error) error {
	if node == nil {
		return nil
	}
	node = Resolve(node)
	if IsNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode || depth > maxMergeDepth {
		return Refuse(node, what+" must be a mapping", "write it as key: value lines, with a space after each colon")
	}
	type pair struct{ key, value *yaml.Node }
	var own []pair
	lineOf := map[string]int{}
	for nodes := range slices.Chunk(node.Content, 2) {
		key := Resolve(nodes[0])
		value := Resolve(nodes[1])
		if first, isRepeated := lineOf[key.Value]; isRepeated {
			message := fmt.Sprintf("%s is set twice; the first is on line %d", quoteKey(key), first)
			const hint = "remove one of the two; to start a new list item, put a dash before its first key"
			return Refuse(key, message, hint)
		}
		lineOf[key.Value] = key.Line
		if key.Tag != "!!merge" {
			own = append(own, pair{key, value})
			continue
		}
		// Of several merged mappings the first wins, so it is visited last.
		for _, merged := range slices.Backward(Items(value)) {
			if err := visitPairs("the value of <<", merged, depth+1, visit); err != nil {
				return err
			}
		}
	}
	for _, p := range own {
		if err := visit(p.key, p.value); err != nil {
			return err
		}
	}
	return nil
}
