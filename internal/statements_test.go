package internal_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// crowdedLines returns a message for each line of a file that holds a second statement.
// The init statement of an if or a switch is allowed when the condition uses its result.
func crowdedLines(files *token.FileSet, file *ast.File) (messages []string) {
	report := func(node ast.Node, message string) {
		messages = append(messages, fmt.Sprintf("%s: %s", files.Position(node.Pos()), message))
	}
	for node := range ast.Preorder(file) {
		if init, conditions := initAndConditions(node); init != nil && !usesResult(conditions, init) {
			report(init, "the condition does not use this statement's result; put the statement on its own line")
		}
		list := statementsOf(node)
		for i := 1; i < len(list); i++ {
			if files.Position(list[i].Pos()).Line == files.Position(list[i-1].End()).Line {
				report(list[i], "two statements on one line")
			}
		}
	}
	return messages
}

func statementsOf(node ast.Node) []ast.Stmt {
	switch node := node.(type) {
	case *ast.BlockStmt:
		return node.List
	case *ast.CaseClause:
		return node.Body
	case *ast.CommClause:
		return node.Body
	}
	return nil
}

func initAndConditions(node ast.Node) (init ast.Stmt, conditions []ast.Node) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init, []ast.Node{node.Cond}
	case *ast.TypeSwitchStmt:
		return node.Init, []ast.Node{node.Assign}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			conditions = append(conditions, node.Tag)
		}
		for _, clause := range node.Body.List {
			for _, value := range clause.(*ast.CaseClause).List {
				conditions = append(conditions, value)
			}
		}
		return node.Init, conditions
	}
	return nil, nil
}

// usesResult reports whether a condition mentions a variable that init assigns.
func usesResult(conditions []ast.Node, init ast.Stmt) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	assigned := map[string]bool{}
	for _, target := range assignment.Lhs {
		assigned[types.ExprString(target)] = true
	}
	for _, condition := range conditions {
		for node := range ast.Preorder(condition) {
			if expression, ok := node.(ast.Expr); ok && assigned[types.ExprString(expression)] {
				return true
			}
		}
	}
	return false
}

func TestCrowdedLinesAreFound(t *testing.T) {
	for body, want := range map[string]int{
		"if f(); ok {}":                             1,
		"if n++; n > 1 {}":                          1,
		"if v := f(); ok { use(v) }":                1,
		"if a.x = f(); a.y {}":                      1,
		"if ok {} else if f(); ok {}":               1,
		"switch f(); v {}":                          1,
		"switch v := f(); { case ok: use(v) }":      1,
		"switch f(); v.(type) {}":                   1,
		"go func() { f(); g() }()":                  1,
		"switch { case ok: f(); g() }":              1,
		"select { default: f(); g() }":              1,
		"f()\ng()":                                  0,
		"if err := f(); err != nil {}":              0,
		"if a.x, _ = f(); len(a.x) > 0 {}":          0,
		"switch v := f(); { case v > 0: }":          0,
		"switch v := f(); v.(type) {}":              0,
		"for i := 0; i < 1; i++ { use(`a; b`, i) }": 0,
	} {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "sample.go", "package p\nfunc _() {\n"+body+"\n}", 0)
		require.NoError(t, err)
		assert.Len(t, crowdedLines(files, file), want, body)
	}
}

func TestEachLineHasOneStatement(t *testing.T) {
	eachGoFile(t, func(files *token.FileSet, file *ast.File) {
		for _, message := range crowdedLines(files, file) {
			t.Error(message)
		}
	})
}

func eachGoFile(t *testing.T, visit func(*token.FileSet, *ast.File)) {
	files := token.NewFileSet()
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == ".." {
			return err
		}
		if entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if filepath.Ext(path) != ".go" {
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		visit(files, file)
		return nil
	})
	require.NoError(t, err)
	require.Greater(t, files.Base(), 1, "no Go file was read")
}
