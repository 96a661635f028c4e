package policy

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pureImports are the packages from outside the project that a pure package may import.
// To list what is allowed also keeps out the packages that nobody has thought of.
var pureImports = []string{
	"bytes", "cmp", "crypto", "encoding/json", "errors", "fmt", "iter", "maps", "math", "path", "reflect", "slices",
	"strconv", "strings", "time",
}

// impureNames read a clock, a random number or the store, or print.
var impureNames = []string{
	"time.Now", "time.Since", "time.Until", "time.Sleep", "time.After", "time.AfterFunc", "time.Tick", "time.NewTimer",
	"time.NewTicker", "time.LoadLocation", "clock.Read", "clock.Timestamp", "backoff.Now",
	"store.Store", "store.Tx", "store.Open", "apply.Engine", "fmt.Print", "fmt.Printf", "fmt.Println",
}

func TestPolicyAndDesiredArePure(t *testing.T) {
	for _, folder := range []string{".", "../desired"} {
		for path, file := range parseSources(t, folder) {
			assert.Empty(t, impuritiesOf(file), path)
		}
	}
}

func TestImpuritiesAreFound(t *testing.T) {
	const text = `package p
		import ("os"; "math/rand/v2"; t "time"; "github.com/tender-edge/tender/store")
		var now = time.Now
		func f(*store.Store) { go clock.Read() }`
	file, err := parser.ParseFile(token.NewFileSet(), "", text, 0)
	require.NoError(t, err)
	want := []string{"os", "math/rand/v2", "time", "time.Now", "store.Store", "go", "clock.Read"}
	assert.Equal(t, want, impuritiesOf(file))
}

func impuritiesOf(file *ast.File) (impurities []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			path := strings.Trim(node.Path.Value, `"`)
			isAllowed := slices.Contains(pureImports, path) || strings.HasPrefix(path, "github.com/tender-edge/tender/")
			// An import under another name would hide its uses from impureNames.
			if !isAllowed || node.Name != nil {
				impurities = append(impurities, path)
			}
		case *ast.SelectorExpr:
			if name := types.ExprString(node); slices.Contains(impureNames, name) {
				impurities = append(impurities, name)
			}
		case *ast.GoStmt:
			impurities = append(impurities, "go")
		}
		return true
	})
	return impurities
}

// parseSources returns the files of a package by their paths, without its tests.
func parseSources(t *testing.T, folder string) map[string]*ast.File {
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	require.NoError(t, err)
	files := map[string]*ast.File{}
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			files[path], err = parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
		}
	}
	require.NotEmpty(t, files, folder)
	return files
}
