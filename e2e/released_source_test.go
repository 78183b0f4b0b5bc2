package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A checkedSource is the product's own code with its types, whatever its packages are called.
type checkedSource struct {
	files []*ast.File
	types.Info
}

var checkSource = sync.OnceValues(func() (*checkedSource, error) {
	list := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,GoFiles,Export,Module", "..", "../collector", "../tracing")
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	source, positions, exports := &checkedSource{}, token.NewFileSet(), map[string]string{}
	source.Types, source.Uses = map[ast.Expr]types.TypeAndValue{}, map[*ast.Ident]types.Object{}
	checker := types.Config{Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}
	// A package is listed after those that it imports.
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
			Module                  struct{ Main bool }
		}
		if err := decoder.Decode(&listed); err != nil {
			return nil, err
		}
		exports[listed.ImportPath] = listed.Export
		if !listed.Module.Main {
			continue
		}
		files := make([]*ast.File, len(listed.GoFiles))
		for i, name := range listed.GoFiles {
			if files[i], err = parser.ParseFile(positions, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution); err != nil {
				return nil, err
			}
		}
		if _, err := checker.Check(listed.ImportPath, positions, files, &source.Info); err != nil {
			return nil, err
		}
		source.files = append(source.files, files...)
	}
	return source, nil
})

func productSource(t *testing.T) *checkedSource {
	t.Helper()
	source, err := checkSource()
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// producedConstants returns, for each type, the values of its string constants that the code assigns, returns or passes on.
// A package's untyped constants count as one type.
func (s *checkedSource) producedConstants() map[string]nameSet {
	produced := map[string]nameSet{}
	for _, file := range s.files {
		ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
			name, _ := node.(*ast.Ident)
			c, ok := s.Uses[name].(*types.Const)
			if !ok || c.Val().Kind() != constant.String {
				return true
			}
			if selector, ok := parents[len(parents)-1].(*ast.SelectorExpr); ok {
				node, parents = selector, parents[:len(parents)-1]
			}
			if key := c.Pkg().Path() + " " + c.Type().String(); !s.onlyLooksUp(parents[len(parents)-1], node) {
				if produced[key] == nil {
					produced[key] = nameSet{}
				}
				produced[key].add(constant.StringVal(c.Val()))
			}
			return true
		})
	}
	return produced
}

// onlyLooksUp reports whether a value is merely compared, listed or used as a key, as one that is never emitted could still be.
func (s *checkedSource) onlyLooksUp(parent, value ast.Node) bool {
	switch parent := parent.(type) {
	case *ast.BinaryExpr, *ast.CaseClause, *ast.IndexExpr:
		return true
	case *ast.KeyValueExpr:
		return parent.Key == value
	case *ast.CompositeLit:
		_, isList := s.TypeOf(parent).Underlying().(*types.Slice)
		return isList
	case *ast.CallExpr:
		return types.Identical(s.TypeOf(parent), types.Typ[types.Bool])
	}
	return false
}

func TestReleasedConstants(t *testing.T) {
	t.Parallel()
	released := map[string][]string{}
	for _, name := range releasedNames(t, "constant") {
		kind, value, _ := strings.Cut(name, " ")
		released[kind] = append(released[kind], value)
	}
	produced := productSource(t).producedConstants()
	for kind, values := range released {
		gone, nearest := values, "any type"
		for name, ofType := range produced {
			if lacking := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return ofType[value] }); len(lacking) < len(gone) {
				gone, nearest = lacking, name
			}
		}
		if len(gone) > 0 {
			t.Errorf("constant %s: released, but never produced as %s: %v", kind, nearest, gone)
		}
	}
}

func TestReleasedJSONTags(t *testing.T) {
	t.Parallel()
	tags := nameSet{}
	for expr, checked := range productSource(t).Types {
		if _, ok := expr.(*ast.StructType); !ok {
			continue
		}
		for name, fieldType := range jsonFields(checked.Type) {
			tags.add(name)
			for child := range jsonFields(fieldType) {
				tags.add(name + "." + child)
			}
		}
	}
	tags.expectReleased(t, "tag")
}

// jsonFields returns a type's tagged fields by their JSON names, through pointers, slices and embedded structs.
func jsonFields(of types.Type) map[string]types.Type {
	fields := map[string]types.Type{}
	switch of := of.Underlying().(type) {
	case interface{ Elem() types.Type }:
		return jsonFields(of.Elem())
	case *types.Struct:
		for i := range of.NumFields() {
			if name, _, _ := strings.Cut(reflect.StructTag(of.Tag(i)).Get("json"), ","); name != "" {
				fields[name] = of.Field(i).Type()
			} else if of.Field(i).Embedded() {
				maps.Copy(fields, jsonFields(of.Field(i).Type()))
			}
		}
	}
	return fields
}
