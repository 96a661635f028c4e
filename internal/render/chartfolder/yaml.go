package chartfolder

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/base/text"
	"github.com/tender-edge/tender/internal/render/decode"
)

// readFile reads a file that is one mapping with the given keys.
func readFile(name string, raw []byte, fields decode.Fields) error {
	root, err := decode.Document(raw)
	if err == nil {
		err = decode.Mapping("the file", root, fields)
	}
	return inFile(name, err)
}

// inFile turns a *decode.Error into a problem that names the file. It returns any other error, or nil, as it is.
func inFile(name string, err error) error {
	bad, ok := errors.AsType[*decode.Error](err)
	if !ok {
		return err
	}
	hint := bad.Hint
	if bad.IsUnknownKey() {
		hint = "use one of the keys " + strings.Join(bad.KnownKeys, ", ")
		if near := text.Nearest(bad.Node.Value, bad.KnownKeys); near != "" {
			hint = fmt.Sprintf("did you mean %q?", near)
		}
	}
	placed := text.Error{Line: bad.Line, Message: bad.Message}
	return problem.New(problem.InvalidManifest, placed.In(name)).WithHint(hint)
}

// setList reads a list, or one item.
func setList[T any](target *[]T, setItem func(*T) decode.Setter) decode.Setter {
	return func(key string, value *yaml.Node) error {
		*target = nil
		for _, node := range decode.Items(value) {
			var item T
			if err := setItem(&item)(key, decode.Resolve(node)); err != nil {
				return err
			}
			*target = append(*target, item)
		}
		return nil
	}
}

func format[T Spec | Lock](header string, content T) []byte {
	out := bytes.NewBufferString(header)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	_ = errors.Join(encoder.Encode(content), encoder.Close()) // texts and booleans always encode
	return out.Bytes()
}
