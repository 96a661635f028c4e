package internal_test

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The daemon would hold each of a command's patterns in memory for as long as it runs.
func TestCommandsCompileTheirPatternsOnFirstUse(t *testing.T) {
	eachGoFile(t, func(files *token.FileSet, file *ast.File) {
		name := files.File(file.Pos()).Name()
		isCommand := strings.HasPrefix(name, "../cmd/") && !strings.HasSuffix(name, "_test.go")
		for _, call := range packageLevelCalls(file) {
			function := types.ExprString(call.Fun)
			place := files.Position(call.Pos())
			assert.False(t, isCommand && function == "regexp.MustCompile", "%s: use lazy.Regexp", place)
			if function != "lazy.Regexp" {
				continue
			}
			if pattern, err := strconv.Unquote(types.ExprString(call.Args[0])); err == nil {
				_, err = regexp.Compile(pattern)
				assert.NoError(t, err, place)
			}
		}
	})
}

func packageLevelCalls(file *ast.File) (calls []*ast.CallExpr) {
	for _, declaration := range file.Decls {
		if _, isFunction := declaration.(*ast.FuncDecl); isFunction {
			continue
		}
		for node := range ast.Preorder(declaration) {
			if call, ok := node.(*ast.CallExpr); ok {
				calls = append(calls, call)
			}
		}
	}
	return calls
}
