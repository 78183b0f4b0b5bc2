package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// inspectSource visits every node of the product's own code, whatever its packages are called.
func inspectSource(t *testing.T, visit func(ast.Node)) {
	t.Helper()
	for _, dir := range []string{"internal", "collector", "tracing"} {
		err := filepath.WalkDir(filepath.Join(testenv.RepoRoot(t), dir), func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.Name() == "testenv" || entry.Name() == "testdata":
				return fs.SkipDir
			case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
				return nil
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err == nil {
				for node := range ast.Preorder(file) {
					visit(node)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestReleasedConstants(t *testing.T) {
	t.Parallel()
	literals := nameSet{}
	inspectSource(t, func(node ast.Node) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			value, _ := strconv.Unquote(literal.Value)
			literals.add(value)
		}
	})
	constants := nameSet{}
	for _, name := range releasedNames(t, "constant") {
		_, value, _ := strings.Cut(name, " ")
		constants[name] = literals[value]
	}
	constants.expectReleased(t, "constant")
}

func TestReleasedJSONTags(t *testing.T) {
	t.Parallel()
	var fields []*ast.Field
	types := sourceTypes{}
	inspectSource(t, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.TypeSpec:
			types[node.Name.Name] = append(types[node.Name.Name], node.Type)
		case *ast.Field:
			fields = append(fields, node)
		}
	})
	tags := nameSet{}
	for _, parent := range fields {
		if name := jsonTag(parent); name != "" {
			tags.add(name)
			for _, child := range types.tagsIn(parent.Type, nameSet{}) {
				tags.add(name + "." + child)
			}
		}
	}
	tags.expectReleased(t, "tag")
}

// sourceTypes has type definitions by name, without regard to their packages.
type sourceTypes map[string][]ast.Expr

// tagsIn returns the JSON names of a type's fields, through pointers, slices and embedded structs.
func (types sourceTypes) tagsIn(expr ast.Expr, seen nameSet) (tags []string) {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		return types.tagsIn(expr.X, seen)
	case *ast.ArrayType:
		return types.tagsIn(expr.Elt, seen)
	case *ast.SelectorExpr:
		return types.tagsIn(expr.Sel, seen)
	case *ast.Ident:
		if seen[expr.Name] {
			return nil
		}
		seen.add(expr.Name)
		for _, definition := range types[expr.Name] {
			tags = append(tags, types.tagsIn(definition, seen)...)
		}
	case *ast.StructType:
		for _, member := range expr.Fields.List {
			if name := jsonTag(member); name != "" {
				tags = append(tags, name)
			} else if len(member.Names) == 0 {
				tags = append(tags, types.tagsIn(member.Type, seen)...)
			}
		}
	}
	return tags
}

func jsonTag(member *ast.Field) string {
	if member.Tag == nil {
		return ""
	}
	tag, _ := strconv.Unquote(member.Tag.Value)
	name, _, _ := strings.Cut(reflect.StructTag(tag).Get("json"), ",")
	return name
}
