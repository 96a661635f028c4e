package e2e

import (
	"cmp"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/testenv"
)

// compiled reads what the compiler knows of the module's packages.
type compiled struct {
	*testing.T
	types.Importer
	files *token.FileSet
	paths []string
}

func compile(t *testing.T) *compiled {
	c := &compiled{T: t, files: token.NewFileSet()}
	exports := map[string]string{}
	for line := range strings.Lines(shell(t, testenv.Root(),
		`go list -deps -export -f '{{.ImportPath}} {{.Export}}' ./cmd/tender`)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
		if strings.HasPrefix(path, module) {
			c.paths = append(c.paths, path)
		}
	}
	c.Importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	// A package that is reached only through another one would be read without its constants.
	for _, path := range c.paths {
		must(c.Import(path))
	}
	return c
}

// api returns a line for each exported name that an example uses. No other Go name is promised.
func (c *compiled) api() (lines []string) {
	all, used := map[types.Object]string{}, map[*ast.Ident]types.Object{}
	for _, path := range c.paths {
		if strings.Contains(path, "/internal/") || strings.Contains(path, "/cmd/") {
			continue
		}
		pkg := must(c.Import(path))
		for _, name := range pkg.Scope().Names() {
			maps.Copy(all, declared(pkg.Name()+"."+name, pkg.Scope().Lookup(name)))
		}
		examples := filepath.Join(testenv.Root(), strings.TrimPrefix(path, module), "example_test.go")
		files := []*ast.File{must(parser.ParseFile(c.files, examples, nil, 0))}
		_, err := (&types.Config{Importer: c}).Check(path+"_test", c.files, files, &types.Info{Uses: used})
		require.NoError(c, err)
	}
	for _, object := range used {
		if line, isOurs := all[object]; isOurs {
			lines = append(lines, line)
		}
	}
	return lines
}

// typeString leaves out the names of parameters, which no caller depends on.
func typeString(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var all []string
		for v := range tuple.Variables() {
			all = append(all, typeString(v.Type()))
		}
		return "(" + strings.Join(all, ", ") + ")"
	}
	return "func" + list(signature.Params()) + map[bool]string{true: " variadic"}[signature.Variadic()] +
		strings.TrimSuffix(" "+list(signature.Results()), " ()")
}

// declared returns a line for a name, and for each field and method that its own declaration has.
func declared(name string, object types.Object) map[types.Object]string {
	lines := map[types.Object]string{object: name + " " + typeString(object.Type())}
	if _, isType := object.(*types.TypeName); !isType {
		return lines
	}
	lines[object] = name + " " + typeString(object.Type().Underlying())
	if shape, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
		lines[object] = name + " struct"
		for field := range shape.Fields() {
			lines[field] = name + "." + field.Name() + " " + typeString(field.Type())
		}
	}
	if named, isNamed := object.Type().(*types.Named); isNamed {
		for method := range named.Methods() {
			lines[method] = name + "." + method.Name() + " " + typeString(method.Type())
		}
	}
	return lines
}

// jsonFields goes by the constraint that lists what commands print. `fleet` has formats of its own.
func (c *compiled) jsonFields() (lines []string) {
	var files []*ast.File
	for name := range strings.FieldsSeq(shell(c, testenv.Root(),
		`go list -f '{{range .GoFiles}}{{$.Dir}}/{{.}} {{end}}' ./cmd/tender`)) {
		files = append(files, must(parser.ParseFile(c.files, name, nil, 0)))
	}
	main, err := (&types.Config{Importer: c}).Check("main", c.files, files, nil)
	require.NoError(c, err)
	constraint := main.Scope().Lookup("output").Type().Underlying().(*types.Interface)
	for term := range constraint.EmbeddedType(0).(*types.Union).Terms() {
		lines = append(lines, fieldsOf(strings.TrimPrefix(typeString(term.Type()), "main.")+" ", term.Type(), "")...)
	}
	return append(lines, fieldsOf("fleet.View ",
		must(c.Import(module+"internal/fleet/overview")).Scope().Lookup("View").Type(), "")...)
}

func fieldsOf(path string, t types.Type, above string) (lines []string) {
	name := "<" + t.String() + ">"
	if custom, _, _ := types.LookupFieldOrMethod(t, true, nil, "MarshalJSON"); custom != nil ||
		strings.Contains(above, name) {
		return []string{path + " " + typeString(t)}
	}
	switch shape := t.Underlying().(type) {
	case *types.Pointer:
		return fieldsOf(path, shape.Elem(), above)
	case *types.Slice:
		return fieldsOf(path+"[]", shape.Elem(), above)
	case *types.Map:
		return fieldsOf(path+".*", shape.Elem(), above)
	case *types.Struct:
		for i := range shape.NumFields() {
			field := shape.Field(i)
			switch key, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ","); {
			case key == "" && field.Embedded():
				lines = append(lines, fieldsOf(path, field.Type(), above+name)...)
			case key != "-" && field.Exported():
				lines = append(lines, fieldsOf(path+"."+cmp.Or(key, field.Name()), field.Type(), above+name)...)
			}
		}
		return lines
	default:
		if named, ok := types.Unalias(t).(*types.Named); ok {
			for _, value := range constantsOf(named.Obj().Pkg(), named) {
				lines = append(lines, path+" = "+value)
			}
		}
		return append(lines, path+" "+typeString(shape))
	}
}

func constantsOf(pkg *types.Package, t types.Type) (values []string) {
	for _, name := range pkg.Scope().Names() {
		if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok && c.Exported() && types.Identical(c.Type(), t) {
			values = append(values, c.Val().ExactString())
		}
	}
	return values
}
